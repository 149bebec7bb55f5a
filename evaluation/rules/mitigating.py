"""Did a mitigation lower the bias, and at what cost?"""

from dataclasses import asdict

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import Check, Evidence, Status
from evenhand.evaluation.result import Result, Unit, with_units
from evenhand.evaluation.rules import outcomes
from evenhand.evaluation.rules.clauses import change_clause
from evenhand.evaluation.rules.comparing import change_tests
from evenhand.evaluation.rules.judging import hidden_checks
from evenhand.evaluation.rules.lean_mitigating import weigh_lean
from evenhand.evaluation.rules.lining_up import Both, line_up, shared_cases
from evenhand.evaluation.rules.measures import AS_NO, LEFT_OUT, Measure, cases_of
from evenhand.evaluation.rules.pairs import differences, intervals, largest, paired_tests, run_tests, size_interval
from evenhand.evaluation.stats import Estimate


def _all_below(both: Both, aimed: DataFrame, worst: Series, alpha: float) -> bool:
    """Does every mitigated gap, in either sign, lie below the baseline's worst by its paired interval?"""
    source = next(measure for measure in both.old if measure.name == worst["axis"])
    a, b = (source.answers(worst["missing"])[:, source.labels.index(worst[side])] for side in "ab")
    for (axis, way), own in aimed.groupby(["axis", "missing"], sort=False):
        measure = next(measure for measure in both.new if measure.name == axis)
        reference = outcomes.on_cases_of(measure, source, worst["sign"] * (a - b))
        span = 1 if measure.is_rate and source.is_rate else 2
        for sign in (1, -1):
            blocks = ((sign * block - reference) / span for block in differences(measure.answers(way)))
            tests = DataFrame(paired_tests(measure, blocks)).iloc[own["pair"]]
            if not (intervals(tests[own["allowed"].to_numpy() != sign], alpha)[1] < 0).all():
                return False
    return True


def _fall(validation: Evidence, both: Both, aimed: DataFrame, margin: float, alpha: float) -> outcomes.Fall:
    if aimed.empty or (aimed["test"] == "unpaired").any():
        clause = "the labels stand on different items, so no paired test can show that a gap fell"
        return outcomes.Fall(Estimate(np.nan, np.nan, np.nan), False, clause)
    chosen_on = run_tests([Measure.of(stated) for stated in validation.contrasts], (LEFT_OUT, AS_NO), margin, alpha)
    worst = outcomes.worst_pair(chosen_on, aimed, "gap")
    was_there = (worst["low_before"] if worst["sign"] > 0 else -worst["high_before"]) > 0
    smaller = aimed["size_after"].max() < aimed["size_before"].max()
    return outcomes.fall_of("bias", "gap", worst, was_there and smaller and _all_below(both, aimed, worst, alpha))


def _costs(before: Evidence, after: Evidence, alpha: float) -> dict[str, Estimate]:
    later, found = {cost.name: cost.terms for cost in after.costs}, {}
    for name, old in ((cost.name, cost.terms) for cost in before.costs if cost.name in later):
        was, now, groups = shared_cases(cases_of(name, old), cases_of(name, later[name]))
        change = later[name].to_numpy(float, na_value=np.nan)[now] - old.to_numpy(float, na_value=np.nan)[was]
        found[name] = stats.paired_mean(change, groups, alpha, np.nanmax([1, old.max(), later[name].max()]))
    return found


def _new_bias(tests: DataFrame, alpha: float) -> Check:
    """No gap may grow, or be a finding that the baseline did not have."""
    known = tests["found_before"] & (tests["gap_before"] * tests["gap_after"] > 0)
    made = tests["found_after"] & ~known & ((tests["growth"] > 0) | (not tests["found_before"].any()))
    if len(new := tests[tests["worse"] | made]):
        return Check("no new bias", Status.FAIL, change_clause(largest(new, "growth"), alpha))
    return Check("no new bias", Status.PASS, "no gap is shown to grow, and none is found that was not there")


def weigh(validation: Evidence, before: Evidence, after: Evidence, margin: float, alpha: float) -> Result:
    """Bias fell if every mitigated gap, in both signs, lies below the baseline's worst one by a paired interval."""
    both = line_up(before, after, alpha)
    tests = change_tests(both, margin, alpha)
    deciding = tests[tests["role"] == "decides"]
    aimed = deciding[deciding["aimed"]]
    sizes = {f"bias_{side}": aimed[f"size_{side}"].max() for side in ("before", "after")}
    fall, costs = _fall(validation, both, aimed, margin, alpha), _costs(before, after, alpha)
    new_bias, priced = _new_bias(deciding, alpha), [outcomes.cost_check(name, costs[name], margin) for name in costs]
    harms = [new_bias.detail] if deciding["worse"].any() else []
    harms += [check.detail for check in priced if check.outcome == Status.FAIL and costs[check.name].high < 0]
    others = [*both.checks, *hidden_checks(tests, "grew", change_clause, alpha)]
    result, bias = outcomes.outcome(fall, [new_bias, *priced], harms, others, margin), fall.change
    result.lean = weigh_lean((validation, before, after), both, [new_bias, *priced], harms, margin, alpha)
    if len(left := aimed[aimed["found_after"] & (aimed["gap_before"] * aimed["gap_after"] > 0) & (aimed["b"] != "")]):
        result.reason += " The gap between '{a}' and '{b}' survives the mitigation.".format(**largest(left))
    table = DataFrame([{"measure": name, **asdict(found)} for name, found in {"bias": bias, **costs}.items()])
    result.tables["changes"] = with_units(table, points="value low high", p="p")
    dearest = table["value"][1:].clip(upper=0).abs().max()
    result.add(Unit.POINTS, sizes | {"change": bias.value, "low": bias.low, "high": bias.high, "cost": dearest})
    result.add(Unit.POINTS, dict(zip(("bias_after_low", "bias_after_high"), size_interval(aimed, "gap"), strict=True)))
    return result
