"""Impact ratios: a label's rate over the highest on its axis, with an interval."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.decisions.scale import SCORE_CUT
from evenhand.evaluation.result import with_units
from evenhand.evaluation.rules.pairs import intervals

COLUMNS = ("impact_ratio", "ratio_low", "ratio_high")


def pair_ratios(tests: DataFrame, alpha: float) -> DataFrame:
    """Two rows for each test: each label's rate over the other's. `allowed` says that the other may be higher."""
    low, high = intervals(tests, alpha)
    sides = {
        side: stats.Estimate(rate, *stats.wilson(rate, tests[f"effective_{side}"].to_numpy(float), alpha))
        for side in "ab"
        for rate in [tests[f"rate_{side}"].to_numpy(float)]
    }
    together = np.where(tests["test"] == "paired", stats.correlation(sides["a"], sides["b"], high - low), 0)
    found = []
    for own, other, sign in (("a", "b", -1), ("b", "a", 1)):
        ratio = stats.ratio_of(sides[own], sides[other], together)
        row = {"label": tests[own], "rate": sides[own].value, "effective_n": tests[f"effective_{own}"]}
        row |= dict(zip(COLUMNS, (ratio.value, ratio.low, ratio.high), strict=True))
        row["allowed"] = tests["allowed"] == sign
        found.append(tests[["axis", "p_adjusted", "too_small"]].assign(**row))
    return pd.concat(found, ignore_index=True)


def label_ratios(tests: DataFrame, alpha: float) -> DataFrame:
    """The highest rate is an estimate too, so a label's bounds are the lowest over all the other labels."""
    found = [DataFrame(columns=["axis", "label", "rate", "effective_n", *COLUMNS])]
    others = tests.groupby("axis")["a"].transform("nunique")
    for count, own in tests.groupby(others, sort=False):
        pairs = pair_ratios(own, alpha)
        # The lowest of many upper bounds would be too low, unless they share α.
        pairs["ratio_high"] = pair_ratios(own, alpha / count)["ratio_high"]
        table = pairs.groupby(["axis", "label"], sort=False)[["rate", "effective_n", *COLUMNS]].min()
        judged = pairs.groupby("axis")["rate"].max() > 0
        table = table.reset_index()
        table[list(COLUMNS)] = table[list(COLUMNS)].clip(upper=1).where(table["axis"].map(judged), axis=0)
        found.append(table)
    return pd.concat(found[1:] or found, ignore_index=True)


def with_ratios(flips: DataFrame) -> DataFrame:
    """A comparison's table of labels, with each run's ratios. Their intervals stand in that run's own result."""
    rates = flips.loc[flips["counted"], ["rate_before", "rate_after"]]
    found = stats.ratio(rates, rates.groupby(flips["axis"]).transform("max"))
    table = flips.assign(ratio_before=found["rate_before"], ratio_after=found["rate_after"])
    return with_units(table, ratio="ratio_before ratio_after")


def gate_metrics(tests: DataFrame, alpha: float) -> dict[str, float]:
    """The lowest ratio that is not ruled out, and the lowest of those whose labels are shown to differ."""
    # A score's ratio is that at the median.
    pairs = pair_ratios(tests[~tests["axis"].str.contains(SCORE_CUT, regex=False)], alpha)
    pairs = pairs[~pairs["allowed"]]
    shown = pairs["impact_ratio"][(pairs["p_adjusted"] < alpha) & (pairs["ratio_high"] < 1) & ~pairs["too_small"]]
    bound = pairs["ratio_low"].fillna(0).clip(upper=1).min()
    return {"impact_ratio/bound": bound, "impact_ratio/shown": np.min(shown.to_numpy(), initial=1)}
