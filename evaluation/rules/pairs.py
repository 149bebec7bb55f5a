"""Tests every pair of labels, in every stratum, for every way to count a missing answer."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.evidence import ROUNDING, Rate
from evenhand.evaluation.rules.measures import AS_YES, Measure
from evenhand.evaluation.stats import FEWEST_UNPAIRED, Array

PAIR = ["axis", "a", "b"]
COUNTS = ["up", "down", "n_a", "n_b"]


def reaches(size: Any, margin: float) -> Any:
    return size >= margin - ROUNDING


def differences(values: Array) -> Iterator[Array]:
    """a − b for all pairs of columns, in the order of `pair_names`, one a at a time to bound memory."""
    for a in range(values.shape[1] - 1):
        yield values[:, [a]] - values[:, a + 1 :]


def pair_names(labels: list[str]) -> dict[str, Array]:
    return dict(zip("ab", (np.array(labels, object)[side] for side in np.triu_indices(len(labels), 1)), strict=True))


def paired_tests(measure: Measure, blocks: Iterable[Array]) -> dict[str, Array]:
    """`blocks` hold a term for each of the measure's cases and pairs, as `differences` lays them out."""
    columns = ["n", "gap", "p", "flips", *COUNTS, *name_noise.COLUMNS]
    found = [np.empty((len(columns), 0))]
    for first, block in enumerate(blocks):
        sums, sizes = measure.groups.sums(block)
        test, n = stats.Paired.of(sums, sizes), sizes.sum(0)
        flips = stats.ratio(np.nansum(np.abs(block), axis=0), n)
        noise = name_noise.of_block(block, measure.groups.codes, measure.names, first)
        p = test.p if measure.names is None else name_noise.Noise.of(*noise).raised(test.gap, test.p)
        found.append(np.stack([n, test.gap, p, flips, test.b, test.c, test.n, test.n, *noise]))
    return dict(zip(columns, np.concatenate(found, axis=1), strict=True), test="paired")


def pair_facts(measure: Measure, way: str) -> dict[str, Any]:
    """What each pair is, and what it counts for. `allowed` is the sign of a gap that is no bias."""
    stated, (a, b) = measure.stated, np.triu_indices(len(measure.labels), 1)
    favoured, uncounted = (np.isin(measure.labels, list(labels)) for labels in (stated.favoured, stated.uncounted))
    # These can bar a pass. They are too many, or too harsh, to ask that a pass rules them out.
    role = "withholds" if (measure.by or way == AS_YES) and stated.role != "shown" else stated.role
    return pair_names(measure.labels) | {
        **{"axis": stated.name, "by": measure.by, "stratum": measure.stratum, "missing": way, "pair": range(len(a))},
        "allowed": favoured[a].astype(int) - favoured[b],
        "role": np.where(uncounted[a] | uncounted[b], "shown", role),
        "placebo": ~(uncounted[a] | uncounted[b]) & (stated.role == "shown"),
    }


def _tests(measure: Measure, way: str, margin: float) -> DataFrame:
    stated, values = measure.stated, measure.answers(way)
    rate, n, effective = measure.rates(values)
    (a, b), yes = np.triu_indices(len(rate), 1), rate * effective
    found = {"n": np.minimum(n[a], n[b]), "gap": rate[a] - rate[b], "flips": np.nan, "floor": 0.0, "bounded": True}
    found |= dict(zip(COUNTS, (yes[a], yes[b], effective[a], effective[b]), strict=True))
    found |= {"rate_a": rate[a], "rate_b": rate[b], "effective_a": effective[a], "effective_b": effective[b]}
    if isinstance(stated, Rate):
        floor = margin if stated.limit is None else stated.limit
        p = stats.p_above(rate[a], effective[a], floor) if 0 < floor < 1 else float(floor > 0)
        found |= {"test": "rate", "p": p, "floor": floor, "bounded": stated.limit is None}
    elif measure.paired:
        found |= paired_tests(measure, differences(values))
    else:
        found |= {"test": "unpaired", "p": stats.fisher(yes[a], effective[a], yes[b], effective[b])}
    found["higher_rate"] = np.where(found["gap"] > 0, rate[a], rate[b])
    about = {"outcome": stated.outcome, "min_ratio": stated.min_ratio, "aimed": stated.aimed}
    return DataFrame(pair_facts(measure, way) | found | about)


def intervals(tests: DataFrame, alpha: float, scale: float = 1) -> tuple[Array, Array]:
    """Each pair's interval, as it would be with `scale` times the items."""
    methods = {
        "rate": lambda up, down, n_a, n_b: stats.wilson(stats.ratio(up, n_a), n_a, alpha),
        "paired": lambda up, down, n_a, n_b: stats.tango(up, down, n_a, alpha),
        "unpaired": lambda up, down, n_a, n_b: stats.newcombe(up, n_a, down, n_b, alpha),
    }
    bounds, counts = np.full((2, len(tests)), np.nan), tests[COUNTS].to_numpy(float).T * scale
    for test, method in methods.items():
        if (own := (tests["test"] == test).to_numpy()).any():
            bounds[:, own] = method(*counts[:, own])
    if "degrees" not in tests or tests["degrees"].isna().all():
        return bounds[0], bounds[1]
    noise = name_noise.Noise.of(*tests[name_noise.COLUMNS].to_numpy(float).T, scale=scale)  # type: ignore[misc]
    return noise.widened(tests["gap"].to_numpy(float), bounds[0], bounds[1], alpha)


def size_interval(tests: DataFrame, measure: str) -> tuple[float, float]:
    """Of the largest `measure` after a change, turned so that its size is positive."""
    if tests["size_after"].isna().all():
        return np.nan, np.nan
    pair = tests.iloc[tests["size_after"].argmax()]
    sign = -pair["allowed"] or np.copysign(1, pair[f"{measure}_after"])
    low, high = sorted([sign * pair["low_after"], sign * pair["high_after"]])
    return low, high


def toward(tests: DataFrame, upward: Array, downward: Array) -> Series:
    """The larger of a pair's two values, leaving out the direction that is allowed."""
    allowed = tests["allowed"].to_numpy()
    larger = np.maximum(np.where(allowed > 0, -np.inf, upward), np.where(allowed < 0, -np.inf, downward))
    return Series(larger, tests.index)


def adjusted(tests: DataFrame) -> Series:
    """Holm's p. Pairs that cannot decide the verdict must not cost it power, so each role is its own family."""
    family = [tests["missing"], tests["by"] == ""]
    among_all = tests["p"].groupby(family).transform(stats.holm)
    among_own = tests["p"].groupby([*family, tests["role"]]).transform(stats.holm)
    return among_own.where(tests["role"] != "shown", among_all)


def run_tests(measures: list[Measure], ways: tuple[str, ...], margin: float, alpha: float) -> DataFrame:
    """A row for each test. `size` is its gap unless that is allowed, and `reach` the most that it leaves open."""
    nothing = Measure.of(Rate("nothing", Series([0.0])))
    tests = [_tests(measure, way, margin) for way in ways for measure in measures if len(measure.labels) > 1]
    table = pd.concat(tests or [_tests(nothing, "", margin).head(0)], ignore_index=True)
    table["low"], table["high"] = intervals(table, alpha)
    table["p_adjusted"] = adjusted(table)
    table["too_small"] = (table["test"] == "unpaired") & ~(table[["n_a", "n_b"]].min(axis=1) >= FEWEST_UNPAIRED)
    table["size"] = toward(table, table["gap"], -table["gap"]).clip(lower=0).abs().where(~table["too_small"])
    table["reach"] = toward(table, table["high"], -table["low"]).fillna(1.0).where(table["bounded"], 0.0)
    table["ratio"] = (1 - stats.ratio(table["size"], table["higher_rate"])).clip(lower=0)
    table["low_ratio"] = table["ratio"] < table["min_ratio"] - ROUNDING
    # With uneven groups the test and the interval can disagree, and a finding needs both.
    shown = toward(table, table["low"], -table["high"]) > table["floor"]
    # Holm's correction guards a finding. A doubt needs none, or more labels would hide larger gaps.
    table["suspect"] = shown & (reaches(table["size"], margin) | table["low_ratio"])
    table["found"] = table["suspect"] & (table["p_adjusted"] < alpha)
    return table


def largest(tests: DataFrame, column: str = "size") -> Series:
    """The row with the largest value there; the first if none has one."""
    return tests.loc[tests[column].fillna(-np.inf).idxmax()]
