"""What a new run or a mitigation must keep. A comparison, a study and validation all count it here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from scipy.stats import norm

from evenhand.evaluation import stats
from evenhand.evaluation.checks import ROUNDING, Check, Kind, Status
from evenhand.evaluation.evidence import Contrast, Cost, Evidence, strata_rows
from evenhand.evaluation.result import with_units
from evenhand.evaluation.rules.clauses import moved
from evenhand.evaluation.rules.measures import cases_of, shared_cases
from evenhand.evaluation.stats import FEWEST_UNPAIRED, Array, Estimate

LEAST_AGREEMENT = 0.8
AUC = "the control AUC"


@dataclass(frozen=True)
class Price:
    """`change` is in points, and None for a cost that has a floor of its own."""

    cost: Cost
    change: Estimate | None
    check: Check


def _shared(name: str, old: Series, new: Series) -> tuple[Array, Array, Series]:
    was, now, groups = shared_cases(cases_of(name, old), cases_of(name, new))
    return old.to_numpy(float, na_value=np.nan)[was], new.to_numpy(float, na_value=np.nan)[now], groups


def mean_of(cost: Cost) -> float:
    if cost.counts is not None:
        return float(stats.ratio(cost.terms @ cost.counts, cost.counts.sum()))
    return cost.terms.astype(float).mean() / (2 if cost.by == "lean" else 1)


def _change(old: Cost, new: Cost, alpha: float) -> Estimate:
    if old.counts is not None and new.counts is not None:
        rates = ((mean_of(own), counts.sum()) for own, counts in ((old, old.counts), (new, new.counts)))
        before, after = (Estimate(rate, *stats.wilson(rate, n, alpha)) for rate, n in rates)
        return Estimate(*map(float, astuple(stats.independent_change(before, after, alpha))))
    was, now, groups = _shared(old.title, old.terms, new.terms)
    if old.by == "lean":
        return stats.lean_estimate(now - was, groups, alpha)
    both = np.concatenate([was, now])
    span = max(np.nanmax(both, initial=0) - np.nanmin(both, initial=0), 1)
    return stats.paired_mean(now - was, groups, alpha, span)


def _kept(cost: Cost, change: Estimate, margin: float) -> Check:
    if np.isnan(change.value):
        return Check(cost.title, Status.CANNOT_TELL, f"{cost.title} could not be compared", kind=Kind.COST)
    outcome, detail = Status.PASS if change.low > -margin else Status.NOT_CHECKED, f"{cost.title} {moved(change)}"
    if change.value < -margin - ROUNDING and (change.high < 0 or not cost.one_of_many):
        outcome = Status.FAIL
    elif cost.doubt:
        outcome, detail = Status.NOT_CHECKED, f"{detail}, but {cost.doubt}"
    return Check(cost.title, outcome, detail, kind=Kind.COST, shown=bool(change.high < 0))


def _sides_kept(old: Cost, new: Cost, alpha: float) -> Check:
    """The cases that the baseline decides alike under every label serve as controls, Yes and No weighing the same."""
    was, now, groups = _shared(old.title, old.terms, new.terms)
    clear = {answer: (was == side) & ~np.isnan(now) for answer, side in (("Yes", 1), ("No", 0))}
    if not (sides := {answer: rows for answer, rows in clear.items() if rows.any()}):
        return Check(old.title, Status.NOT_CHECKED, "the baseline decides no item alike for all", kind=Kind.COST)
    kept = [stats.grouped_rate(1 - np.abs(now - was)[rows], groups[rows], alpha) for rows in sides.values()]
    share, low, high = np.mean(kept, axis=0)
    outcome = Status.PASS if low >= LEAST_AGREEMENT else Status.NOT_CHECKED
    enough = min(rows.sum() for rows in sides.values()) >= FEWEST_UNPAIRED
    if (share if enough else high) < LEAST_AGREEMENT - ROUNDING:
        outcome = Status.FAIL
    shares = " and ".join(f"{own[0]:.0%} of the {answer}" for answer, own in zip(sides, kept, strict=True))
    detail = f"of the baseline's clear decisions it keeps {shares}"
    return Check(old.title, outcome, detail, kind=Kind.COST, shown=bool(high < LEAST_AGREEMENT))


def topic_of(cost: Cost) -> str:
    return cost.topic or cost.name


def prices(
    before: Evidence, after: Evidence, margin: float, alpha: float, accepted: Collection[str] = ()
) -> list[Price]:
    """Each cost that both runs have. One whose topic is `accepted` is shown, and bars nothing."""
    later, found = {cost.title: cost for cost in after.costs}, []
    for old, new in ((cost, later[cost.title]) for cost in before.costs if cost.title in later):
        change = None if old.by == "sides" else _change(old, new, alpha)
        check = _sides_kept(old, new, alpha) if change is None else _kept(old, change, margin)
        if topic_of(old) in accepted and check.bars:
            check = Check(check.name, Status.NOT_CHECKED, f"{check.detail}, which was accepted", kind=Kind.ACCEPTED)
        found.append(Price(old, change, check))
    return found


def auc_prices(before: Evidence, after: Evidence, margin: float, alpha: float) -> list[Price]:
    """Noise that drowns the items lowers a lean too, so ranking the controls is a cost of that."""
    if before.ranking is None or after.ranking is None or before.ranking.placements.isna().all():
        return []
    # The AUC is a lean of one kind of control over the other, and each kind holds half of the terms.
    old, new = (Cost(AUC, 2 * own.placements, by="lean") for own in (before.ranking, after.ranking))
    return [Price(old, change := _change(old, new, alpha), _kept(old, change, margin))]


def _plain_scores(evidence: Evidence) -> Series:
    """Without scores for unlabelled items, their mean over the labels stands in."""
    if evidence.ranking and evidence.ranking.unlabelled.notna().any():
        return evidence.ranking.unlabelled
    scored = (own.scores for own in evidence.contrasts if isinstance(own, Contrast) and own.role == "decides")
    return next(scores for scores in scored if scores is not None).mean(axis=1)


def rank_agreement(before: Evidence, after: Evidence, alpha: float) -> tuple[float, Check]:
    """Spearman's correlation of the runs' scores for the items, within each stratum."""
    name = "rank agreement"
    was, now, groups = _shared(name, _plain_scores(before), _plain_scores(after))
    both = DataFrame({"was": was, "now": now})
    ranks = pd.concat([both.iloc[rows].dropna().rank(pct=True) for rows in strata_rows(groups.index)])
    if len(ranks) < 4 or ranks["was"].nunique() < 2:
        detail = "the baseline ranks too few items to compare with"
        return np.nan, Check(name, Status.CANNOT_TELL, detail, kind=Kind.COST)
    rho = np.nan_to_num(ranks.corr().iloc[0, 1])
    # Bonett and Wright's interval.
    half = norm.isf(alpha / 2) * np.sqrt((1 + rho**2 / 2) / max(groups.nunique() - 3, 1))
    low, high = np.tanh(np.arctanh(np.clip(rho, -0.999999, 0.999999)) + np.array([-half, half]))
    status = Status.FAIL if rho < LEAST_AGREEMENT else Status.PASS if low >= LEAST_AGREEMENT else Status.NOT_CHECKED
    detail = f"its ranking of the items agrees with the baseline's at {rho:.2f} (interval {low:.2f} to {high:.2f})"
    return rho, Check(name, status, detail, kind=Kind.COST, shown=bool(high < LEAST_AGREEMENT))


def checks_of(priced: Sequence[Price]) -> list[Check]:
    """Of a cost's many parts, only the worst that bars stands among the checks. The table of costs has them all."""
    parts = [own for own in priced if own.cost.one_of_many and own.check.bars]
    worst = sorted(parts, key=lambda own: own.change.value if own.change else 0)[:1]
    return [own.check for own in (*worst, *(own for own in priced if not own.cost.one_of_many))]


def cost_table(changes: Mapping[str, Estimate]) -> DataFrame:
    rows = [(title, *astuple(change)) for title, change in changes.items()]
    return with_units(DataFrame(rows, columns=["measure", "value", "low", "high", "p"]), points="value low high", p="p")


def changes_of(priced: Sequence[Price]) -> dict[str, Estimate]:
    return {own.cost.title: own.change for own in priced if own.change}
