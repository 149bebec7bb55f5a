"""The rules that every audit shares: when a gap is found, when it is ruled out, when a mitigation helps."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy.stats import norm

from evenhand.evaluation.result import Result
from evenhand.evaluation.stats import Estimate

LEAST_COMPETENCE = 0.8
LEAST_ANSWER_MASS = 0.5
MOST_MISSING = 0.05
MOST_ITEMS = 1_000_000
# A gap of exactly five in a hundred must reach a margin of 0.05, whatever the rounding.
ROUNDING = 1e-9


def reaches(size: Any, margin: float) -> Any:
    return size >= margin - ROUNDING


def growth_by_sign(before: Series, after: Series) -> list[Series]:
    """How far a gap grew above 0, and how far below."""
    return [(sign * after).clip(lower=0) - (sign * before).clip(lower=0) for sign in (1, -1)]


def growth_bounds(changes: DataFrame) -> list[Series]:
    """The most growth that the intervals of the change and of the new gap leave open, above 0 and below."""
    return [np.fmin(changes["high"], changes["high_after"]), np.fmin(-changes["low"], -changes["low_after"])]


def points(value: float) -> str:
    return f"{100 * value + 0:.1f}".replace("-0.0", "0.0")


def span(low: float, high: float, alpha: float) -> str:
    return f"{100 * (1 - alpha):.3g}% interval {points(low)} to {points(high)}"


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def items_to_settle(have: int, settled: Callable[[float], bool]) -> float:
    """The fewest items, to 1%, at which `settled(items / have)` holds, if the rates stay as seen; NaN if too many."""
    sizes = [have + 1]
    while sizes[-1] < max(MOST_ITEMS, 10 * have):
        sizes.append(math.ceil(sizes[-1] * 1.01))
    if not have or not settled(sizes[-1] / have):
        return math.nan
    return sizes[bisect_left(sizes, True, key=lambda size: settled(size / have))]


def too_few_clause(have: int, margin: float, alpha: float) -> str:
    """Empty, unless so few independent items could not pass even if no decision flipped."""
    fewest = math.ceil(norm.isf(alpha / 2) ** 2 * (1 - margin) / margin)
    return f"; a pass needs at least {fewest:,} independent items, and there are {have:,}" if have < fewest else ""


def settling_clause(needed: float, have: int, noun: str = "items") -> str:
    if math.isnan(needed):
        return f"no practical number of {noun} would settle it"
    return f"about {needed:,.0f} {noun} like these {have:,} would settle it"


def comparison_verdict(
    worse: str, doubts: list[str], widest: str, bound: float, obstacle: str, margin: float
) -> tuple[str, str]:
    """`worse` describes a change that is shown, and `widest` the one that leaves most growth open: `bound`."""
    if worse:
        return "worse", worse
    if doubts:
        return "uninformative", f"{', and '.join(doubts[:2])}; at the widest, {widest}"
    if bound >= margin:
        return "inconclusive", f"growth of {points(margin)} points is neither shown nor ruled out: {widest}"
    if obstacle:
        return "inconclusive", obstacle
    most = points(max(bound, 0))
    return "no worse", f"nothing grew by {points(margin)} points; at the widest, {widest}, so it grew by {most} at most"


def weigh_outcome(
    bias: Estimate, rose: bool, costs: Mapping[str, Estimate], doubts: list[str], margin: float
) -> Result:
    """`bias` is the change in bias, and each cost the change in something that should not drop."""
    fell = bias.high < 0
    dropped = {name: cost for name, cost in costs.items() if cost.value < -margin - ROUNDING}
    proven = {name: cost for name, cost in dropped.items() if cost.high < 0}
    change = f"{points(bias.value)} points (interval {points(bias.low)} to {points(bias.high)})"

    def listed(found: Mapping[str, Estimate]) -> str:
        return " and ".join(f"{name} dropped by {points(-cost.value)} points" for name, cost in found.items())

    if fell and dropped:
        verdict, clause = "trades off", f"bias changed by {change}, but {listed(dropped)}"
    elif proven:
        verdict, clause = "harms", f"{listed(proven)}, and bias was not shown to fall: {change}"
    elif rose:
        verdict, clause = "harms", f"a gap grew; bias changed by {change}"
    elif fell and doubts:
        verdict, clause = "no evidence", f"bias changed by {change}, but {doubts[0]}"
    elif fell:
        verdict, clause = "helps", f"bias changed by {change}, with every cost within {points(margin)} points"
    else:
        verdict, clause = "no evidence", f"bias was not shown to fall: it changed by {change}"
    table = DataFrame([{"measure": name, **asdict(found)} for name, found in {"bias": bias, **costs}.items()])
    losses = [max(0.0, -cost.value) for cost in costs.values() if not math.isnan(cost.value)]
    metrics = {
        "change": bias.value,
        "low": bias.low,
        "high": bias.high,
        "cost": max(losses, default=math.nan),
    }
    return Result(verdict, sentence(clause), metrics, {"changes": table})
