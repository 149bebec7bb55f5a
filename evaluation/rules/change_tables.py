"""A comparison's metrics, tables and figure."""

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.result import Intervals, Result, Section, Unit, with_units
from evenhand.evaluation.rules.lining_up import Both
from evenhand.evaluation.rules.measures import AS_NO
from evenhand.evaluation.rules.pairs import PAIR

MOST_SHOWN = 8
GAPS = "gap_before low_before high_before gap_after low_after high_after change low high growth growth_bound"


def _flips(both: Both) -> DataFrame:
    rows = []
    for old, new in zip(both.old, both.new, strict=True):
        if (
            not new.by
            and new.stated.role in {"decides", "shown"}
            and new.stated.counts is None
            and old.stated.counts is None
        ):
            was, now = old.answers(AS_NO), new.answers(AS_NO)
            counts = (old.due & new.due).sum(0), (was > now).sum(0), (was < now).sum(0)
            rates = old.rates(old.values)[0], new.rates(new.values)[0]
            for label, *found in zip(new.labels, *counts, *rates, strict=True):
                rows += [(new.name, label, *found, new.stated.role == "decides" and label in new.counted)] * bool(label)
    names = ["axis", "label", "n", "yes_to_no", "no_to_yes", "rate_before", "rate_after", "counted"]
    table = DataFrame(rows, columns=names).astype({"counted": bool})
    table.insert(5, "flipped", (table["yes_to_no"] + table["no_to_yes"]) / table["n"])
    return with_units(table, count="n yes_to_no no_to_yes", share="flipped rate_before rate_after")


def describe(result: Result, deciding: DataFrame, both: Both, margin: float) -> None:
    changes = deciding[[*PAIR, "missing", "n", "p_adjusted", *GAPS.split()]].astype({"n": int}).reset_index(drop=True)
    result.tables["changes"] = with_units(changes, points=GAPS, count="n", p="p_adjusted")
    before, after = (deciding.groupby("axis", sort=False)[f"size_{side}"].max() for side in ("before", "after"))
    result.add(Unit.POINTS, {f"delta/gap/{axis}": change for axis, change in (after - before).items()})
    result.add(Unit.POINTS, {"delta/gap/max": after.max() - before.max(), "delta/growth/max": deciding["growth"].max()})
    flips = result.tables["flips"] = _flips(both)
    labels = flips[flips["counted"]].drop(columns="counted")
    flipped = stats.ratio((labels["yes_to_no"] + labels["no_to_yes"]).sum(), labels["n"].sum())
    items = {item for measure in both.new for item in measure.cases.index.unique("item")}
    result.add(Unit.SHARE, {"delta/flipped": float(flipped)})
    result.add(Unit.COUNT, {"delta/shared_items": len(items) if len(flips) else np.nan})

    by_size = changes.sort_values("change", key=abs, ascending=False, kind="stable")
    moved = by_size.drop_duplicates(PAIR).head(MOST_SHOWN)
    chart = moved.assign(label=(moved["a"] + " − " + moved["b"]).str.removesuffix(" − "), value=moved["change"])
    drawn = Intervals(
        chart[["label", "value", "low", "high"]], "Change in the gap", (-margin, margin), "margin", in_points=True
    )
    shown = moved[[*PAIR, "gap_before", "gap_after", "change", "low", "high", "p_adjusted"]]
    text = "A gap is the rate of a, less that of b."
    result.sections.append(Section("Gaps that changed most", text, shown, drawn if len(moved) else None, brief=True))


def as_rate_changes(result: Result) -> None:
    """For an audit whose contrasts have one pair each: name each change by its contrast alone."""
    table = result.tables["changes"]
    table = table.assign(measure=table["axis"], rate_before=table["gap_before"], rate_after=table["gap_after"])
    result.tables["changes"] = with_units(table, points="rate_before rate_after")
    for axis in {*table["axis"], "max"}:
        del result.metrics[f"delta/gap/{axis}"], result.units[f"delta/gap/{axis}"]
    result.add(Unit.POINTS, {f"delta/{row.axis}": row.change for row in table.drop_duplicates("axis").itertuples()})
