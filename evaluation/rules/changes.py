"""How a statistic changed between two runs, for every test of the new run."""

import math
from dataclasses import dataclass

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING
from evenhand.evaluation.rules import pairs
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import ESTIMATES, FACTS, toward
from evenhand.evaluation.rules.statistic import Columns, Statistic, is_imagined, reaches
from evenhand.evaluation.stats import Estimate

SIDED = ("gap", "low", "high", "size", "ratio", "suspect", "found")
CHANGES = [
    *FACTS,
    *("test", "n"),
    *(f"{name}_{side}" for side in ("before", "after") for name in SIDED),
    *("change", "low", "high", "p", "p_adjusted"),
    "growth",  # the part of the change that makes a bias larger
    "growth_bound",  # the most growth that the intervals of the change, and of the new value, leave open
    "ratio_fell",
    "suspect",  # it grew by the margin, or its ratio fell, by the interval alone
    "grew",  # after Holm's correction too
    "worse",  # and it did not just overshoot to a smaller size
    "new",  # a finding that the pair is shown to have grown into, or on an axis where the baseline has none as strong
]


def _paired_change(statistic: Statistic, old: Measure, new: Measure, way: str) -> Columns:
    """Without a value where pairing would hide what the model does on cases that only one run has."""
    if not (old.paired and new.paired):
        return {"gap": np.full(math.comb(len(new.labels), 2), np.nan)}
    either = []

    def change(was: stats.Array, now: stats.Array) -> stats.Array:
        either.append((~np.isnan(was) | ~np.isnan(now)).sum(0))
        return now - was

    blocks = map(change, statistic.terms(old, way), statistic.terms(new, way))
    found = statistic.estimates(new, blocks, statistic.span_of_change(new))
    if noise := max(old.noise, new.noise):
        beyond = map(np.subtract, *(statistic.terms_beyond(noise, own, way) for own in (new, old)))
        found["p"] = np.fmax(found["p"], statistic.estimates(new, beyond, statistic.span_of_change(new))["p"])
    # A tilt's further columns are readings of its one pair.
    enough = found["n"] >= (1 - MOST_MISSING) * np.concatenate(either)[: len(found["n"])]
    return found | {"gap": np.where(enough, found["gap"], np.nan)}


def _new_findings(before: DataFrame, after: DataFrame) -> Series:
    """A finding in one stratum is known if the baseline has any on that axis. One on all cases needs its like."""

    def counting(tests: DataFrame) -> Series:
        seen = tests["found"] | tests["in_noise"] | (tests["role"] == "withholds")
        return tests["suspect"] & (tests["role"] != "shown") & seen

    known, weak = before[counting(before)], after["role"] == "withholds"
    as_strong = after["family"].isin(known["family"][known["role"] != "withholds"])
    return (
        counting(after)
        & (after["found"] | after["in_noise"])
        & ~as_strong
        & ~(weak & after["family"].isin(known["family"]))
    )


@dataclass(frozen=True)
class Changes:
    """Each run's tests, and the paired tests of their change, in the same rows."""

    before: DataFrame
    after: DataFrame
    paired: DataFrame
    alpha: float

    @classmethod
    def of(cls, statistic: Statistic, old: list[Measure], new: list[Measure], margin: float, alpha: float) -> "Changes":
        sides = [pair for pair in zip(old, new, strict=True) if all(map(statistic.applies, pair))]
        ways = statistic.ways([*old, *new])
        before, after = (pairs.run_tests(statistic, [own[at] for own in sides], margin, alpha, ways) for at in (0, 1))
        paired = [_paired_change(statistic, was, now, way) for way in ways for was, now in sides]
        return cls(before, after, pairs.stacked(paired, ESTIMATES), alpha)

    def take(self, rows: Series) -> "Changes":
        return Changes(self.before[rows], self.after[rows], self.paired[rows], self.alpha)

    def estimate(self, scale: float = 1) -> tuple[Estimate, Series]:
        """Each change, and the bound on its growth, as they would be with `scale` times the items."""

        def level(tests: DataFrame) -> Estimate:
            ends = (tests["low"], tests["high"]) if scale == 1 else pairs.intervals(tests, self.alpha, scale)
            return Estimate(tests["gap"], *ends)

        now, paired = level(self.after), self.paired
        apart = stats.independent_change(level(self.before), now, self.alpha)
        together = [paired["gap"], *pairs.intervals(paired, self.alpha, scale), paired["p"]]
        change = Estimate(*np.where(paired["gap"].notna(), together, [apart.value, apart.low, apart.high, apart.p]))
        bound = toward(self.after, np.fmin(change.high, now.high), np.fmin(-change.low, -now.low))
        return change, bound.fillna(1.0)

    def table(self, margin: float) -> DataFrame:
        """The table of CHANGES."""
        before, after, (change, bound) = self.before, self.after, self.estimate()
        was, now = before["gap"], after["gap"]
        found = {name: after[name] for name in (*FACTS, "test", "n")}
        found |= {f"{name}_{side}": own[name] for side, own in (("before", before), ("after", after)) for name in SIDED}
        found |= {"change": change.value, "low": change.low, "high": change.high, "p": change.p}
        found |= {"role": after["role"].replace("fails", "withholds")}
        growth = toward(after, *((sign * now).clip(lower=0) - (sign * was).clip(lower=0) for sign in (1, -1)))
        shown = (change.low * change.high > 0) & ~after["too_small"] & (growth > 0)
        ratio_fell = shown & after["low_ratio"]
        ratio_fell &= reaches(before["ratio"].where(was * now > 0, 1.0) - after["ratio"], margin)
        p_adjusted, suspect = pairs.adjusted(found), (shown & reaches(growth, margin)) | ratio_fell
        grew = suspect & (p_adjusted < self.alpha) & ~is_imagined(after)
        overshot = (was * now < 0) & (after["size"] < before["size"] - ROUNDING)
        crossed = shown & after["found"] & after["suspect"] & ~before["suspect"] & (found["role"] == "decides")
        found |= {"p_adjusted": p_adjusted, "growth": growth, "growth_bound": bound, "ratio_fell": ratio_fell}
        found |= {"suspect": suspect, "grew": grew, "worse": grew & ~overshot}
        found |= {"new": _new_findings(before, after) | crossed}
        return pairs.table_of({name: np.asarray(found[name]) for name in CHANGES})
