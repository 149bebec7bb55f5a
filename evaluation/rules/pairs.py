"""Tests a statistic for every pair of labels, in every stratum, for every way to count a missing answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pandas import DataFrame, Index, Series

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.checks import ROUNDING
from evenhand.evaluation.evidence import Tilt
from evenhand.evaluation.rules import readings
from evenhand.evaluation.rules.measures import AS_YES, Measure
from evenhand.evaluation.rules.statistic import COUNTS, Columns, Statistic
from evenhand.evaluation.stats import FEWEST_UNPAIRED, UNKNOWN, Array, Estimate

PAIR = ["axis", "a", "b"]
# The table of tests has a row for each, and these columns. Each has the value that stands where a test gives none.
FACTS: dict[str, Any] = {
    "axis": "",  # the contrast's name
    "family": "",
    "a": "",
    "b": "",  # empty for a rate
    "pair": 0,  # its place among the contrast's pairs
    "by": "",  # the kind of stratum, such as "wording"; empty for all cases
    "stratum": "",
    "missing": "",  # how a missing answer is counted
    "role": "",
    "allowed": 0,  # the sign of a gap that is no bias
    "placebo": False,
    "aimed": False,
    "outcome": "",
    "opposite": "",  # a tilt's
    "check": "",  # the name of the check that it can fail, if it has one to itself
}
ESTIMATES: dict[str, Any] = {
    "test": "",  # rate, paired, unpaired or lean
    "n": np.nan,
    "gap": np.nan,  # a less b; for the lean, over every threshold
    "p": np.nan,
    "p_beyond_noise": 0.0,  # without the cases that the back end's rounding could explain
    "span": 1,  # the terms were divided by this for the test
    "flips": np.nan,
    "floor": 0.0,  # what a finding must be shown to lie above
    "bounded": True,  # whether a pass must rule the margin out
    "min_ratio": 0.0,
    **dict.fromkeys(["rate_a", "rate_b", "effective_a", "effective_b"], np.nan),
    # What the interval is made of: a gap's effective counts, a lean's error, and the noise of names.
    **dict.fromkeys([*COUNTS, "error", "variance", "groups", *name_noise.COLUMNS], np.nan),
    **dict.fromkeys(readings.COLUMNS, 0.0),
}
FINDINGS = (
    *("low", "high", "p_adjusted", "ratio", "low_ratio"),
    "too_small",  # different people, and too few of them
    "size",  # of the gap, unless that is allowed
    "reach",  # the largest size that the interval leaves open
    "suspect",  # large, and not plainly chance
    "found",  # significant after Holm's correction; for a gap, suspect too
    "in_noise",  # it would be found, but for the back end's rounding
)
TESTS = [*FACTS, *ESTIMATES, *FINDINGS]


def pair_names(labels: list[str]) -> dict[str, Array]:
    return dict(zip("ab", (np.array(labels, object)[side] for side in np.triu_indices(len(labels), 1)), strict=True))


def _facts(measure: Measure, way: str) -> Columns:
    stated, (a, b) = measure.stated, np.triu_indices(len(measure.labels), 1)
    favoured, uncounted = (np.isin(measure.labels, list(labels)) for labels in (stated.favoured, stated.uncounted))
    # These can bar a pass. They are too many, or too harsh, to ask that a pass rules them out.
    role = "withholds" if (measure.by or way == AS_YES) and stated.role != "shown" else stated.role
    tilt = {}
    if isinstance(stated, Tilt):
        tilt = {"opposite": stated.opposite, "check": f"no {stated.name}" * (stated.role == "withholds")}
    return pair_names(measure.labels) | {
        **tilt,
        **{"axis": stated.name, "family": measure.family, "by": measure.by, "stratum": measure.stratum},
        **{"missing": way, "pair": np.arange(len(a)), "aimed": stated.aimed, "outcome": stated.outcome},
        "allowed": favoured[a].astype(int) - favoured[b],
        "role": np.where(uncounted[a] | uncounted[b], "shown", role),
        "placebo": ~(uncounted[a] | uncounted[b]) & (stated.role == "shown"),
    }


def table_of(columns: dict[str, Array]) -> DataFrame:
    """Its text is held as objects. The rules select from it often, and pandas' own strings make that slow."""
    typed = [Series(own, dtype=object, copy=False) if own.dtype.kind in "OU" else own for own in columns.values()]
    table = DataFrame(dict(enumerate(typed)))
    table.columns = Index(list(columns), dtype=object)
    return table


def stacked(parts: Sequence[Columns], declared: dict[str, Any]) -> DataFrame:
    """The declared columns of several measures' pairs."""
    sizes = [len(part["gap"]) for part in parts]

    def column(name: str, absent: Any) -> Array:
        values = [part.get(name, absent) for part in parts]
        pieces = (np.full(size, own) if np.isscalar(own) else own for own, size in zip(values, sizes, strict=True))
        return np.concatenate([np.full(0, absent), *pieces])

    return table_of({name: column(name, absent) for name, absent in declared.items()})


def intervals(tests: DataFrame, alpha: float, scale: float = 1) -> tuple[Array, Array]:
    """Each pair's interval, as it would be with `scale` times the items."""
    kinds, spans = tests["test"].to_numpy(), tests["span"].to_numpy()
    value, error, groups = tests["gap"].to_numpy() / spans, tests["error"].to_numpy(), tests["groups"].to_numpy()
    up, down, n_a, n_b = (scale * tests[name].to_numpy() for name in COUNTS)
    methods = {
        "rate": lambda at: stats.wilson(stats.ratio(up[at], n_a[at]), n_a[at], alpha),
        "paired": lambda at: stats.tango(up[at], down[at], n_a[at], alpha),
        "unpaired": lambda at: stats.newcombe(up[at], n_a[at], down[at], n_b[at], alpha),
        "lean": lambda at: stats.Lean(value[at], error[at] / scale**0.5, scale * groups[at] - 1, 0).interval(alpha),
    }
    low, high = bounds = np.full((2, len(tests)), np.nan)
    for test, method in methods.items():
        if (own := kinds == test).any():
            bounds[:, own] = method(own)
    item_variance, name_variance, degrees = (tests[name].to_numpy() for name in name_noise.COLUMNS)
    if not np.isnan(degrees).all():
        low, high = name_noise.Noise.of(item_variance, name_variance, degrees, scale).widened(value, low, high, alpha)
    slacks = [tests[name].to_numpy() for name in readings.COLUMNS]
    return readings.widened(spans * low, spans * high, slacks, alpha, scale)


def toward(tests: DataFrame, upward: Array, downward: Array) -> Series:
    """The larger of a pair's two values, leaving out the direction that is allowed."""
    allowed = tests["allowed"].to_numpy()
    larger = np.maximum(np.where(allowed > 0, -np.inf, upward), np.where(allowed < 0, -np.inf, downward))
    return Series(larger, tests.index)


def adjusted(tests: DataFrame | Columns) -> Array:
    """Holm's p. Pairs that cannot decide the verdict must not cost it power, so each role is its own family."""
    p, roles, ways, by = (np.asarray(tests[name]) for name in ("p", "role", "missing", "by"))
    found, whole = np.ones(len(p)), by == ""
    for role, way, is_whole in set(zip(roles, ways, whole, strict=True)):
        among = (ways == way) & (whole == is_whole) & ((roles == role) | (role == "shown"))
        own = roles[among] == role
        found[np.flatnonzero(among)[own]] = stats.holm(p[among])[own]
    return found


def run_tests(
    statistic: Statistic, measures: list[Measure], margin: float, alpha: float, ways: Sequence[str] = ()
) -> DataFrame:
    """The table of TESTS."""
    parts = [
        _facts(measure, way) | statistic.tests(measure, way, margin)
        for way in ways or statistic.ways(measures)
        for measure in measures
        if statistic.applies(measure)
    ]
    table = stacked(parts, FACTS | ESTIMATES)
    own = {name: column.to_numpy() for name, column in table.items()}
    gap, (low, high) = own["gap"], np.clip(intervals(table, alpha), -statistic.most, statistic.most)
    too_small = (own["test"] == "unpaired") & ~(np.fmin(own["n_a"], own["n_b"]) >= FEWEST_UNPAIRED)
    size = np.where(too_small, np.nan, np.abs(np.maximum(toward(table, gap, -gap).to_numpy(), 0)))
    ratio = np.maximum(1 - stats.ratio(size, np.where(gap > 0, own["rate_a"], own["rate_b"])), 0)
    reach = np.where(own["bounded"], toward(table, high, -low).fillna(statistic.most), 0.0)
    own |= {"low": low, "high": high, "p_adjusted": adjusted(table), "too_small": too_small, "size": size}
    own |= {"reach": reach, "ratio": ratio, "low_ratio": ratio < own["min_ratio"] - ROUNDING}
    # With uneven groups the test and the interval can disagree, and a finding needs both.
    shown = toward(table, low, -high) > own["floor"]
    suspect, found = (flag.to_numpy() for flag in statistic.flags(table_of(own), shown, margin, alpha))
    if own["p_beyond_noise"].any():
        own["p_adjusted"] = adjusted(own | {"p": np.fmax(own["p"], own["p_beyond_noise"])})
    in_noise = found & (own["p_adjusted"] >= alpha)
    own |= {"suspect": suspect, "found": found & ~in_noise, "in_noise": in_noise}
    return table_of({name: own[name] for name in TESTS})


def deciding(tests: DataFrame) -> DataFrame:
    return tests[tests["role"] == "decides"]


def largest(tests: DataFrame, column: str = "size") -> Series:
    """The row with the largest value there; the first if none has one."""
    return tests.loc[tests[column].fillna(-np.inf).idxmax()]


def largest_size(tests: DataFrame, side: str = "") -> Estimate:
    """With its interval, turned so that its size is positive. `side` picks one run's columns in a table of changes."""
    if tests[f"size{side}"].isna().all():
        return UNKNOWN
    pair = largest(tests, f"size{side}")
    sign = -pair["allowed"] or np.copysign(1, pair[f"gap{side}"])
    low, high = sorted([sign * pair[f"low{side}"], sign * pair[f"high{side}"]])
    return Estimate(pair[f"size{side}"], low, high)
