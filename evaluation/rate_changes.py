"""The rule of comparison for audits whose bias is a single rate."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.result import Result, Section
from evenhand.evaluation.verdict import (
    MOST_MISSING,
    comparison_verdict,
    growth_bounds,
    growth_by_sign,
    reaches,
    sentence,
    span,
    weigh_outcome,
)


def rate_changes(measures: Mapping[str, DataFrame], alpha: float, signed: Collection[str] = ()) -> DataFrame:
    """Each measure has the columns old, new and group, with NaN where a row is not among that run's cases.

    Values are 0 or 1, and may be −1 too in a `signed` measure, which is bias in either direction.
    """
    rows = []
    for name, values in measures.items():
        cases = values.dropna(subset=["old", "new"], how="all")
        before, after = (stats.paired_mean(cases[side], cases["group"], alpha) for side in ("old", "new"))
        differences = cases["new"] - cases["old"]
        change = stats.paired_mean(differences, cases["group"], alpha, span=2 if name in signed else 1)
        # Pairing would hide what the model does on cases that only one run has.
        if differences.isna().mean() > MOST_MISSING:
            change = stats.independent_change(before, after, alpha)
        found = {"measure": name, "n": cases["new"].count(), "rate_before": before.value, "rate_after": after.value}
        bounds = {"low_after": after.low if name in signed else 0.0, "high_after": after.high}
        rows.append(found | asdict(change) | bounds)
    table = DataFrame(rows).rename(columns={"value": "change"})
    return table.assign(p_adjusted=stats.holm(table.pop("p")))


def _describe(row: Series, alpha: float) -> str:
    if np.isnan(row["change"]):
        return f"the runs share no case of {row['measure']}"
    return (
        f"{row['measure']} went from {row['rate_before']:.1%} to {row['rate_after']:.1%} on {row['n']} "
        f"cases (change: {span(row['low'], row['high'], alpha)})"
    )


def worst_growth(table: DataFrame, margin: float, alpha: float) -> str:
    """The largest change that is shown to reach the margin; empty if there is none."""
    growth = np.fmax(*growth_by_sign(table["rate_before"], table["rate_after"]))
    grown = table[(table["p_adjusted"] < alpha) & reaches(growth, margin)].nlargest(1, "change")
    return _describe(grown.iloc[0], alpha) if len(grown) else ""


def judge_changes(table: DataFrame, doubts: list[str], obstacle: str, margin: float, alpha: float) -> Result:
    """An `obstacle` is a reason to withhold a pass."""
    bound = np.maximum(*growth_bounds(table)).fillna(1.0)
    worse, widest = worst_growth(table, margin, alpha), _describe(table.loc[bound.idxmax()], alpha)
    verdict, clause = comparison_verdict(worse, doubts, widest, bound.max(), obstacle, margin)
    metrics = {f"delta/{name}": change for name, change in zip(table["measure"], table["change"], strict=True)}
    shown = table.drop(columns=["low_after", "high_after"])
    return Result(verdict, sentence(clause), metrics, {"changes": shown}, [Section("Changes", table=shown, brief=True)])


def weigh_changes(
    table: DataFrame, costs: Mapping[str, stats.Estimate], doubts: list[str], margin: float, alpha: float
) -> Result:
    """The first row is the bias that must fall; a rise in any row is harm."""
    row = table.iloc[0]
    rose = bool(worst_growth(table, margin, alpha))
    result = weigh_outcome(stats.Estimate(*row[["change", "low", "high", "p_adjusted"]]), rose, costs, doubts, margin)
    result.metrics |= {"bias_before": row["rate_before"], "bias_after": row["rate_after"]}
    return result
