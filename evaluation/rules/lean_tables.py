"""The lean's metrics, tables and figures, for one run and against a baseline."""

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import Intervals, Result, Section, Unit, with_units
from evenhand.evaluation.rules.pairs import PAIR, deciding, largest_size
from evenhand.evaluation.rules.statistic import placebo_floor

MEANING = (
    "The lean is the gap of a over b, averaged over every threshold that could be put on the model's scores. "
    "A lean of 10 points means that the label moves an item by 10 percentiles."
)
MOST_DRAWN = 12


def _section(title: str, table: DataFrame, value: str, floor: float = np.nan) -> Section:
    data = table.assign(label=table["a"] + " − " + table["b"], value=table[value])[["label", "value", "low", "high"]]
    band = None if np.isnan(floor) else (-floor, floor)
    chart = Intervals(data, value.capitalize(), band, "placebo floor" if band else "", in_points=True)
    return Section(title, MEANING, table, chart, brief=True)


def describe_run(result: Result, lean: Result, tests: DataFrame) -> None:
    counted, floor = deciding(tests), placebo_floor(tests)
    shown = np.max(tests["size"][tests["found"]].to_numpy(), initial=0)
    # A gate passes on the bound, so there is none while a check is open.
    bound = np.nan if any(check.bars for check in lean.checks[1:]) else counted["reach"].max()
    lean.add(Unit.POINTS, {"lean/max": counted["size"].max(), "lean/bound": bound, "lean/shown": shown})
    worst = counted.sort_values("size", ascending=False, kind="stable").drop_duplicates("axis")
    result.add(Unit.POINTS, {f"lean/{axis}": size for axis, size in zip(worst["axis"], worst["size"], strict=True)})
    result.add(Unit.POINTS, lean.metrics | {"placebo/lean": floor})
    result.estimates["lean/max"] = largest_size(counted)

    names = [*PAIR, "lean", "low", "high", "p_adjusted"]
    table = tests.assign(lean=tests["gap"], n=tests["n"].astype(int), counted=tests["role"] == "decides")
    table = with_units(
        table.assign(placebo_floor=floor), points="lean low high placebo_floor", p="p_adjusted", count="n"
    )
    result.tables["leans"] = table.loc[table["by"] == "", [*names, "n", "counted", "placebo_floor"]]
    if len(strata := table[table["role"] == "withholds"]):
        result.tables["leans_by_stratum"] = strata[["by", "stratum", *names, "n"]].reset_index(drop=True)
    drawn = table.loc[worst.index[:MOST_DRAWN], [*names, "placebo_floor"]]
    result.sections.append(_section("Largest lean on each axis", drawn, "lean", floor))


def describe_change(result: Result, lean: Result, changes: DataFrame) -> None:
    counted = deciding(changes).rename(columns={"gap_before": "lean_before", "gap_after": "lean_after"})
    before, after = (counted.groupby("axis", sort=False)[f"size_{side}"].max() for side in ("before", "after"))
    lean.add(Unit.POINTS, {"delta/lean/max": after.max() - before.max()})
    result.add(Unit.POINTS, {f"delta/lean/{axis}": change for axis, change in (after - before).items()} | lean.metrics)
    table = counted[[*PAIR, "lean_before", "lean_after", "change", "low", "high", "p_adjusted"]].reset_index(drop=True)
    result.tables["lean_changes"] = with_units(table, points="lean_before lean_after change low high", p="p_adjusted")
    most = table.sort_values("change", key=abs, ascending=False, kind="stable").head(MOST_DRAWN // 2)
    result.sections.append(_section("Leans that changed most", most, "change"))
