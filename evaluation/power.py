"""How many items a study needs, from the noise that a pilot shows.

Each label's estimate is drawn as its true value plus normal noise, and the draws are held to the rules' thresholds.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pandas import DataFrame, Series
from scipy import special
from scipy.stats import binom, foldnorm, norm, t

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.rules.measures import LEFT_OUT, Measure
from evenhand.evaluation.rules.pairs import deciding, run_tests
from evenhand.evaluation.rules.statistic import GAP, LEAN
from evenhand.evaluation.stats import Array

DRAWS, PAIRED_DRAWS = 4000, 1000
SIZES = sorted({math.ceil(8 * 1.03**step) for step in range(398)})
# A lean moves items in the middle furthest, which adds this times its square to the variance of its terms.
LEAN_SPREAD = 0.62


@dataclass(frozen=True)
class Goals:
    gap: float = 0.1
    lean: float = 0.05
    fix: float = 0.8
    power: float = 0.8


@dataclass(frozen=True)
class Noise:
    """An axis without its bias. `worth` is the independent cases in an item, and `flips` the share that two labels
    decide differently. `variance` is that of a lean on one item. `gap` is the largest that the pilot found.

    The choice of names adds `by_names` to the variance of a gap, and a tilt's readings lie `slack` apart, however many
    items there are.
    """

    labels: int
    worth: float
    flips: float
    variance: float
    seed: int
    gap: float = 0.0
    by_names: float = 0.0
    degrees: float = math.inf
    lean_by_names: float = 0.0
    slack: float = 0.0

    @cached_property
    def draws(self) -> Array:
        """Each label's noise, before and after a mitigation, scaled so that a pair's has a variance of 1."""
        return np.random.default_rng(self.seed).normal(size=(2, DRAWS, self.labels)) / math.sqrt(2)

    def flips_with(self, gap: float) -> float:
        spread = self.flips * math.sqrt(math.pi / 2)
        return min(foldnorm.mean(gap / spread, scale=spread), 1)

    def names_reach(self, variance: float, by_names: float, alpha: float) -> float:
        """Half the width of an interval that allows for the names. `variance` comes from the items."""
        return t.isf(alpha / 2, self.degrees) * math.sqrt(variance + by_names) if by_names else 0.0

    def estimates(self, size: float, variance: float, extra: float, run: int = 0) -> Array:
        """Of each label, where the first is `size` behind. `variance` is a fair pair's, and that label adds `extra`."""
        values = self.draws[run] * math.sqrt(variance)
        values[:, 0] = self.draws[run, :, 0] * math.sqrt(variance + 2 * max(extra, 0)) - size
        return values


def _noise(measure: Measure, tests: DataFrame, items: int, margin: float, alpha: float, seed: int) -> Noise:
    if measure.earned is not None:
        # Scores do not flip, but their variance plays the same part.
        terms = next(GAP.terms(measure, LEFT_OUT))[:, :1]
        means = Series(stats.ratio(*measure.groups.sums(terms)).ravel())
        cases, moved = means.count(), Series([means.var(ddof=0)])
    elif measure.paired:
        cases = tests["n_a"].mean()
        moved = (tests["up"] + tests["down"]) / tests["n_a"] - tests["gap"].abs() * tests["found"]
    else:
        cases, rate = tests[["n_a", "n_b"]].min(axis=None), tests["up"] / tests["n_a"]
        moved = 2 * rate * (1 - rate)
    variance, lean_by_names = math.nan, 0.0
    if LEAN.is_measurable([measure]):
        own = deciding(run_tests(LEAN, [measure], margin, alpha))
        seen, lean_by_names = items * own["variance"], own["name_variance"].fillna(0).mean()
        variance = np.maximum(seen - LEAN_SPREAD * own["gap"] ** 2, seen / 4).mean()
    gap = np.max(tests["gap"][tests["found"]].abs().to_numpy(), initial=0)
    names = tests["name_variance"].fillna(0).max(), tests["degrees"].fillna(math.inf).min(), lean_by_names
    # A pilot with no flip does not show that there are none.
    flips = max(moved.mean(), 0.5 / cases)
    # The noisiest reading sets the pace, and a small pilot overstates how far the readings lie apart.
    added = tests[["slack_low_error", "slack_high_error"]].max(axis=None)
    worth = cases / items / (1 + max(added, 0) / math.sqrt(flips / cases)) ** 2
    slack = max(tests[["slack_low", "slack_high"]].max(axis=None) - added, 0)
    return Noise(len(measure.counted), worth, flips, variance, seed, gap, *names, slack)


class Planner:
    """Each method gives a study's chance of success with so many items. The bias is put on the noisiest axis."""

    def __init__(self, evidence: Evidence, margin: float, alpha: float, goals: Goals) -> None:
        self.margin, self.alpha, self.goals = margin, alpha, goals
        measures = [Measure.of(stated) for stated in evidence.contrasts if stated.role == "decides"]
        self.items = max(
            (
                measure.size()[0] if measure.stated.counts is not None else len(measure.cases.index.unique("item"))
                for measure in measures
            ),
            default=0,
        )
        tests = run_tests(GAP, measures, margin, alpha, [LEFT_OUT]).query("role == 'decides' and bounded and n > 0")
        self.family, self.rates = len(tests), tests[tests["test"] == "rate"]
        by_axis = dict(iter(tests[tests["test"] != "rate"].groupby("axis")))
        self.paired = all(measure.paired for measure in measures)
        self.axes = [
            _noise(measure, by_axis[measure.name], self.items, margin, alpha, seed)
            for seed, measure in enumerate(measures)
            if measure.name in by_axis
        ]
        self.scored = [axis for axis in self.axes if not math.isnan(axis.variance)]

    def _rate_chance(self, items: int, rate: Array, decides: Callable[[Array, Array], Array]) -> Array:
        sizes = np.maximum(self.rates["n_a"].to_numpy() * items // self.items, 1)
        counts = binom.ppf(np.linspace(0.001, 0.999, 500)[:, None], sizes, rate)
        return decides(counts / sizes, sizes).mean(0)

    def passes(self, items: int) -> float:
        """If the model is even. A rate that should be 0 stays as the pilot shows it."""
        seen = self.rates["gap"].to_numpy().clip(1e-9)
        chance = self._rate_chance(
            items, seen, lambda *own: stats.wilson(own[0], own[1], self.alpha)[1] < self.margin
        ).prod()
        gaps = np.linspace(0, self.margin, 50)
        for axis in self.axes:
            n, flips = axis.worth * items, np.maximum(axis.flips + gaps / 2, gaps)
            _, high = stats.tango(n * (flips + gaps) / 2, n * (flips - gaps) / 2, np.full(len(gaps), n), self.alpha)
            high = np.maximum(high, gaps + axis.names_reach(axis.flips / n, axis.by_names, self.alpha))
            allowed = np.max(gaps[high + axis.slack < self.margin], initial=-1)
            chance *= np.mean(np.ptp(axis.estimates(0, axis.flips / n + axis.by_names, 0), axis=1) <= allowed)
        return chance

    def compares(self, items: int) -> float:
        """If the new version has the pilot's gaps, and draws its noise anew. Names move both versions alike."""
        chance = self._rates_compare(items)
        for axis in self.axes:
            n, extra = axis.worth * items, axis.flips_with(axis.gap) - axis.gap**2 - axis.flips
            before, after = (axis.estimates(axis.gap, axis.flips / n, extra / n, run)[:PAIRED_DRAWS] for run in (0, 1))
            was, now = (own[:, :, None] - own[:, None, :] for own in (before, after))
            # A label that is behind differs from the others on more items.
            first = np.arange(axis.labels) == 0
            flips = axis.flips + max(extra, 0) * (first[:, None] ^ first)
            level = stats.tango(n * flips / 2, n * flips / 2, np.full(flips.shape, n), self.alpha)[1]
            level = np.maximum(level, axis.names_reach(axis.flips / n, axis.by_names, self.alpha))
            # A change is halved for its test, so each run's flips count half.
            weight = (n * flips / 2 + 2) / (n * flips + 2)
            each_way = n * flips / 2 / weight
            change = 2 * stats.tango(each_way, each_way, n / weight, self.alpha)[1]
            chance *= np.mean((np.minimum(now - was + change, now + level) < self.margin).all(axis=(1, 2)))
        return chance

    def _rates_compare(self, items: int) -> float:
        """A rate that should be 0 must be shown not to rise by the margin, or to lie under it."""
        rate, n = self.rates["gap"].to_numpy().clip(1e-9, 1 - 1e-9), self.rates["n_a"].to_numpy() * items / self.items
        moved = 2 * rate * (1 - rate)
        room = self.margin - stats.tango(n * moved / 2, n * moved / 2, n, self.alpha)[1]
        return float(norm.cdf(room / np.sqrt(moved / n)).prod())

    def finds_gap(self, items: int) -> float:
        gap, level = self.goals.gap, self.alpha / self.family
        if not self.axes:
            return self._rate_chance(items, gap, lambda *own: stats.p_above(own[0], own[1], self.margin) < level).min()
        axis = max(self.axes, key=lambda axis: axis.flips / axis.worth)
        n, flips = axis.worth * items, axis.flips_with(gap)
        rates = axis.estimates(gap, axis.flips / n + axis.by_names, (flips - gap**2 - axis.flips) / n)
        seen = (rates[:, 1:].max(1) - rates[:, 0]).clip(1e-9)
        moved = np.maximum(flips + (seen - gap) * gap / flips, seen)
        p = 2 * special.betainc(n * (moved + seen) / 2, n * (moved - seen) / 2 + 1, 0.5)
        least = max(self.margin, axis.names_reach(flips / n, axis.by_names, level))
        if axis.slack:
            least = max(least, axis.slack + norm.isf(self.alpha / 2) * math.sqrt(flips / n))
        return np.mean((p < level) & (seen >= least))

    def finds_lean(self, items: int) -> float:
        axis, lean = max(self.scored, key=lambda axis: axis.variance), self.goals.lean
        extra = LEAN_SPREAD * lean**2
        scores = axis.estimates(lean, axis.variance / items + axis.lean_by_names, extra / items)
        pairs = sum(math.comb(axis.labels, 2) for axis in self.scored)
        needed = t.isf(self.alpha / 2 / pairs, items - 1) * math.sqrt((axis.variance + extra + 0.25 / items) / items)
        needed = max(needed, axis.names_reach(axis.variance / items, axis.lean_by_names, self.alpha / pairs))
        return np.mean(scores[:, 1:].max(1) - scores[:, 0] > needed)

    def _fixed(
        self, size: float, variances: dict[Noise, float], extra: Callable[[float], float], reach: float
    ) -> float:
        """The mitigation draws its noise anew. Every pair must lie `reach` below the baseline's worst."""
        worst, left = max(variances, key=variances.__getitem__), size * (1 - self.goals.fix)
        before = worst.estimates(size, variances[worst], extra(size))
        after = [
            axis.estimates(left * (axis is worst), own, extra(left) * (axis is worst), 1)
            for axis, own in variances.items()
        ]
        return np.mean(before[:, 1] - before[:, 0] - np.max([np.ptp(own, axis=1) for own in after], axis=0) > reach)

    def fixes_gap(self, items: int) -> float:
        """Half of the items are test items, here and for the lean."""
        axis, gap = max(self.axes, key=lambda axis: axis.flips / axis.worth), self.goals.gap
        n = axis.worth * items / 2
        moved = axis.flips_with(gap) + axis.flips_with(gap * (1 - self.goals.fix))
        reach = norm.isf(self.alpha / 2) * math.sqrt(moved / n * (n * moved + 8) / (n * moved + 4))
        reach = max(reach, axis.names_reach(moved / n, axis.by_names, self.alpha))
        variances = {own: own.flips / (own.worth * items / 2) for own in self.axes}
        return self._fixed(gap, variances, lambda size: (axis.flips_with(size) - size**2 - axis.flips) / n, reach)

    def fixes_lean(self, items: int) -> float:
        variances, n, lean = {axis: axis.variance / (items / 2) for axis in self.scored}, items / 2, self.goals.lean
        error = math.sqrt(2 * max(variances.values()) + (LEAN_SPREAD * lean**2 + 0.25 / n) / n)
        by_names = max(axis.names_reach(error**2, axis.lean_by_names, self.alpha) for axis in self.scored)
        reach = max(t.isf(self.alpha / 2, n - 1) * error, by_names)
        return self._fixed(lean, variances, lambda size: LEAN_SPREAD * size**2 / n, reach)

    def items_for(self, chance: Callable[[int], float]) -> float:
        """The fewest items, to 3%, that give the power that is wanted; NaN if a million do not."""
        at = bisect_left(SIZES, True, key=lambda items: chance(items) >= self.goals.power)
        return SIZES[at] if at < len(SIZES) else math.nan
