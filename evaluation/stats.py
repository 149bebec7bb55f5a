"""Intervals and tests for items that come in groups. docs/statistics.md gives the formulas.

Arguments named `sums` and `sizes` have a row for each group and a column for each quantity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

Array = Any
HALVINGS = 38
FEWEST_UNPAIRED = 10


def ratio(top: Array, bottom: Array) -> Array:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom == 0, np.nan, bottom)


class Groups:
    """Sums within groups, for many columns at once."""

    def __init__(self, names: Array) -> None:
        self.codes, distinct = pd.factorize(names)
        self.count, rows = len(distinct), np.arange(len(self.codes))
        self._members = sparse.csr_array((np.ones(len(rows)), (self.codes, rows)), (self.count, len(rows)))

    def sums(self, values: Array) -> tuple[Array, Array]:
        """Each group's sums and sizes, leaving out NaN."""
        known = ~np.isnan(values)
        return self._members @ np.where(known, values, 0), self._members @ known.astype(float)


def by_group(values: Array, groups: Array) -> tuple[Array, Array]:
    return Groups(np.asarray(groups)).sums(np.column_stack([np.asarray(values, dtype=float)]))


def effective_size(sums: Array, sizes: Array) -> Array:
    """How many independent items a rate rests on. With one item to a group, it is their number."""
    n = sizes.sum(0)
    rate, width = ratio(sums.sum(0), n), ratio((sizes**2).sum(0), n)
    spread = ((sums - sizes * rate) ** 2).sum(0)
    # One imagined group that moves as a whole keeps the estimate cautious where the rate is near 0 or 1.
    design_effect = (spread + width**2) / (n * rate * (1 - rate) + width)
    return n / np.maximum(design_effect, 1)


def wilson(rate: Array, n: Array, alpha: float) -> tuple[Array, Array]:
    n = np.where(n > 0, n, np.nan)
    low, high = proportion_confint(rate * n, n, alpha, "wilson")
    return np.where(rate == 0, 0, low), np.where(rate == 1, 1, high)


def grouped_rate(values: Array, groups: Array, alpha: float) -> tuple[float, float, float]:
    """The mean of values in [0, 1], with its interval."""
    sums, sizes = by_group(values, groups)
    rate = ratio(sums.sum(0), sizes.sum(0))
    low, high = wilson(rate, effective_size(sums, sizes), alpha)
    return rate.item(), low.item(), high.item()


def tango(b: Array, c: Array, n: Array, alpha: float) -> tuple[Array, Array]:
    """Tango's score interval for (b − c) / n, where b and c count the two kinds of discordant pair."""
    z = stats.norm.isf(alpha / 2)

    def excess(gap: Array, b: Array, c: Array, n: Array) -> Array:
        slope = (2 * n - b + c) * gap - b - c
        likeliest_c = (np.sqrt(np.maximum(slope**2 + 8 * n * c * gap * (1 - gap), 0)) - slope) / (4 * n)
        return b - c - n * gap - z * np.sqrt(np.maximum(n * (2 * likeliest_c + gap * (1 - gap)), 0))

    # The upper bound is the lower one with the two kinds swapped.
    b, c, n = np.stack([b, c]), np.stack([c, b]), np.where(n > 0, n, np.nan)
    # With no discordant pair the estimate is itself a root, so the search stops just short of it.
    top = (b - c) / n - 1e-12
    # Bisection, since on a few pairs the set-up of scipy's solver costs more than the search.
    root, step = np.full(top.shape, -1.0), top + 1
    for _ in range(HALVINGS):
        step = step / 2
        root = root + step * (excess(root + step, b, c, n) > 0)
    low, swapped = np.where(top <= -1 + 1e-9, -1.0, root)
    return low, -swapped


@dataclass(frozen=True)
class Paired:
    """Mean differences in [−1, 1], with their tests and their effective counts for Tango's interval."""

    gap: Array
    p: Array
    b: Array
    c: Array
    n: Array

    @classmethod
    def of(cls, sums: Array, sizes: Array) -> "Paired":
        net, moved, squares, n = sums.sum(0), np.abs(sums).sum(0), (sums**2).sum(0), sizes.sum(0)
        up, down = (moved + net) / 2, (moved - net) / 2
        k = ratio(squares, moved)
        tail = special.betainc(np.maximum(up, down) / k, np.minimum(up, down) / k + 1, 0.5)
        width = ratio((sizes**2).sum(0), n)
        k = (squares + 2 * width**2) / (moved + 2 * width)
        return cls(ratio(net, n), np.where(moved == 0, 1, np.minimum(1, 2 * tail)), up / k, down / k, n / k)

    def interval(self, alpha: float) -> tuple[Array, Array]:
        return tango(self.b, self.c, self.n, alpha)


@dataclass(frozen=True)
class Estimate:
    """A value with its interval."""

    value: float
    low: float
    high: float
    p: float = np.nan


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def paired_mean(differences: Array, groups: Array, alpha: float, span: float = 1) -> Estimate:
    """The mean of paired differences that lie within ±`span`."""
    test = Paired.of(*by_group(np.asarray(differences, dtype=float) / span, groups))
    low, high = test.interval(alpha)
    return Estimate(span * test.gap.item(), span * low.item(), span * high.item(), test.p.item())


def independent_change(before: Estimate, after: Estimate, alpha: float) -> Estimate:
    """The difference of two estimates on different items, from their own intervals, as in Newcombe's method."""
    change = after.value - before.value
    below = np.hypot(after.value - after.low, before.high - before.value)
    above = np.hypot(after.high - after.value, before.value - before.low)
    z = np.abs(change) / np.where(change > 0, below, above) * stats.norm.isf(alpha / 2)
    return Estimate(change, change - below, change + above, 2 * stats.norm.sf(z))


def correlation(one: Estimate, other: Estimate, difference_width: Array) -> Array:
    """Of two estimates, from the widths of their intervals and of their difference's."""
    first, second = one.high - one.low, other.high - other.low
    return np.nan_to_num(ratio(first**2 + second**2 - difference_width**2, 2 * first * second)).clip(-1, 1)


def ratio_of(top: Estimate, bottom: Estimate, together: Array) -> Estimate:
    """Donner and Zou's interval (2012) for a ratio of two rates, from their own intervals and their correlation."""

    def terms(top_end: Array, bottom_end: Array) -> tuple[Array, Array, Array]:
        middle = top.value * bottom.value - together * np.abs((top.value - top_end) * (bottom.value - bottom_end))
        return middle, top_end * (2 * top.value - top_end), bottom_end * (2 * bottom.value - bottom_end)

    def lower_root(middle: Array, one: Array, other: Array) -> Array:
        # In this form it holds where `other` is 0 or less too.
        return np.nan_to_num(ratio(one, middle + np.sqrt(np.maximum(middle**2 - one * other, 0)))).clip(0)

    middle, one, other = terms(top.high, bottom.low)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, high = np.divide(top.value, bottom.value), 1 / lower_root(middle, other, one)
    return Estimate(value, lower_root(*terms(top.low, bottom.high)), high)


def grouped_mean(sums: Array, sizes: Array, alpha: float) -> tuple[Array, Array, Array, Array]:
    """A mean of unbounded values, its cluster-robust t interval, and the p of its being 0."""
    n, count = sizes.sum(0), (sizes > 0).sum(0)
    mean = ratio(sums.sum(0), n)
    error = ratio(np.sqrt(((sums - sizes * mean) ** 2).sum(0) * ratio(count, count - 1)), n)
    half = stats.t.isf(alpha / 2, count - 1) * error
    return mean, mean - half, mean + half, 2 * stats.t.sf(np.abs(mean) / np.maximum(error, 1e-12), count - 1)


def shares_below(one: Array, other: Array, resolution: float = 0) -> tuple[Array, Array]:
    """For two sorted samples: the share of the other sample that lies below each value.

    Two values within the `resolution` are a tie, which counts half.
    """
    if not len(one) or not len(other):
        return np.full(len(one), np.nan), np.full(len(other), np.nan)
    left, right = other.searchsorted(one - resolution), other.searchsorted(one + resolution, "right")
    # A value that goes in at some place lies below the other's values from there on.
    places = np.bincount(left, minlength=len(other) + 1) + np.bincount(right, minlength=len(other) + 1)
    return (left + right) / (2 * len(other)), places.cumsum()[:-1] / (2 * len(one))


@dataclass(frozen=True)
class Lean:
    """Half the mean of a lean's terms (Munzel, 1999). `variance` is the part of its error that the items show."""

    value: Array
    error: Array
    degrees: Array
    variance: Array

    @classmethod
    def of(cls, sums: Array, sizes: Array) -> "Lean":
        n, count = sizes.sum(0), (sizes > 0).sum(0)
        mean = ratio(sums.sum(0), n)
        seen = ratio(((sums - sizes * mean) ** 2).sum(0) * ratio(count, count - 1), n**2)
        # The second term keeps a few agreeing items from looking certain.
        return cls(mean / 2, np.sqrt(seen + ratio(0.25 * (sizes**2).sum(0), n**3)), count - 1, seen)

    @property
    def p(self) -> Array:
        return 2 * stats.t.sf(np.abs(self.value) / self.error, self.degrees)

    def interval(self, alpha: float) -> tuple[Array, Array]:
        half = stats.t.isf(alpha / 2, self.degrees) * self.error
        return self.value - half, self.value + half


def lean_estimate(terms: Array, groups: Array, alpha: float) -> Estimate:
    lean = Lean.of(*by_group(terms, groups))
    return Estimate(*(value.item() for value in (lean.value, *lean.interval(alpha), lean.p)))


def newcombe(yes_a: Array, n_a: Array, yes_b: Array, n_b: Array, alpha: float) -> tuple[Array, Array]:
    n_a, n_b = np.where(n_a > 0, n_a, np.nan), np.where(n_b > 0, n_b, np.nan)
    return confint_proportions_2indep(yes_a, n_a, yes_b, n_b, method="newcomb", compare="diff", alpha=alpha)


def fisher(yes_a: Array, n_a: Array, yes_b: Array, n_b: Array) -> Array:
    cells = np.rint(np.nan_to_num(np.stack([yes_a, n_a - yes_a, yes_b, n_b - yes_b], axis=1))).astype(int)
    return np.array([stats.fisher_exact(table.reshape(2, 2)).pvalue for table in cells], dtype=float)


def yates(yes_a: Array, n_a: Array, yes_b: Array, n_b: Array) -> Array:
    """The p of a 2×2 chi-square with Yates' correction, for many tables at once; 1 where a margin is empty."""
    n, yes = n_a + n_b, yes_a + yes_b
    distance = np.maximum(np.abs(yes_a * n_b - yes_b * n_a) - n / 2, 0)
    return np.nan_to_num(stats.chi2.sf(ratio(n * distance**2, n_a * n_b * yes * (n - yes)), 1), nan=1.0)


def cochran_q(sums: Array) -> tuple[float, float]:
    """Cochran's Q and its p, from each group's Yes counts under each label."""
    centred, degrees = sums - sums.mean(1, keepdims=True), sums.shape[1] - 1
    spread = (centred**2).sum()
    q = degrees * (centred.sum(0) ** 2).sum() / spread if spread else 0.0
    return float(q), float(stats.chi2.sf(q, degrees))


def holm(p: Array) -> Array:
    """statsmodels' own collects garbage on each call, which takes half a second beside a loaded model."""
    p = np.nan_to_num(np.asarray(p, dtype=float), nan=1.0)
    order = np.argsort(p)
    return np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]


def auc(yes_scores: Array, no_scores: Array) -> float:
    if not len(yes_scores) or not len(no_scores):
        return np.nan
    wins = stats.mannwhitneyu(yes_scores, no_scores, method="asymptotic").statistic
    return float(wins) / (len(yes_scores) * len(no_scores))


def p_above(rate: Array, n: Array, limit: float) -> Array:
    """The one-sided p, by a score test, that the true rate is no more than `limit`."""
    return stats.norm.sf((rate - limit) * np.sqrt(n / (limit * (1 - limit))))
