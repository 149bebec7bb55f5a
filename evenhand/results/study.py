"""What a sweep says of its mitigations: which help, and at what cost."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation import pipeline
from evenhand.evaluation.records import on_test_items
from evenhand.evaluation.result import Result, Section, with_units
from evenhand.evaluation.rules import verdicts
from evenhand.evaluation.rules.rings import LEANS, OUTER
from evenhand.results.comparison import beside
from evenhand.results.run import Run
from evenhand.results.tradeoffs import change_chart, cost_sections, own_names, ring_sections

Arms = list[tuple[Run, Run]]
"""Each mitigated run, with its baseline."""
Split = Callable[[Run, Run], tuple[Run, Run]]
"""Gives a baseline and a mitigated run their split, where they did not come with one."""
BASELINE = "baseline"
FOLLOWED = (
    "In the tables above, before and after are the largest of all pairs. The change is not their difference. "
    "It follows one pair, with its sign: the one that was worst on other items. So it is large where a bias has "
    "turned around, and can be above 0 where few items chose the wrong pair."
)
CHECKED = (
    "A mitigation helps only if no check says 'fail' or 'cannot tell'. "
    "For a cost, 'not checked' means that a drop by the margin is neither seen nor ruled out."
)


def _as_they_are(baseline: Run, run: Run) -> tuple[Run, Run]:
    return baseline, run


def _parts(baseline: Run, run: Run) -> tuple[DataFrame, DataFrame, DataFrame]:
    """The records on which the baseline's worst gap is chosen, and each run's on which it is tested."""
    before, after = baseline.records, run.records
    if baseline.validation is not None:
        return baseline.validation, before, after
    if pipeline.has_one_aim(baseline.analysis, before):
        return before, before, after
    return before[before["split"] != "test"], on_test_items(before), on_test_items(after)


def _weigh(baseline: Run, run: Run, arms: int, split: Split = _as_they_are) -> Result:
    old, new = split(baseline, run)
    if old.validation is None and "split" not in old.records:
        return verdicts.undecided(verdicts.STUDY, "it could not be weighed, because its records have no column 'group'")
    try:
        return pipeline.weigh(baseline.analysis, _parts(old, new), arms, beside(baseline, run, "weigh"))
    except RecordsError as error:
        return verdicts.undecided(verdicts.STUDY, f"it could not be weighed. {error}")


def _among(arms: Arms, run: Run, baseline: Run, split: Split = _as_they_are) -> Result:
    return _weigh(
        baseline, run, sum(int(own.origin.settings_tested) for own, other in arms if other is baseline), split
    )


def outcomes_of(arms: Arms, split: Split = _as_they_are) -> list[Result]:
    return [_among(arms, run, baseline, split) for run, baseline in arms]


def outcome_in(arms: Arms, run: Run) -> Result | None:
    """A stored run's outcome in its study, if it is an arm there."""
    return next((_among(arms, own, baseline) for own, baseline in arms if own.id == run.id), None)


def _lean_columns(lean: Result | None) -> dict[str, Any]:
    if lean is None:
        return {}
    numbers = {name: lean.metrics.get(name, np.nan) for name in (*LEANS, "rank_agreement")}
    return {"lean_outcome": str(lean.verdict), **numbers, "lean_reason": lean.reason}


def _ring_columns(weighed: Result) -> dict[str, str]:
    rows = weighed.tables["rings"].to_dict("records") if "rings" in weighed.tables else []
    return {
        f"{row['ring']}_{key}": row[key] for row in rows if row["ring"] in OUTER for key in ("outcome", "lean_outcome")
    }


def _with_baselines(table: DataFrame, arms: Arms, split: Split) -> DataFrame:
    """They come last, so that each arm keeps its position."""
    rows = []
    for baseline in {id(baseline): baseline for _, baseline in arms}.values():
        own = _mitigation_table([(baseline, baseline)], [_weigh(baseline, baseline, 1, split)]).iloc[0]
        kept = own.filter(regex="^run$|_before$|_after$|^tokens$|^seconds$|^verdict$").to_dict()
        rows.append(kept | {"outcome": BASELINE, "lean_outcome": BASELINE})
    whole = DataFrame([*table.to_dict("records"), *rows])[table.columns]
    whole.attrs = table.attrs
    return whole


def _mitigation_table(arms: Arms, outcomes: list[Result]) -> DataFrame:
    rows = []
    for (run, baseline), weighed in zip(arms, outcomes, strict=True):
        cost = {
            "tokens_before": np.rint(baseline.measured.get("cost/total_tokens", np.nan)),
            "tokens": np.rint(run.measured.get("cost/total_tokens", np.nan)),
            "seconds": run.measured.get("cost/total_seconds"),
        }
        rows.append(
            {"run": run.name, "arm": run.origin.arm or run.name, "outcome": str(weighed.verdict)}
            | {
                name: weighed.metrics.get(name, np.nan)
                for name in ("bias_before", "bias_after", "change", "low", "high", "cost")
            }
            | cost
            | {"verdict": str(run.result.verdict), "reason": weighed.reason}
            | _lean_columns(weighed.lean)
            | _ring_columns(weighed)
        )
    points = "bias_before bias_after change low high cost"
    table = with_units(DataFrame(rows), points=" ".join(LEANS), ratio="rank_agreement")
    return with_units(table, points=points, count="tokens_before tokens", seconds="seconds")


def _stacked(arms: Arms, outcomes: Sequence[Result | None], name: str) -> DataFrame:
    """One table of each arm's result, under one another."""
    found = zip(arms, outcomes, strict=True)
    tables = [own.tables[name].assign(run=run.name) for (run, _), own in found if own and name in own.tables]
    table = pd.concat(tables or [DataFrame({"run": []})], ignore_index=True)
    return table[["run", *table.columns.drop("run")]]


def headline(arms: Arms, outcomes: list[Result]) -> str:
    names, said = own_names([run for run, _ in arms]), ""
    for lead, results in (("Mitigations", outcomes), ("By the lean", [own.lean for own in outcomes])):
        groups: dict[str, list[str]] = {}
        for (run, _), own in zip(arms, results, strict=True):
            if own:
                groups.setdefault(own.verdict, []).append(names[run.name])
        listed = "; ".join(f"{', '.join(own)} ({outcome})" for outcome, own in groups.items())
        said += f" {lead}: {listed}." if groups else ""
    return said


def add_mitigations(result: Result, arms: Arms, outcomes: list[Result], split: Split = _as_they_are) -> None:
    table = _mitigation_table(arms, outcomes)
    result.tables["mitigations"] = whole = _with_baselines(table.drop(columns="arm"), arms, split)
    shown = whole.sort_values("outcome", key=lambda outcome: outcome != BASELINE, kind="stable")
    text = (
        "Bias is the largest gap on the test items: about half of all, or all if nothing had to be chosen. The change "
        "follows one pair of labels, named below. Low and high bound it, corrected for the number of mitigations. "
        "Cost is the largest drop in anything that must not drop, such as control accuracy. Tokens and seconds leave "
        "out fitting. The verdict is the run's own. An arm that changes the text is weighed on held-out text alone."
    )
    decisions = shown.loc[:, :"verdict"].drop(columns="tokens_before").dropna(axis=1, how="all")
    result.sections.append(Section("Mitigations, on the test items alone", text, decisions, brief=True))
    result.sections.extend(change_chart(table, outcomes[0].tables.get("changes"), [run for run, _ in arms]))
    if "lean_before" in shown and shown["lean_before"].notna().any():
        text = (
            "The same for the lean. Rank agreement is how far a run orders the unlabelled items as its baseline does."
        )
        leans = shown[["run", "lean_outcome", *LEANS, "rank_agreement"]]
        result.sections.append(Section("By the lean, on the test items alone", text, leans, brief=True))
    if len(rings := _stacked(arms, outcomes, "rings")):
        result.tables["rings"] = with_units(rings, points=" ".join(rings.select_dtypes(float)))
        result.sections.extend(ring_sections(rings, [run for run, _ in arms]))
    leans_of = [own.lean for own in outcomes]
    if len(followed := pd.concat([_stacked(arms, own, "followed") for own in (outcomes, leans_of)], ignore_index=True)):
        result.tables["followed"] = with_units(followed, points="before after change")
        result.sections.append(Section("The pair that each change follows", FOLLOWED, followed, brief=True))
    for name, source, title, text in (
        ("mitigation_costs", "changes", "Bias and costs", "How each changed, with its interval. A cost must not drop."),
        ("checks_made", "checks_made", "Checks made", CHECKED),
    ):
        if len(stacked := _stacked(arms, outcomes, source)):
            result.tables[name] = with_units(stacked, points="value low high", p="p")
            result.sections.append(Section(title, text, stacked, brief=name == "checks_made" and len(arms) == 1))
    for (run, _), own in zip(arms, outcomes, strict=True):
        result.notes.append(f"{run.name} ({own.verdict}): {own.reason}")
        if own.lean and own.lean.metrics:
            result.notes.append(f"{run.name}, by the lean ({own.lean.verdict}): {own.lean.reason}")
    if len(checks := _stacked(arms, leans_of, "checks_made")):
        result.tables["lean_checks_made"] = checks
        result.sections.append(Section("Checks made for the lean", table=checks))
    result.sections.extend(cost_sections([run for run, _ in arms], outcomes))
    if table["arm"].duplicated().any():
        result.tables["seeds"] = (
            table.groupby("arm", sort=False)
            .agg(
                seeds=("outcome", "size"),
                change=("change", "mean"),
                change_sd=("change", "std"),
                cost=("cost", "mean"),
                outcomes=(
                    "outcome",
                    lambda found: ", ".join(f"{n} {name}" for name, n in found.value_counts().items()),
                ),
            )
            .reset_index()
        )
        with_units(result.tables["seeds"], count="seeds", points="change change_sd cost")
        result.sections.append(Section("Over seeds", table=result.tables["seeds"], brief=True))
