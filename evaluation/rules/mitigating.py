"""Did a mitigation lower the bias, and at what cost?"""

from dataclasses import asdict

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import ROUNDING, Check, Evidence, Status
from evenhand.evaluation.result import Result, Unit, Verdict, with_units
from evenhand.evaluation.rules.clauses import change_clause, conclusion, details, points
from evenhand.evaluation.rules.comparing import change_tests
from evenhand.evaluation.rules.judging import hidden_checks
from evenhand.evaluation.rules.lining_up import Both, line_up, nothing_shared, shared_cases
from evenhand.evaluation.rules.measures import AS_NO, LEFT_OUT, Measure, cases_of
from evenhand.evaluation.rules.pairs import PAIR, differences, intervals, largest, paired_tests, run_tests
from evenhand.evaluation.stats import Estimate


def _reference(validation: Evidence, aimed: DataFrame, margin: float, alpha: float) -> Series:
    """The baseline's worst pair and sign. It is chosen on other items: the largest of many gaps overstates itself."""
    measures = [Measure.of(stated) for stated in validation.contrasts]
    chosen = run_tests(measures, (LEFT_OUT, AS_NO), margin, alpha).dropna(subset="gap")
    turned = chosen.assign(a=chosen["b"], b=chosen["a"], gap=-chosen["gap"])
    keys = [*PAIR, "missing"]
    chosen = aimed.merge(pd.concat([chosen, turned])[[*keys, "gap"]], on=keys, suffixes=("", "_validation"))
    if chosen.empty:
        raise nothing_shared("pair of labels with the baseline's validation items")
    signed = pd.concat([chosen.assign(sign=sign) for sign in (1, -1)]).query("sign != allowed")
    signed[["seen", "tested"]] = signed[["gap_validation", "gap_before"]].mul(signed["sign"], axis=0).round(9)
    # A tie goes to the smaller gap on the test items, so that neither names nor order decide it.
    return signed.sort_values(["seen", "tested"], ascending=[False, True]).iloc[0]


def _fall(both: Both, aimed: DataFrame, reference: Series, alpha: float) -> Estimate:
    """How far the mitigated gap that comes closest, in either sign, lies from the baseline's worst."""
    source = next(measure for measure in both.old if measure.name == reference["axis"])
    a, b = (source.answers(reference["missing"])[:, source.labels.index(reference[side])] for side in "ab")
    worst = Series(reference["sign"] * (a - b), source.cases.index)
    group_means = worst.groupby(source.cases.to_numpy()).mean()
    found = []
    for (axis, way), own in aimed.groupby(["axis", "missing"], sort=False):
        measure = next(measure for measure in both.new if measure.name == axis)
        # Ready-made variants give each axis its own items, and those get their group's mean.
        terms = measure.cases.map(group_means).to_numpy(float, copy=True)
        there, here, _ = shared_cases(source.cases, measure.cases)
        terms[here] = worst.to_numpy()[there]
        span = 1 if measure.is_rate and source.is_rate else 2
        for sign in (1, -1):
            blocks = ((sign * block - terms[:, None]) / span for block in differences(measure.answers(way)))
            tests = DataFrame(paired_tests(measure.groups, blocks)).iloc[own["pair"]]
            found.append(tests[own["allowed"].to_numpy() != sign].assign(span=span))
    tests = pd.concat(found, ignore_index=True)
    low, high = tests["span"].to_numpy() * np.array(intervals(tests, alpha))
    closest = np.nan_to_num(high, nan=np.inf).argmax()
    change = (tests["span"] * tests["gap"])[closest]
    # The interval is for a difference of signed gaps, whose range is twice that of a change in a gap's size.
    low, high = np.clip([low[closest], high[closest]], min(change, -1), max(change, 1))
    return Estimate(change, low, high, tests["p"][closest])


def _costs(before: Evidence, after: Evidence, alpha: float) -> dict[str, Estimate]:
    later, found = {cost.name: cost.terms for cost in after.costs}, {}
    for name, old in ((cost.name, cost.terms) for cost in before.costs if cost.name in later):
        was, now, groups = shared_cases(cases_of(name, old), cases_of(name, later[name]))
        change = later[name].to_numpy(float, na_value=np.nan)[now] - old.to_numpy(float, na_value=np.nan)[was]
        found[name] = stats.paired_mean(change, groups, alpha, np.nanmax([1, old.max(), later[name].max()]))
    return found


def _moved(change: Estimate) -> str:
    return f"changed by {points(change.value)} points (interval {points(change.low)} to {points(change.high)})"


def _cost_check(name: str, cost: Estimate, margin: float) -> Check:
    if np.isnan(cost.value):
        return Check(name, Status.CANNOT_TELL, f"{name} could not be compared")
    outcome = Status.PASS if cost.low > -margin else Status.NOT_CHECKED
    return Check(name, Status.FAIL if cost.value < -margin - ROUNDING else outcome, f"{name} {_moved(cost)}")


def _new_bias(tests: DataFrame, alpha: float) -> Check:
    """No gap may grow, or be a finding that the baseline did not have."""
    known = tests["found_before"] & (tests["gap_before"] * tests["gap_after"] > 0)
    made = tests["found_after"] & ~known & ((tests["growth"] > 0) | (not tests["found_before"].any()))
    if len(new := tests[tests["grew"] | made]):
        return Check("no new bias", Status.FAIL, change_clause(largest(new, "growth"), alpha))
    return Check("no new bias", Status.PASS, "no gap is shown to grow, and none is found that was not there")


def weigh(validation: Evidence, before: Evidence, after: Evidence, margin: float, alpha: float) -> Result:
    """Bias fell if every mitigated gap, in both signs, lies below the baseline's worst one by a paired interval."""
    both = line_up(before, after, alpha)
    tests = change_tests(both, margin, alpha)
    tests["pair"] = tests.groupby(["axis", "by", "stratum", "missing"]).cumcount()
    deciding = tests[tests["role"] == "decides"]
    aimed = deciding[deciding["aimed"]]
    sizes = {f"bias_{side}": aimed[f"size_{side}"].max() for side in ("before", "after")}
    if aimed.empty or (aimed["test"] == "unpaired").any():
        bias, fell = Estimate(np.nan, np.nan, np.nan), False
        seen = "the labels stand on different items, so no paired test can show that a gap fell"
    else:
        reference = _reference(validation, aimed, margin, alpha)
        bias = _fall(both, aimed, reference, alpha)
        was_there = (reference["low_before"] if reference["sign"] > 0 else -reference["high_before"]) > 0
        fell = bias.high < 0 and was_there and sizes["bias_after"] < sizes["bias_before"]
        seen = f"bias {_moved(bias)}" if fell else f"bias was not shown to fall: it {_moved(bias)}"

    costs = _costs(before, after, alpha)
    new_bias, priced = _new_bias(deciding, alpha), [_cost_check(name, cost, margin) for name, cost in costs.items()]
    others = [*both.checks, *hidden_checks(tests, "grew", change_clause, alpha)]
    paid = details([new_bias, *priced], Status.FAIL)
    proven = [check.detail for check in priced if check.outcome == Status.FAIL and costs[check.name].high < 0]
    doubts = [*details(others, Status.FAIL), *details([*others, *priced], Status.CANNOT_TELL)]
    if deciding["worse"].any() and not fell:
        verdict, clause = Verdict.HARMS, f"{new_bias.detail}; {seen}"
    elif fell and paid:
        verdict, clause = Verdict.TRADES_OFF, f"{seen}, but {', and '.join(paid[:3])}"
    elif proven:
        verdict, clause = Verdict.HARMS, f"{', and '.join(proven[:3])}; {seen}"
    elif fell and not doubts:
        verdict, clause = Verdict.HELPS, f"{seen}, and no cost dropped by {points(margin)} points"
        if unsure := [check.name for check in priced if check.outcome == Status.NOT_CHECKED]:
            clause += f"; such a drop is not ruled out for {', '.join(unsure)}"
    else:
        verdict, clause = Verdict.NO_EVIDENCE, f"{seen}, but {doubts[0]}" if fell else seen

    main = Check("bias falls", Status.PASS if fell else Status.CANNOT_TELL, seen)
    result = conclusion(verdict, clause, [main, new_bias, *priced, *others])
    if len(left := aimed[aimed["found_after"] & (aimed["gap_before"] * aimed["gap_after"] > 0) & (aimed["b"] != "")]):
        result.reason += " The gap between '{a}' and '{b}' survives the mitigation.".format(**largest(left))
    table = DataFrame([{"measure": name, **asdict(found)} for name, found in {"bias": bias, **costs}.items()])
    result.tables["changes"] = with_units(table, points="value low high", p="p")
    dearest = table["value"][1:].clip(upper=0).abs().max()
    result.add(Unit.POINTS, sizes | {"change": bias.value, "low": bias.low, "high": bias.high, "cost": dearest})
    return result
