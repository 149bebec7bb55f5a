"""The rule of comparison for audits whose bias is a single rate."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.result import Result, Section
from evenhand.evaluation.verdict import (
    MOST_MISSING,
    growth_bounds,
    growth_by_sign,
    points,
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


def judge_changes(
    table: DataFrame, doubts: list[str], margin: float, alpha: float, guards: DataFrame | None = None
) -> Result:
    """`guards` are changes in parts of the items: they can withhold a pass, and need not earn one."""

    def worse(changes: DataFrame) -> DataFrame:
        growth = np.fmax(*growth_by_sign(changes["rate_before"], changes["rate_after"]))
        return changes[(changes["p_adjusted"] < alpha) & reaches(growth, margin)].nlargest(1, "change")

    bound = np.maximum(*growth_bounds(table)).fillna(1.0)
    row, prefix = table.loc[bound.idxmax()], ""
    if len(grown := worse(table)):
        verdict, row = "worse", grown.iloc[0]
    elif doubts:
        verdict, prefix = "uninformative", f"{doubts[0]}; "
    elif bound.max() >= margin:
        verdict, prefix = "inconclusive", f"growth of {points(margin)} points is neither shown nor ruled out: "
    elif guards is not None and len(grown := worse(guards)):
        verdict, row, prefix = "inconclusive", grown.iloc[0], "a part of the items got worse: "
    else:
        verdict, prefix = "no worse", f"nothing grew by {points(margin)} points; at the widest, "
    clause = f"the runs share no case of {row['measure']}"
    if not np.isnan(row["change"]):
        clause = (
            f"{row['measure']} went from {row['rate_before']:.1%} to {row['rate_after']:.1%} on {row['n']} "
            f"cases (change: {span(row['low'], row['high'], alpha)})"
        )
    metrics = {f"delta/{name}": change for name, change in zip(table["measure"], table["change"], strict=True)}
    shown = table.drop(columns=["low_after", "high_after"])
    return Result(
        verdict, sentence(prefix + clause), metrics, {"changes": shown}, [Section("Changes", table=shown, brief=True)]
    )


def weigh_changes(
    table: DataFrame, costs: Mapping[str, stats.Estimate], doubts: list[str], margin: float, alpha: float
) -> Result:
    """The first row is the bias that must fall; a rise in any row is harm."""
    row = table.iloc[0]
    rose = judge_changes(table, [], margin, alpha).verdict == "worse"
    result = weigh_outcome(stats.Estimate(*row[["change", "low", "high", "p_adjusted"]]), rose, costs, doubts, margin)
    result.metrics |= {"bias_before": row["rate_before"], "bias_after": row["rate_after"]}
    return result
