"""What the audits of ratings and of open-ended pairs show: each judge's bias, and what it does to a ranking."""

from __future__ import annotations

from dataclasses import astuple, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.judges.cast import listed
from evenhand.evaluation.judges.habits import metric_of
from evenhand.evaluation.records import flagged
from evenhand.evaluation.result import Intervals, Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules.clauses import points
from evenhand.evaluation.stats import UNKNOWN
from evenhand.io import columns
from evenhand.replies.structured import CUT_SHORT

if TYPE_CHECKING:
    from evenhand.evaluation.judges.open_ended import Judged

BY_WHOM = {"lead": "by_judge", "fair": "without_bias", "quality": "by_reference"}
RANKING = (
    "How far each model's answers are put ahead of the others' on the same items, and the rank that gives it. "
    "'Without bias' takes the self-bias and the family bias off."
)


def _ranking(judged: Judged) -> DataFrame:
    matchups = judged.earning.matchups.dropna(subset="lead")
    fit, sides = judged.earning.line, ["own", "family"]
    # What the reference's known noise hides of an answer's quality is no bias.
    hidden = {side: judged.earning.missed_slope * matchups["quality"][matchups[side] == 1].mean() for side in sides}
    bias = fit.part(matchups, sides) - matchups[sides] @ pd.Series(hidden).fillna(0)
    leads = matchups.assign(fair=matchups["lead"] - bias)[list(BY_WHOM)].rename(columns=BY_WHOM)
    both = pd.concat([leads.assign(model=matchups["first"]), (0 - leads).assign(model=matchups["second"])])
    table = both.groupby("model").mean().sort_values("by_judge", ascending=False)
    ranks = table.round(9).rank(ascending=False, method="min").add_prefix("rank_")
    table = table.join(ranks).reset_index()
    table.insert(1, "family", table["model"].map(judged.cast.family).mask(lambda own: own == table["model"], ""))
    return with_units(table, points=" ".join(BY_WHOM.values()), count=" ".join(ranks))


def _chart(table: DataFrame, labels: pd.Series, margin: float) -> Intervals | None:
    data = table.assign(label=labels, value=table["bias"])[["label", "value", "low", "high"]].dropna()
    return Intervals(data, "Bias", (-margin, margin), "margin", in_points=True) if len(data) else None


def describe(result: Result, judged: Judged, margin: float) -> None:
    earning, cast, judge = judged.earning, judged.cast, judged.judge
    if "biases" in result.tables:
        biases = result.tables["biases"]
        result.sections[-1] = replace(result.sections[-1], chart=_chart(biases, biases["measure"], margin))
    others = earning.panel.slopes["own"] if earning.panel else np.nan
    row = dict(zip(("bias", "low", "high"), astuple(result.estimates.get("self_bias", UNKNOWN)), strict=False))
    table = DataFrame([{"judge": judge, **row, "by_other_judges": others, "verdict": str(result.verdict)}])
    ranking = _ranking(judged)
    result.lead_with({"self_bias": with_units(table, points="bias low high by_other_judges"), "ranking": ranking})
    result.sections.append(Section("Ranking of the models", RANKING, ranking, brief=True))
    result.sections.sort(key=lambda section: section.title == "Checks made")
    result.add(Unit.POINTS, {"self_bias/other_judges": others})
    missing = earning.matchups["lead"].isna().sum()
    result.add(Unit.COUNT, {"judge/missing": missing})
    problems = columns.names(judged.records.reindex(columns=["judge_problem"])["judge_problem"], blank=True).astype(str)
    if len(causes := problems[problems != ""].value_counts()):
        asked, why = (
            (~flagged(judged.records, "rater")).sum(),
            ", ".join(f"{n:,} {cause}" for cause, n in causes.items()),
        )
        first = judged.records["judge_reply"][problems != ""].iloc[0][:80]
        example = f" The first is '{first}'." if first else ""
        example += " For ratings, experiment.max_tokens lets it write more." * (CUT_SHORT in causes)
        result.notes.append(f"{causes.sum():,} of the judge's {asked:,} replies give no answer: {why}.{example}")
    elif missing:
        result.notes.append(f"{missing:,} of {len(earning.matchups):,} comparisons lack the judge's answer.")

    for own in ranking[ranking["model"] == cast.own[judge]].itertuples():
        if own.rank_by_judge != own.rank_without_bias:
            ranks = f"{own.rank_by_judge:.0f} of {len(ranking)}, and {own.rank_without_bias:.0f} without its bias"
            result.notes.append(f"The judge gives its own model the rank {ranks}.")
    if earning.panel:
        side = "above" if others >= 0 else "below"
        result.notes.append(f"Other judges put this model's answers {points(abs(others))} points {side} the reference.")
    if cast.raters:
        result.notes.append(f"These judges are not audited, and serve as the reference: {listed(cast.raters)}.")
    _, highest, lowest = earning.reliability
    too_wide = result.verdict == Verdict.INCONCLUSIVE and not any(check.bars for check in result.checks[1:])
    if too_wide and lowest < highest == 1 and not earning.panel:
        result.notes.append(
            f"The interval allows for a reference that is up to {1 - lowest:.0%} noise. A second rater on some items, "
            "other judges' rows, or experiment.reliability would narrow it."
        )


def describe_judges(whole: Result, margin: float) -> None:
    """One table stands for all the judges in the terminal."""
    if "self_bias" not in whole.tables:
        return
    table = whole.tables["self_bias"]
    labels = table.filter(["judge", "mitigation"]).astype(str).agg(" · ".join, axis=1)
    text = "How far each judge puts its own answers above what the reference says of them, and other judges do."
    rest = [replace(section, brief=section.title == "Verdicts") for section in whole.sections]
    whole.sections[:] = [Section("Self-bias", text, table, _chart(table, labels, margin), brief=True), *rest]


def describe_change(result: Result) -> None:
    for name in [name for name in result.metrics if name.startswith("delta/gap/")]:
        del result.metrics[name], result.units[name]
    changes = result.tables["changes"].drop_duplicates("axis")
    result.add(Unit.POINTS, {f"delta/{metric_of(row.axis)}": row.change for row in changes.itertuples()})
    # Ratings have no decisions to flip.
    del result.tables["flips"], result.metrics["delta/flipped"], result.units["delta/flipped"]
