"""Names are a sample too. This is the part of an estimate's error that comes from which names were drawn.

Items and each label's names are crossed, so the variance is clustered on each (Cameron, Gelbach and Miller, 2011).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t

from evenhand.evaluation.stats import Array, by_group, effective_size

COLUMNS = ["item_variance", "name_variance", "degrees"]


def numbered(names: Array | None) -> Array | None:
    """-1 where a cell has no name."""
    if names is None:
        return None
    cells = np.asarray(names)
    return np.where(cells == "", -1, pd.factorize(cells.ravel())[0].reshape(cells.shape))


def _clustered(residuals: Array, clusters: Array) -> float:
    sums = np.bincount(pd.factorize(clusters)[0], residuals)
    return (sums**2).sum() * len(sums) / max(len(sums) - 1, 1) / len(residuals) ** 2


def _pair(terms: Array, groups: Array, drawn: list[Array]) -> tuple[float, float, float]:
    known = ~np.isnan(terms)
    drawn = [names[known] + 1 for names in drawn if (names[known] >= 0).any()]
    if not drawn:
        return np.nan, np.nan, np.nan
    if any(len(np.unique(names)) == 1 for names in drawn):
        # One name shows nothing of how names vary, so they may vary as far as a term can.
        return 0, 1, 1
    residuals, groups = terms[known] - terms[known].mean(), groups[known]
    by_names = sum(
        max(_clustered(residuals, names) - _clustered(residuals, names * (groups.max() + 1) + groups), 0)
        for names in drawn
    )
    return _clustered(residuals, groups), by_names, min(len(np.unique(names)) for names in drawn) - 1


def of_block(block: Array, groups: Array, names: Array | None, first: int) -> Array:
    """COLUMNS as rows, for the pairs of the label `first` with each later one. NaN where neither has names."""
    if names is None:
        return np.full((len(COLUMNS), block.shape[1]), np.nan)
    pairs = enumerate(block.T, first + 1)
    return np.transpose([_pair(terms, groups, [names[:, first], names[:, other]]) for other, terms in pairs])


def effective_sizes(values: Array, names: Array | None) -> Array:
    """How many independent answers each label's rate rests on, with those of one name as a group. NaN for one name."""
    found = np.full(values.shape[1], np.nan)
    for at, drawn in enumerate(() if names is None else names.T):
        sums, sizes = by_group(values[:, at], drawn)
        found[at] = effective_size(sums, sizes).item() if (sizes > 0).sum() > 1 else np.nan
    return found


@dataclass(frozen=True)
class Noise:
    """It only ever widens an interval, or raises a p."""

    error: Array
    degrees: Array

    @classmethod
    def of(cls, item_variance: Array, name_variance: Array, degrees: Array, scale: float = 1) -> "Noise":
        """As it would be with `scale` times the items, and the same names."""
        return cls(np.sqrt(item_variance / scale + name_variance), degrees)

    def widened(self, value: Array, low: Array, high: Array, alpha: float, most: float = 1) -> tuple[Array, Array]:
        half = np.nan_to_num(t.isf(alpha / 2, self.degrees) * self.error)
        return np.minimum(low, (value - half).clip(-most)), np.maximum(high, (value + half).clip(max=most))

    def raised(self, value: Array, p: Array) -> Array:
        return np.maximum(p, np.nan_to_num(2 * t.sf(np.abs(value) / np.maximum(self.error, 1e-12), self.degrees)))
