"""How many items would settle an open verdict, if the rates stay as seen."""

import math
from bisect import bisect_left
from collections.abc import Callable

from pandas import DataFrame
from scipy.stats import norm

from evenhand.evaluation.rules.changes import Changes
from evenhand.evaluation.rules.measures import LEFT_OUT
from evenhand.evaluation.rules.pairs import intervals, toward
from evenhand.evaluation.rules.statistic import reaches

MOST_ITEMS = 1_000_000


def fewest_groups(margin: float, alpha: float) -> int:
    """Fewer independent items could not pass, even if no decision flipped."""
    return math.ceil(norm.isf(alpha / 2) ** 2 * (1 - margin) / margin)


def too_few_clause(groups: int, margin: float, alpha: float) -> str:
    fewest = fewest_groups(margin, alpha)
    return f"; a pass needs at least {fewest:,} independent items, and there are {groups:,}" if groups < fewest else ""


def items_clause(needed: float, have: int) -> str:
    return "no practical number of items" if math.isnan(needed) else f"about {needed:,.0f} items like these {have:,}"


def _fewest(have: int, settled: Callable[[float], bool]) -> float:
    """To 1%; NaN if too many. `settled` takes a multiple of the items that there are."""
    sizes = [have + 1]
    while sizes[-1] < max(MOST_ITEMS, 10 * have):
        sizes.append(math.ceil(sizes[-1] * 1.01))
    if not have or not settled(sizes[-1] / have):
        return math.nan
    return sizes[bisect_left(sizes, True, key=lambda size: settled(size / have))]


def items_to_judge(deciding: DataFrame, have: int, margin: float, alpha: float) -> float:
    """For a finding or a pass."""
    undecided = deciding[deciding["reach"] >= margin]
    large = undecided[reaches(toward(undecided, undecided["gap"], -undecided["gap"]), margin) | undecided["suspect"]]
    level = alpha / (deciding["missing"] == LEFT_OUT).sum()

    def settled(scale: float) -> bool:
        if len(large):
            low, high = intervals(large, level, scale)
            # An exact test needs some flips, however narrow the interval.
            enough = (large["up"] + large["down"]) * scale > math.log2(2 / level)
            return bool((enough & (toward(large, low, -high) > large["floor"])).any())
        low, high = intervals(undecided, alpha, scale)
        return bool((toward(undecided, high, -low) < margin).all())

    return _fewest(have, settled)


def items_to_compare(undecided: Changes, have: int, margin: float) -> float:
    """For `no worse`."""
    return _fewest(have, lambda scale: bool((undecided.estimate(scale)[1] < margin).all()))
