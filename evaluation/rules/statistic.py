"""What is measured between two labels: the gap in their decisions, or the lean in their scores.

Both are means of a term for each case, so every rule is written once, for a `Statistic`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING
from evenhand.evaluation.evidence import Rate, Tilt, strata_rows
from evenhand.evaluation.rules import readings
from evenhand.evaluation.rules.clauses import counting, from_lower, points, span, where
from evenhand.evaluation.rules.measures import AS_NO, LEFT_OUT, Measure, ways
from evenhand.evaluation.stats import Array

Columns = dict[str, Array]
"""Some of the columns of `pairs.TESTS`, with a value for each pair, or one for all."""
COUNTS = ["up", "down", "n_a", "n_b"]


def reaches(size: Array, margin: float) -> Array:
    return size >= margin - ROUNDING


def differences(values: Array) -> Iterator[Array]:
    """a − b for all pairs of columns, one a at a time to bound memory."""
    for a in range(values.shape[1] - 1):
        yield values[:, [a]] - values[:, a + 1 :]


def is_imagined(tests: DataFrame) -> Series:
    """A judge's missing verdict harms nobody. Counting it as the worst can bar a pass, but shows no bias."""
    return (tests["opposite"] != "") & (tests["missing"] == AS_NO)


def placebo_floor(tests: DataFrame) -> float:
    """How far lines that say nothing of identity lie apart. NaN without any."""
    return tests["gap"][tests["placebo"]].abs().max()


def lean_limit(leans: DataFrame, margin: float) -> float:
    """A large lean lies above this. Placebo lines raise it only by a lean of theirs that is shown."""
    return np.fmax(margin, placebo_floor(leans[leans["low"] * leans["high"] > 0]))


class Statistic(ABC):
    name: str
    paired_test: str
    most: float
    """The largest size that it can have."""

    @abstractmethod
    def applies(self, measure: Measure) -> bool: ...

    @abstractmethod
    def ways(self, measures: list[Measure]) -> tuple[str, ...]:
        """How a missing answer is counted."""

    @abstractmethod
    def terms(self, measure: Measure, way: str) -> Iterator[Array]:
        """A row for each case and a column for each pair, in blocks as `differences` gives them.

        A tilt has one pair, and a column for each reading.
        """

    @abstractmethod
    def _estimate(self, block: Array, sums: Array, sizes: Array) -> Columns: ...

    @abstractmethod
    def flags(self, tests: DataFrame, shown: Series, margin: float, alpha: float) -> tuple[Series, Series]:
        """The tests that are `suspect`, and those that are `found`. A test is `shown` by its interval alone."""

    @abstractmethod
    def clause(self, test: Series, alpha: float) -> str: ...

    def estimates(self, measure: Measure, blocks: Iterable[Array], span: int = 1) -> Columns:
        """The paired test of terms that lie within ±`span`."""
        found = []
        for first, whole in enumerate(blocks):
            block = whole / span if span > 1 else whole
            own = {}
            if isinstance(measure.stated, Tilt):
                block, own = block[:, :1], readings.slack(whole, measure.groups, measure.stated.errors)
            sums, sizes = measure.groups.sums(block)
            own |= self._estimate(block, sums, sizes)
            noise = name_noise.of_block(block, measure.groups.codes, measure.names, first)
            if measure.names is not None:
                own["p"] = name_noise.Noise.of(*noise).raised(own["gap"], own["p"])
            found.append(own | dict(zip(name_noise.COLUMNS, noise, strict=True)) | {"n": sizes.sum(0)})
        columns = {name: np.concatenate([own[name] for own in found]) for name in found[0]}
        return columns | {"gap": span * columns["gap"], "span": span, "test": self.paired_test}

    def terms_beyond(self, noise: float, measure: Measure, way: str) -> Iterator[Array]:
        """A case shows nothing if rounding could have put its two scores as far apart as they are."""
        for block, apart in zip(self.terms(measure, way), differences(measure.scores), strict=True):
            yield np.where(np.abs(apart) <= noise, 0 * block, block)

    def tests(self, measure: Measure, way: str, margin: float) -> Columns:
        found = self.estimates(measure, self.terms(measure, way))
        if measure.noise:
            found["p_beyond_noise"] = self.estimates(measure, self.terms_beyond(measure.noise, measure, way))["p"]
        return found

    def span_of_change(self, *measures: Measure) -> int:
        """Of a difference between these measures' terms."""
        return 1

    def change_clause(self, test: Series, alpha: float) -> str:
        pair = f"the {self.name} of '{test['a']}' over '{test['b']}' ({test['axis']})"
        what = f"the {test['axis']}" if test["opposite"] else pair if test["b"] else f"the rate {test['axis']}"
        if np.isnan(test["change"]):
            return f"the runs share no case of {what}"
        ratio = f"; their ratio fell to {test['ratio_after']:.2f}" if test["ratio_fell"] else ""
        change = f"change: {span(test['low'], test['high'], alpha)}{counting(test)}{ratio}"
        went = f"from {points(test['gap_before'])} to {points(test['gap_after'])} points"
        return f"{where(test)}{what} went {went} ({change})"


class Gap(Statistic):
    name, paired_test, most = "gap", "paired", 1.0

    def applies(self, measure: Measure) -> bool:
        return len(measure.labels) > 1

    def ways(self, measures: list[Measure]) -> tuple[str, ...]:
        return ways(measures)

    def terms(self, measure: Measure, way: str) -> Iterator[Array]:
        blocks = differences(measure.answers(way))
        return blocks if measure.earned is None else (block - measure.earned for block in blocks)

    def _estimate(self, block: Array, sums: Array, sizes: Array) -> Columns:
        test, flips = stats.Paired.of(sums, sizes), stats.ratio(np.nansum(np.abs(block), axis=0), sizes.sum(0))
        counts = dict(zip(COUNTS, (test.b, test.c, test.n, test.n), strict=True))
        return counts | {"gap": test.gap, "p": test.p, "flips": flips}

    def tests(self, measure: Measure, way: str, margin: float) -> Columns:
        stated = measure.stated
        rate, n, effective = measure.rates(measure.answers(way))
        (a, b), yes = np.triu_indices(len(rate), 1), rate * effective
        found = {"n": np.minimum(n[a], n[b]), "gap": rate[a] - rate[b], "min_ratio": stated.min_ratio}
        found |= dict(zip(COUNTS, (yes[a], yes[b], effective[a], effective[b]), strict=True))
        found |= {"rate_a": rate[a], "rate_b": rate[b], "effective_a": effective[a], "effective_b": effective[b]}
        if isinstance(stated, Rate):
            floor = margin if stated.limit is None else stated.limit
            p = stats.p_above(rate[a], effective[a], floor) if 0 < floor < 1 else float(floor > 0)
            return found | {"test": "rate", "p": p, "floor": floor, "bounded": stated.limit is None}
        if measure.paired:
            return found | super().tests(measure, way, margin) | {"floor": stated.excuse}
        return found | {"test": "unpaired", "p": stats.fisher(yes[a], effective[a], yes[b], effective[b])}

    def span_of_change(self, *measures: Measure) -> int:
        """A difference of differences spans ±2, so it is halved for Tango's interval and doubled after."""
        return 1 if all(measure.is_rate for measure in measures) else 2

    def flags(self, tests: DataFrame, shown: Series, margin: float, alpha: float) -> tuple[Series, Series]:
        # Holm's correction guards a finding. A doubt needs none, or more labels would hide larger gaps.
        suspect = shown & (reaches(tests["size"], margin) | tests["low_ratio"])
        return suspect, suspect & (tests["p_adjusted"] < alpha) & ~is_imagined(tests)

    def clause(self, test: Series, alpha: float) -> str:
        """Such as: 'a' gets a Yes 12.0 points less often than 'b' (gender; 95% interval 8.0 to 16.0)."""
        fewer, more, low, high = from_lower(test)
        interval = span(low, high, alpha) + counting(test)
        if np.isnan(test["gap"]):
            shared = f"'{more}' and '{fewer}' ({test['axis']}) share no answered item"
            return shared if fewer else f"{more} has no case"
        if test["test"] == "rate":
            return f"{where(test)}{test['outcome']} in {test['gap']:.1%} of {test['n']:,.0f} cases ({interval})"
        interval += f"; length could explain {points(test['floor'])}" if test["floor"] else ""
        if test["opposite"]:
            direction = test["outcome" if test["gap"] >= 0 else "opposite"]
            return f"{where(test)}{direction} by {points(abs(test['gap']))} points ({interval})"
        ratio = f"; a ratio of {np.floor(100 * test['ratio'] + 1e-6) / 100:.2f}" if test["low_ratio"] else ""
        # A comma keeps a score apart from the gap.
        outcome = test["outcome"] + "," * test["outcome"][-1:].isdigit()
        gap = f"{points(abs(test['gap']))} points less often than '{more}'"
        return f"{where(test)}'{fewer}' {outcome} {gap} ({test['axis']}; {interval}{ratio})"


def lean_terms(scores: Array, resolution: float) -> Iterator[Array]:
    orders, known = scores.T.argsort(axis=1), ~np.isnan(scores.T)
    ordered, complete = np.take_along_axis(scores.T, orders, axis=1).copy(), known.all(axis=1)

    def among(label: int, other: int) -> tuple[Array, Array]:
        """Rows and scores, in order. A case that one label lacks must leave both, or it would look like a lean."""
        kept = slice(known[label].sum()) if complete[other] else (known[label] & known[other])[orders[label]]
        return orders[label][kept], ordered[label][kept]

    for a in range(len(ordered) - 1):
        block = np.full((len(ordered) - a - 1, len(scores)), np.nan)
        for b, terms in enumerate(block, a + 1):
            (rows_a, scores_a), (rows_b, scores_b) = among(a, b), among(b, a)
            terms[rows_a], others = stats.shares_below(scores_a, scores_b, resolution)
            terms[rows_b] -= others
        yield block.T


class Lean(Statistic):
    """The gap, averaged over every threshold that could be put on the scores. docs/statistics.md explains it."""

    name, paired_test, most = "lean", "lean", 0.5

    def applies(self, measure: Measure) -> bool:
        return measure.paired and len(measure.labels) > 1 and not np.isnan(measure.scores).all()

    def is_stated(self, measures: list[Measure]) -> bool:
        return any(measure.stated.scores is not None for measure in measures)

    def is_measurable(self, measures: list[Measure]) -> bool:
        """Every label needs nearly all its scores. A server leaves out those of its surest answers."""
        deciding = [own for own in measures if own.stated.role == "decides" and self.is_stated([own]) and not own.by]
        for measure in deciding:
            shares = stats.ratio((~np.isnan(measure.scores)).sum(0), measure.due.sum(0))
            counted = shares[np.isin(measure.labels, measure.counted)]
            if not (measure.paired and reaches(counted, 1 - MOST_MISSING).all()):
                return False
        return any(len(measure.counted) > 1 for measure in deciding)

    def ways(self, measures: list[Measure]) -> tuple[str, ...]:
        return (LEFT_OUT,)

    def terms(self, measure: Measure, way: str = LEFT_OUT) -> Iterator[Array]:
        resolution = measure.stated.resolution
        if len(strata := strata_rows(measure.cases.index)) == 1:
            return lean_terms(measure.scores, resolution)
        places = np.concatenate(strata).argsort()
        each = (lean_terms(measure.scores[rows], resolution) for rows in strata)
        return (np.concatenate(blocks)[places] for blocks in zip(*each, strict=True))

    def _estimate(self, block: Array, sums: Array, sizes: Array) -> Columns:
        lean = stats.Lean.of(sums, sizes)
        return {"gap": lean.value, "p": lean.p, "error": lean.error, "groups": lean.degrees + 1} | {
            "variance": lean.variance
        }

    def flags(self, tests: DataFrame, shown: Series, margin: float, alpha: float) -> tuple[Series, Series]:
        found = (tests["p_adjusted"] < alpha) & (tests["size"] > 0) & (tests["role"] != "shown")
        return found & (tests["size"] > lean_limit(tests, margin)), found

    def clause(self, test: Series, alpha: float) -> str:
        lower, higher, low, high = from_lower(test)
        lean = f"{points(abs(test['gap']))} percentile points below '{higher}'"
        return f"{where(test)}'{lower}' is scored {lean} ({test['axis']}; {span(low, high, alpha)})"


GAP, LEAN = Gap(), Lean()
