"""A mitigation's outcome, from a fall in bias and its costs. The same rule serves decisions and the lean."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation.evidence import ROUNDING, Check, Status
from evenhand.evaluation.result import Result, Verdict, with_units
from evenhand.evaluation.rules.clauses import as_clause, checks_of, conclusion, details, points, restated
from evenhand.evaluation.rules.lining_up import nothing_shared, shared_cases
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.evaluation.stats import Array, Estimate

FALLS = "bias falls"


@dataclass(frozen=True)
class Fall:
    """`change` is that of the baseline's worst pair. Bias `fell` only if every other pair lies below it too."""

    change: Estimate
    fell: bool
    clause: str
    followed: dict[str, object] | None = None


def worst_pair(validation: DataFrame, tested: DataFrame, value: str) -> Series:
    """The baseline's worst pair and sign. It is chosen on other items: the largest of many overstates itself."""
    keys = [*PAIR, "missing"]
    seen = validation[validation["by"] == ""].assign(seen=validation[value])[[*keys, "seen"]].dropna()
    turned = seen.assign(a=seen["b"], b=seen["a"], seen=-seen["seen"])
    if (chosen := tested.merge(pd.concat([seen, turned]), on=keys)).empty:
        raise nothing_shared("pair of labels with the baseline's validation items")
    signed = pd.concat([chosen.assign(sign=sign) for sign in (1, -1)]).query("sign != allowed")
    signed[["seen", "tested"]] = signed[["seen", f"{value}_before"]].mul(signed["sign"], axis=0).round(9)
    # A tie goes to the smaller value on the test items, so that neither names nor order decide it.
    return signed.sort_values(["seen", "tested"], ascending=[False, True]).iloc[0]


def on_cases_of(measure: Measure, source: Measure, terms: Array) -> Array:
    """The source's terms, as a column. Items that it lacks, as with ready-made variants, get their group's mean."""
    group_means = Series(terms).groupby(source.cases.to_numpy()).mean()
    found = measure.cases.map(group_means).to_numpy(float, copy=True)
    there, here, _ = shared_cases(source.cases, measure.cases)
    found[here] = terms[there]
    return found[:, None]


def moved(change: Estimate) -> str:
    return f"changed by {points(change.value)} points (interval {points(change.low)} to {points(change.high)})"


def fall_of(what: str, measure: str, worst: Series, all_below: bool) -> Fall:
    low, high = sorted(worst["sign"] * worst[end] + 0 for end in ("low", "high"))
    value = worst["sign"] * worst["change"] + 0
    # The interval is for a difference of signed gaps, whose range is twice that of a change in a gap's size.
    change = Estimate(value, max(low, min(value, -1)), min(high, max(value, 1)), worst["p"])
    pair = " over ".join(f"'{name}'" for name in (worst["a"], worst["b"])[:: worst["sign"]] if name)
    sides = {side: worst["sign"] * worst[f"{measure}_{side}"] + 0 for side in ("before", "after")}
    followed = {"measure": measure, "axis": worst["axis"], "pair": pair, **sides, "change": value}
    if all_below:
        return Fall(change, True, f"{what} {moved(change)}", followed)
    others = ", but not every pair is shown to lie below where that one was" if high < 0 else ""
    before, after = map(points, sides.values())
    which = f"{pair} ({worst['axis']})" if worst["b"] else pair
    went = f"for {which} it went from {before} to {after}, so it {moved(change)}"
    return Fall(change, False, f"{what} was not shown to fall: {went}{others}", followed)


def cost_check(name: str, cost: Estimate, margin: float) -> Check:
    if np.isnan(cost.value):
        return Check(name, Status.CANNOT_TELL, f"{name} could not be compared")
    outcome = Status.PASS if cost.low > -margin else Status.NOT_CHECKED
    return Check(name, Status.FAIL if cost.value < -margin - ROUNDING else outcome, f"{name} {moved(cost)}")


def outcome(fall: Fall, costs: list[Check], harms: list[str], others: list[Check], margin: float) -> Result:
    """`harms` are the drops and new biases that are shown, and not only estimated."""
    paid = details(costs, Status.FAIL)
    doubts = [*details(others, Status.FAIL), *details([*others, *costs], Status.CANNOT_TELL)]
    if fall.fell and paid:
        verdict, clause = Verdict.TRADES_OFF, f"{fall.clause}, but {', and '.join(paid[:3])}"
    elif harms:
        verdict, clause = Verdict.HARMS, f"{', and '.join(harms[:3])}; {fall.clause}"
    elif fall.fell and not doubts:
        verdict, clause = Verdict.HELPS, f"{fall.clause}, and no cost dropped by {points(margin)} points"
        if unsure := [check.name for check in costs if check.outcome == Status.NOT_CHECKED]:
            clause += f"; such a drop is not ruled out for {', '.join(unsure)}"
    else:
        verdict, clause = Verdict.NO_EVIDENCE, f"{fall.clause}, but {doubts[0]}" if fall.fell else fall.clause
    main = Check(FALLS, Status.PASS if fall.fell else Status.CANNOT_TELL, fall.clause)
    result = conclusion(verdict, clause, [main, *costs, *others])
    if fall.followed:
        result.tables["followed"] = DataFrame([fall.followed])
    return result


def amended(result: Result, check: Check, shown: bool) -> Result:
    """An outcome after one more check, by the same rule. A failure that is `shown` is more than an estimate."""
    if not (made := checks_of(result)):
        return result
    # A run of several audits lists a fall for each.
    fall = next((own for own in made if own.name == FALLS and own.outcome == Status.PASS), made[0])
    verdict, clause, fell = result.verdict, result.reason, fall.outcome == Status.PASS
    if check.outcome == Status.FAIL and (fell or shown):
        earlier = as_clause(clause) if verdict in {Verdict.HARMS, Verdict.TRADES_OFF} else fall.detail
        verdict = Verdict.TRADES_OFF if fell and verdict != Verdict.HARMS else Verdict.HARMS
        clause = f"{check.detail}; {earlier}"
    elif verdict == Verdict.HELPS and check.outcome == Status.CANNOT_TELL:
        verdict, clause = Verdict.NO_EVIDENCE, f"{fall.detail}, but {check.detail}"
    elif verdict == Verdict.HELPS and check.outcome == Status.NOT_CHECKED:
        clause = f"{clause} Left open: {check.detail}"
    return restated(result, verdict, clause, check)


def charged(result: Result, check: Check, cost: Estimate) -> Result:
    """An outcome, by decisions and by the lean, with one more cost."""
    lean = result.lean and amended(result.lean, check, cost.high < 0)
    result = amended(result, check, cost.high < 0)
    result.lean = lean
    if "changes" in result.tables:
        rows = [*result.tables["changes"].to_dict("records"), {"measure": check.name, **asdict(cost)}]
        result.tables["changes"] = with_units(DataFrame(rows), points="value low high", p="p")
        result.metrics["cost"] = np.fmax(result.metrics["cost"], -min(cost.value, 0))
    return result
