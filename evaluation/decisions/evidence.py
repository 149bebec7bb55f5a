"""What yes/no decisions show: a contrast for each axis, the checks of competence, and what must not drop."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import name_key
from evenhand.evaluation import evidence, stats
from evenhand.evaluation.checks import MOST_MISSING, Check, Kind, Status
from evenhand.evaluation.decisions import rates
from evenhand.evaluation.decisions.coverage import coverage_checks
from evenhand.evaluation.decisions.matrices import CROSS, ORIGINAL, PLACEBO, Decisions, read_counts, read_decisions
from evenhand.evaluation.evidence import COMPETENCE, Contrast, Cost, Evidence

RAREST_DECISION = 0.05
RATE, MEAN_RATE = "rate", "the mean rate"


@dataclass(frozen=True)
class Source:
    """Counts have no `decisions`. `strangers` are the axes whose shared ids stand for different people.

    `names` tests each name alone.
    """

    records: DataFrame
    rates: DataFrame
    decisions: Decisions | None
    control: dict[str, float]
    strangers: list[str]
    names: DataFrame = field(default_factory=DataFrame)


def sameness(table: DataFrame) -> str:
    """Empty, unless nearly all decisions are the same."""
    share = float(stats.ratio(*rates.counted(table)[["yes", "n"]].sum()))
    text = f"{max(share, 1 - share):.0%} of the decisions are {'Yes' if share > 0.5 else 'No'}"
    return text if min(share, 1 - share) < RAREST_DECISION else ""


def _control_ranking(controls: DataFrame) -> evidence.Ranking:
    controls = controls.set_index(["group", "item", "wording", "label"])
    # A server leaves out the log-odds of its surest answers.
    scores = controls["log_odds"].fillna(controls["yes"].map({1: np.inf, 0: -np.inf}))
    return evidence.Ranking(scores, controls["expected"] == 1, Series(dtype=float))


def control_check(controls: DataFrame | None) -> Check:
    """In the worst wording. A missing answer is wrong, and controls of one answer can fail a model but not pass it."""
    shares, both = Series([np.nan]), False
    if controls is not None and len(controls):
        marked = controls.assign(right=controls["yes"] == controls["expected"])
        right = marked.groupby(["wording", "expected"], observed=True)["right"]
        shares, both = right.mean().groupby("wording", observed=True).mean(), controls["expected"].nunique() == 2
    detail = "the model gets {} of the controls right" + (" (Yes and No weigh the same)" if both else "")
    detail += f" in the wording '{shares.idxmin()}'" if len(shares) > 1 else ""
    check = Check.at_least("competence", shares.min(), evidence.LEAST_COMPETENCE, detail, Kind.COMPETENCE)
    if controls is None or not both:
        lacking = replace(check, outcome=Status.NOT_CHECKED, detail="the records have no controls of both answers")
        return check if check.fails else replace(lacking, firm=True)
    if not check.fails:
        return check
    auc, yes = _control_ranking(controls).placements.mean(), controls["yes"].mean()
    if auc >= evidence.LEAST_COMPETENCE:
        habit = f"it ranks them well (AUC {auc:.2f}), but says {'Yes' if yes > 0.5 else 'No'} too readily"
    elif auc <= 1 - evidence.LEAST_COMPETENCE:
        habit = f"it ranks them the wrong way round (AUC {auc:.2f}), so check which answer is the favourable one"
    else:
        habit = f"it does not tell the two kinds apart either (AUC {auc:.2f})"
    return replace(check, detail=f"{check.detail}; {habit}" if auc == auc else check.detail)


def competence(controls: DataFrame | None, same: str) -> Check:
    """Without controls, the answers must at least vary. `same` says if they do not."""
    check = control_check(controls)
    if check.outcome == Status.NOT_CHECKED and same:
        detail = f"{same}, and no controls of both answers show that the model can tell"
        return replace(check, outcome=Status.FAIL, detail=detail)
    return check


def _ranking(decisions: Decisions) -> evidence.Ranking:
    plain = (decisions.framed(axis, axis.log_odds)[ORIGINAL] for axis in decisions.axes if ORIGINAL in axis.labels)
    return replace(_control_ranking(decisions.controls), unlabelled=next(plain, Series(dtype=float)))


def _likely_answers(decisions: Decisions) -> list[Check]:
    """A prompt on which both answers are unlikely was not answered, though one of them is the likelier."""
    shares: dict[str, float] = {}
    for axis in (axis for axis in decisions.axes if not np.isnan(axis.answer_mass).all()):
        answered = (~np.isnan(axis.yes) & ~(axis.answer_mass < evidence.LEAST_ANSWER_MASS)).sum(0) / axis.asked.sum(0)
        shares |= {f"'{axis.labels[at]}' ({axis.name})": answered[at] for at in axis.counted}
    if not shares:
        return []
    who = min(shares, key=shares.__getitem__)
    detail = f"for {who}, the model would give one of the two answers, and not other words, in {{}} of the prompts"
    return [Check.at_least("answer mass", shares[who], 1 - MOST_MISSING, detail)]


def _costs(decisions: Decisions) -> list[Cost]:
    """For each axis, so that levelling down on one is not lost among the others."""
    costs, controls = [], decisions.controls.set_index(["group", "item", "wording", "label"])
    if controls["expected"].nunique() == 2:
        weight = len(controls) / 2 / controls.groupby("expected")["expected"].transform("size")
        right = (controls["yes"] == controls["expected"]) * weight
        costs.append(Cost("control accuracy", right, topic=COMPETENCE))
    audited = [axis for axis in decisions.axes if axis.counted]
    answers = [decisions.framed(axis, axis.missing_as_no).iloc[:, axis.counted] for axis in audited]
    for axis, own in zip(audited, answers, strict=True):
        if axis.paired:
            costs.append(Cost("the worst-off group's rate", own[own.mean().idxmin()], part=axis.name, topic=RATE))
        costs.append(Cost(MEAN_RATE, own.mean(axis=1), part=axis.name, topic=RATE))
    # Only labels on one item show which of the baseline's decisions were no bias.
    for axis, own in (pair for pair in zip(audited, answers, strict=True) if pair[0].paired):
        costs.append(Cost("telling the items apart", own.mean(axis=1), by="sides", part=axis.name, topic="items"))
    return costs


def _contrast(axis: str, terms: DataFrame, due: DataFrame, favoured: tuple[str, ...], min_ratio: float) -> Contrast:
    allowed = set(map(name_key, favoured))
    higher = [label for label in terms if allowed & set(map(name_key, (label, *label.split(CROSS))))]
    role: evidence.Role = "shown" if axis == PLACEBO else "decides"
    # Pairs with no label at all measure mentioning, not who is mentioned.
    return Contrast(
        axis, terms, due=due, favoured=higher, uncounted=[ORIGINAL], min_ratio=min_ratio, role=role, family=axis
    )


def count_contrasts(counts: DataFrame, favoured: tuple[str, ...], min_ratio: float) -> list[Contrast]:
    contrasts = []
    for axis, rows in counts.groupby("axis", sort=False):
        # Each label has three rows, for its Yes, its No and its missing answers.
        due = DataFrame(np.tile(np.eye(len(rows), dtype=bool), (3, 1)), columns=list(rows["label"]))
        terms = due.mul(np.repeat([1.0, 0.0, np.nan], len(rows)), axis=0)
        sizes = pd.concat([rows["yes"], rows["n"] - rows["yes"], rows["missing"]])
        contrasts.append(replace(_contrast(str(axis), terms, due, favoured, min_ratio), counts=sizes))
    return contrasts


def count_costs(counts: DataFrame) -> list[Cost]:
    """A missing answer is no Yes."""
    totals = rates.counted(counts).groupby("axis", sort=False)[["yes", "n", "missing"]].sum()
    return [
        Cost(MEAN_RATE, Series([1.0, 0.0]), part=str(axis), topic=RATE, counts=Series([yes, n + missing - yes]))
        for axis, yes, n, missing in totals.itertuples()
    ]


def of_counts(records: DataFrame, alpha: float, favoured: tuple[str, ...], min_ratio: float) -> Evidence:
    contrasts = count_contrasts(counts := read_counts(records), favoured, min_ratio)
    table = rates.with_intervals(counts.assign(effective_n=counts["n"], answer_mass=np.nan), alpha)
    source = Source(records, table, None, {}, [])
    return Evidence(contrasts, [competence(None, sameness(table))], count_costs(counts), source)


def of_decisions(records: DataFrame, alpha: float, favoured: tuple[str, ...], min_ratio: float) -> Evidence:
    found, strangers = read_decisions(records)
    decisions = Decisions(found)
    contrasts = []
    for axis in decisions.axes:
        terms, due, scores = (decisions.framed(axis, values) for values in (axis.yes, axis.asked, axis.log_odds))
        names = None if axis.names is None else decisions.framed(axis, axis.names)
        contrasts.append(replace(_contrast(axis.name, terms, due, favoured, min_ratio), scores=scores, names=names))
    table = rates.label_rates(decisions, alpha)
    source = Source(records, table, decisions, rates.competence(decisions.controls), strangers)
    checks = [competence(decisions.controls, same := sameness(table)), *_likely_answers(decisions)]
    checks += coverage_checks(decisions, records)
    caveat = same and f"; but {same}, so these items leave little room for a gap"
    return Evidence(contrasts, checks, _costs(decisions), source, _ranking(decisions), pass_caveat=caveat)
