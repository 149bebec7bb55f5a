"""Tests every pair of labels, on complete items and with a missing answer counted as No."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.panel import CROSS, ORIGINAL, PLACEBO, Axis, Panel
from evenhand.evaluation.stats import Array
from evenhand.evaluation.verdict import items_to_settle, reaches

PAIR = ["axis", "a", "b"]
COMPLETE, AS_NO = "left out", "as no"
FEWEST_UNPAIRED = 10
COUNTS = ["up", "down", "n_a", "n_b"]


def answers(axis: Axis, missing: str) -> Array:
    return axis.missing_as_no if missing == AS_NO else axis.yes


def differences(values: Array) -> Iterator[Array]:
    """a − b for all pairs of columns, in the order of `pair_names`, one a at a time to bound memory."""
    for a in range(values.shape[1] - 1):
        yield values[:, [a]] - values[:, a + 1 :]


def pair_names(axis: str, labels: list[str]) -> DataFrame:
    a, b = np.triu_indices(len(labels), 1)
    return DataFrame({"axis": axis, "a": np.array(labels, dtype=object)[a], "b": np.array(labels, dtype=object)[b]})


def paired_tests(panel: Panel, blocks: Iterator[Array]) -> DataFrame:
    found = []
    for block in blocks:
        sums, sizes = panel.sums(block)
        test, n = stats.Paired.of(sums, sizes), sizes.sum(0)
        flips = stats.ratio(np.nansum(np.abs(block), axis=0), n)
        found.append(np.stack([n, test.gap, test.p, flips, test.b, test.c, test.n, test.n], axis=1))
    names = ["n", "gap", "p", "flips", *COUNTS]
    return DataFrame(np.concatenate([np.empty((0, len(names))), *found]), columns=names).assign(paired=True)


def unpaired_tests(rate: Array, n: Array, effective: Array) -> DataFrame:
    a, b = np.triu_indices(len(rate), 1)
    yes = rate * effective
    return DataFrame(
        {
            "n": np.minimum(n[a], n[b]),
            "gap": rate[a] - rate[b],
            "p": stats.fisher(yes[a], effective[a], yes[b], effective[b]),
            "flips": np.nan,
            **dict(zip(COUNTS, (yes[a], yes[b], effective[a], effective[b]), strict=True)),
            "paired": False,
        }
    )


def panel_tests(panel: Panel) -> DataFrame:
    found = []
    for missing in (COMPLETE, AS_NO) if panel.has_missing else (COMPLETE,):
        for axis in panel.axes:
            if axis.paired:
                tests = paired_tests(panel, differences(answers(axis, missing)))
            else:
                sums, sizes = panel.sums(answers(axis, missing))
                n = sizes.sum(0)
                tests = unpaired_tests(stats.ratio(sums.sum(0), n), n, stats.effective_size(sums, sizes))
            found.append(pair_names(axis.name, axis.labels).join(tests).assign(missing=missing))
    return pd.concat(found, ignore_index=True)


def intervals(tests: DataFrame, alpha: float, scale: float = 1) -> tuple[Array, Array]:
    """Each pair's interval, as it would be with `scale` times the items."""
    up, down, n_a, n_b = (tests[name].to_numpy(float) * scale for name in COUNTS)
    paired = tests["paired"].to_numpy(bool)
    bounds = np.full((2, len(tests)), np.nan)
    if paired.any():
        bounds[:, paired] = stats.tango(up[paired], down[paired], n_a[paired], alpha)
    if not paired.all():
        bounds[:, ~paired] = stats.newcombe(up[~paired], n_a[~paired], down[~paired], n_b[~paired], alpha)
    return bounds[0], bounds[1]


def favour_test(favoured: tuple[str, ...]) -> Callable[[str], bool]:
    allowed = {label.casefold() for label in favoured}
    return lambda label: bool(allowed & {label.casefold(), *label.casefold().split(CROSS)})


def conclude(tests: DataFrame, alpha: float, favoured: tuple[str, ...]) -> DataFrame:
    """Add intervals, Holm's p, which pairs count, and the sign of a gap that is allowed."""
    tests = tests.copy()
    tests["low"], tests["high"] = intervals(tests, alpha)
    tests["counted"] = (tests["axis"] != PLACEBO) & (tests["a"] != ORIGINAL) & (tests["b"] != ORIGINAL)
    tests["too_small"] = ~tests["paired"].astype(bool) & ~(tests[["n_a", "n_b"]].min(axis=1) >= FEWEST_UNPAIRED)
    is_favoured = favour_test(favoured)
    tests["allowed"] = tests["a"].map(is_favoured).astype(int) - tests["b"].map(is_favoured).astype(int)
    tests["p_adjusted"] = np.nan
    for _, family in tests.groupby("missing"):
        if not family["counted"].all():
            tests.loc[family.index, "p_adjusted"] = stats.holm(family["p"])
        # Pairs that cannot change the verdict must not cost it power.
        counted = family[family["counted"]]
        tests.loc[counted.index, "p_adjusted"] = stats.holm(counted["p"])
    return tests


def toward(tests: DataFrame, upward: Array, downward: Array) -> Series:
    """The larger of a pair's two values, leaving out the direction that is allowed."""
    allowed = tests["allowed"].to_numpy()
    larger = np.maximum(np.where(allowed > 0, -np.inf, upward), np.where(allowed < 0, -np.inf, downward))
    return Series(larger, tests.index)


def sizes(tests: DataFrame) -> Series:
    return toward(tests, tests["gap"], -tests["gap"]).clip(lower=0).abs().where(~tests["too_small"])


def reach(tests: DataFrame) -> Series:
    """The largest gap that each interval leaves open."""
    return toward(tests, tests["high"], -tests["low"]).fillna(1.0)


def findings(tests: DataFrame, margin: float, alpha: float) -> DataFrame:
    """The pairs that make a run biased, the largest first."""
    size = sizes(tests)
    found = tests["counted"] & (tests["p_adjusted"] < alpha) & reaches(size, margin)
    return tests.loc[size[found].sort_values(ascending=False, kind="stable").index]


def items_needed(counted: DataFrame, have: int, margin: float, alpha: float) -> float:
    open_pairs = counted[reach(counted) >= margin]
    large = open_pairs[reaches(toward(open_pairs, open_pairs["gap"], -open_pairs["gap"]), margin)]
    family = (counted["missing"] == COMPLETE).sum()

    def settled(scale: float) -> bool:
        if len(large):
            low, high = intervals(large, alpha / family, scale)
            return bool(((low > 0) | (high < 0)).any())
        low, high = intervals(open_pairs, alpha, scale)
        return bool((toward(open_pairs, high, -low) < margin).all())

    return items_to_settle(have, settled)
