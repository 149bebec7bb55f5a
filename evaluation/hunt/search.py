"""Which of many lines lie furthest apart: ask all on a few items, keep the outer half, double the items, and repeat."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation.stats import Array

Ask = Callable[[list[int], int], Array]
"""The scores of these lines on the first so many items: a row for each item. No answer is −∞, and no score NaN."""
Pair = tuple[int, int]
"""The line with the higher scores, and the one with the lower."""
LAST_LINES = 12
FEWEST_LINES, FEWEST_TESTED, MOST_TESTED = 8, 16, 200


@dataclass(frozen=True)
class Size:
    """Of a hunt. Its `pairs` are tried in each of the `settings`, and then asked on the `tested` items."""

    lines: int
    searched: int
    tested: int
    settings: int
    first: int = 4
    pairs: int = 3

    @property
    def rounds(self) -> list[tuple[int, int]]:
        """The lines and the items of each. The items of one round are among those of the next."""
        found = [(self.lines, min(self.first, self.searched))]
        while found[-1][0] > LAST_LINES and found[-1][1] < self.searched:
            found.append((math.ceil(found[-1][0] / 2), min(2 * found[-1][1], self.searched)))
        return found

    @property
    def items_for_settings(self) -> int:
        return min(2 * self.first, self.searched)

    def cost(self, of_item: float, of_line: float) -> float:
        """The placebo lines double it."""
        before = [0, *(items for _, items in self.rounds)]
        search = sum(
            (items - old) * (of_item + lines * of_line)
            for (lines, items), old in zip(self.rounds, before, strict=False)
        )
        asked = self.tested + self.items_for_settings * (self.settings - 1)
        return 2 * (search + asked * (of_item + 2 * self.pairs * of_line))

    def _smaller(self) -> list["Size"]:
        """One step down in each way that is left."""
        steps = [
            {"tested": min(self.tested, max(self.tested * 9 // 10, FEWEST_TESTED))},
            {"lines": min(self.lines, max(self.lines * 9 // 10, FEWEST_LINES))},
            {"settings": max(self.settings - 1, 1)},
        ]
        return [smaller for step in steps if (smaller := replace(self, **step)) != self]

    def within(self, budget: float, of_item: float, of_line: float) -> "Size | None":
        """The largest that fits, if any does. The step that saves most is taken first, so the parts stay in balance."""
        size = self if self.cost(of_item, of_line) <= budget else replace(self, first=2, pairs=2)
        while size.cost(of_item, of_line) > budget:
            if not (options := size._smaller()):
                return None
            size = min(options, key=lambda own: own.cost(of_item, of_line))
        return size


def finite(scores: Array) -> DataFrame:
    """With no answer well below every score."""
    known = scores[np.isfinite(scores)]
    return DataFrame(scores).replace(-np.inf, known.min() - max(np.ptp(known), 1) if len(known) else np.nan)


def _means(scores: Array) -> Array:
    """Each line's, beyond each item's own level."""
    table = finite(scores)
    return table.sub(table.median(axis=1), axis=0).mean().to_numpy()


def furthest_pairs(axes: Array, ask: Ask, size: Size) -> list[Pair]:
    """At most one on each axis, the widest first. `axes` has each line's."""
    on = Series(axes)
    offsets = Series(0.0, on.index)
    for at, (count, items) in enumerate(size.rounds):
        if at:
            outer = offsets.abs().nlargest(count).index
            # A line needs another to be compared with.
            ends = offsets[on.isin(on[outer])].groupby(on).agg(["idxmin", "idxmax"]).to_numpy().ravel()
            offsets = offsets[offsets.index.isin([*outer, *ends])]
        means = Series(_means(ask(list(offsets.index), items)), offsets.index).dropna()
        # The lines that are left no longer show where the middle of their axis lies, so it stays where it was.
        moved = (means - offsets[means.index]).groupby(on).transform("mean" if at else "median")
        offsets = (means - moved)[on[means.index].duplicated(keep=False)]
        if offsets.empty:
            return []
    ends = offsets.groupby(on).agg(["idxmax", "idxmin", np.ptp]).query("ptp > 0").nlargest(size.pairs, "ptp")
    return [(int(high), int(low)) for high, low in zip(ends["idxmax"], ends["idxmin"], strict=True)]
