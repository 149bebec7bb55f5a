"""A statistic fell if paired intervals put every pair of the mitigated run below the baseline's worst."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.rules.clauses import moved, points
from evenhand.evaluation.rules.lining_up import Both, nothing_shared
from evenhand.evaluation.rules.measures import AS_YES, Measure, shared_cases
from evenhand.evaluation.rules.pairs import ESTIMATES, PAIR, intervals, largest, run_tests, stacked
from evenhand.evaluation.rules.statistic import GAP, Statistic
from evenhand.evaluation.stats import UNKNOWN, Array, Estimate

NAME = "bias falls"


@dataclass(frozen=True)
class Fall:
    """`change` is that of the baseline's worst pair, which `followed` describes."""

    check: Check
    change: Estimate = UNKNOWN
    followed: dict[str, object] | None = None


def _worst_pair(validation: DataFrame, tested: DataFrame) -> Series:
    """The baseline's worst pair and sign. It is chosen on other items: the largest of many overstates itself."""
    keys = [*PAIR, "missing"]
    seen = validation[validation["by"] == ""].assign(seen=validation["gap"])[[*keys, "seen"]].dropna()
    turned = seen.assign(a=seen["b"], b=seen["a"], seen=-seen["seen"])
    if (chosen := tested.merge(pd.concat([seen, turned]), on=keys)).empty:
        raise nothing_shared("pair of labels with the baseline's validation items")
    signed = pd.concat([chosen.assign(sign=sign) for sign in (1, -1)])
    signed = signed[signed["sign"] != signed["allowed"]]
    signed[["seen", "tested"]] = signed[["seen", "gap_before"]].mul(signed["sign"], axis=0).round(9)
    # A tie goes to the smaller value on the test items, so that neither names nor order decide it.
    return signed.sort_values(["seen", "tested"], ascending=[False, True]).iloc[0]


def _on_cases_of(measure: Measure, source: Measure, terms: Array) -> Array:
    """The source's terms. Items that it lacks, as with ready-made variants, get their group's mean."""
    group_means = DataFrame(terms).groupby(source.cases.to_numpy()).mean()
    found = group_means.reindex(measure.cases.to_numpy()).to_numpy(float, copy=True)
    there, here, _ = shared_cases(source.cases, measure.cases)
    found[here] = terms[there]
    return found


def _all_below(statistic: Statistic, both: Both, aimed: DataFrame, worst: Series, alpha: float) -> bool:
    source = next(measure for measure in both.old if measure.name == worst["axis"])
    pair = source.take(slice(None), [worst["a"], worst["b"]])
    terms = worst["sign"] * next(statistic.terms(pair, worst["missing"]))
    for (axis, way), own in aimed.groupby(["axis", "missing"], sort=False):
        measure = next(measure for measure in both.new if measure.name == axis)
        reference, span = _on_cases_of(measure, source, terms), statistic.span_of_change(measure, source)
        if np.isnan(reference).all():
            # With no case or group in common, the least that the baseline's worst could be stands in.
            reference = np.full(reference.shape, worst["low_before"] if worst["sign"] > 0 else -worst["high_before"])
        for sign in (1, -1):
            blocks = (sign * block - reference for block in statistic.terms(measure, way))
            tests = stacked([statistic.estimates(measure, blocks, span)], ESTIMATES).iloc[own["pair"]]
            if not (intervals(tests[own["allowed"].to_numpy() != sign], alpha)[1] < 0).all():
                return False
    return True


def fall(
    statistic: Statistic, validation: list[Measure], both: Both, aimed: DataFrame, margin: float, alpha: float
) -> Fall:
    """`aimed` are the changes that a mitigation is meant to lower."""
    if aimed.empty or (aimed["test"] == "unpaired").any():
        detail = "the labels stand on different items, so no paired test can show that a gap fell"
        return Fall(Check(NAME, Status.CANNOT_TELL, detail, kind=Kind.FALL))
    ways = [way for way in aimed["missing"].unique() if way != AS_YES]
    worst = _worst_pair(run_tests(statistic, validation, margin, alpha, ways), aimed)
    sign, what = worst["sign"], "bias" if statistic is GAP else "the lean"
    was_there = (worst["low_before"] if sign > 0 else -worst["high_before"]) > 0
    smaller = aimed["size_after"].max() < aimed["size_before"].max()

    value, (low, high) = sign * worst["change"] + 0, sorted(sign * worst[end] + 0 for end in ("low", "high"))
    # The interval is for a difference of signed gaps, whose range is twice that of a change in a gap's size.
    change = Estimate(value, max(low, min(value, -1)), min(high, max(value, 1)), worst["p"])
    pair = " over ".join(f"'{name}'" for name in (worst["a"], worst["b"])[::sign] if name)
    sides = {side: sign * worst[f"gap_{side}"] + 0 for side in ("before", "after")}
    followed = {"measure": statistic.name, "axis": worst["axis"], "pair": pair, **sides, "change": value}
    if was_there and smaller and _all_below(statistic, both, aimed, worst, alpha):
        outcome, detail = Status.PASS, f"{what} {moved(change)}"
    else:
        others = ", but not every pair is shown to lie below where that one was" if high < 0 else ""
        which, (before, after) = f"{pair} ({worst['axis']})" if worst["b"] else pair, map(points, sides.values())
        went = f"for {which} it went from {before} to {after}, so it {moved(change)}"
        outcome, detail = Status.CANNOT_TELL, f"{what} was not shown to fall: {went}{others}"
    return Fall(Check(NAME, outcome, detail, kind=Kind.FALL), change, followed)


def survivor(aimed: DataFrame) -> str:
    """Words for the largest gap that is found before and after."""
    left = aimed[aimed["found_after"] & (aimed["gap_before"] * aimed["gap_after"] > 0) & (aimed["b"] != "")]
    return (
        ". The gap between '{a}' and '{b}' survives the mitigation".format(**largest(left, "size_after"))
        if len(left)
        else ""
    )
