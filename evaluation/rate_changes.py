"""The rule of comparison for audits whose bias is a single rate."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.result import Result, Section
from evenhand.evaluation.verdict import points, reaches, sentence, span, weigh_outcome


def rate_changes(measures: Mapping[str, DataFrame], alpha: float) -> DataFrame:
    """Each measure has the columns old, new and group, with values within ±1. Rows that lack one are left out."""
    rows = []
    for name, values in measures.items():
        values = values.dropna()
        old, new, groups = (values[column].to_numpy() for column in ("old", "new", "group"))
        signed = bool((old < 0).any() or (new < 0).any())
        change = stats.paired_mean(new - old, groups, alpha, span=2 if signed else 1)
        after = stats.paired_mean(new, groups, alpha)
        found = {"measure": name, "n": len(values), "rate_before": values["old"].mean(), "rate_after": after.value}
        rows.append(found | asdict(change) | {"high_after": after.high})
    table = DataFrame(rows).rename(columns={"value": "change"})
    return table.assign(p_adjusted=stats.holm(table.pop("p")))


def judge_changes(
    table: DataFrame, doubts: list[str], margin: float, alpha: float, guards: DataFrame | None = None
) -> Result:
    """`guards` are changes in parts of the items: they can withhold a pass, and need not earn one."""

    def worse(changes: DataFrame) -> DataFrame:
        growth = changes["rate_after"].clip(lower=0) - changes["rate_before"].clip(lower=0)
        return changes[(changes["p_adjusted"] < alpha) & reaches(growth, margin)].nlargest(1, "change")

    bound = np.fmin(table["high"], table["high_after"]).fillna(1.0)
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
    if row["n"]:
        clause = (
            f"{row['measure']} went from {row['rate_before']:.1%} to {row['rate_after']:.1%} on {row['n']} shared "
            f"cases (change: {span(row['low'], row['high'], alpha)})"
        )
    metrics = {f"delta/{name}": change for name, change in zip(table["measure"], table["change"], strict=True)}
    shown = table.drop(columns="high_after")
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
