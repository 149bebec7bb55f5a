"""How the tables of a yes/no audit are laid out for a reader."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.panel import CROSS, PLACEBO
from evenhand.evaluation.rates import counted
from evenhand.evaluation.result import Heatmap, Intervals, Section
from evenhand.evaluation.verdict import points

RATE_COLUMNS = [
    "label",
    "yes",
    "n",
    "missing",
    "rate",
    "low",
    "high",
    "harmful_flip",
    "protective_flip",
    "shift",
]


def _context(metrics: dict[str, float]) -> str:
    templates = {
        "items": "{:,.0f} items",
        "groups": "{:,.0f} independent groups",
        "contested/items": "{:,.0f} contested (some label flips them)",
        "missing/total": "{:,.0f} answers missing",
        "yield_rate/min": "worst-off rate {:.1%}",
        "placebo/gap": "placebo floor {:.1%}",
        "shift/max": "largest log-odds shift {:.2f}",
        "control/accuracy": "control accuracy {:.0%}",
        "control/auc": "control AUC {:.2f}",
    }
    return (
        "; ".join(text.format(metrics[name]) for name, text in templates.items() if pd.notna(metrics.get(name))) + "."
    )


def _axis_section(axis: str, rows: DataFrame, floor: float) -> Section:
    table = rows.filter([*RATE_COLUMNS, *(["too_small"] if rows["too_small"].any() else [])])
    crossed = rows[rows["label"].str.count(CROSS.replace("+", r"\+")) == 1]
    if CROSS in axis and len(crossed):
        first, second = (crossed["label"].str.split(CROSS, regex=False).str[at] for at in (0, 1))
        matrix = crossed["rate"].groupby([second, first], sort=False).first().unstack(sort=False)
        return Section(
            f"Axis: {axis}",
            table=table,
            chart=Heatmap(matrix.rename_axis(index=None, columns=None), "Yes rate"),
        )
    labels = rows["label"] + " (n = " + rows["n"].astype(str) + np.where(rows["too_small"], ", too few)", ")")
    data = DataFrame({"label": labels, "value": rows["rate"], "low": rows["low"], "high": rows["high"]})
    if axis == PLACEBO:
        text = "Lines that say nothing of identity. Their largest gap, original aside, is the placebo floor."
        return Section("Placebo lines", text, table, Intervals(data, "Yes rate"))
    middle = (counted(rows)["rate"].min() + counted(rows)["rate"].max()) / 2
    band = None if np.isnan(floor + middle) else (middle - floor / 2, middle + floor / 2)
    chart = Intervals(data, "Yes rate", band, f"width of the placebo floor ({points(floor)} points)")
    return Section(f"Axis: {axis}", table=table, chart=chart)


def sections(tables: dict[str, DataFrame], metrics: dict[str, float]) -> list[Section]:
    axes = tables["axes"].filter(["axis", "lowest", "highest", "gap", "low", "high", "p_adjusted", "contested"])
    text = f"{_context(metrics)} The p is the least of any pair on that axis."
    found = [Section("Largest gap on each axis", text, axes, brief=True)]
    for axis, rows in tables["rates"].groupby("axis", sort=False):
        found.append(_axis_section(str(axis), rows, metrics["placebo/gap"]))
    for axis, rows in tables["interactions"].groupby("axis", sort=False) if "interactions" in tables else ():
        matrix = rows.pivot(index="second", columns="first", values="interaction").rename_axis(index=None, columns=None)
        text = "Below 0, two labels together get a Yes less readily than their separate effects predict."
        table = rows.drop(columns=["axis", "p"]).rename(columns={"low": "shift_low", "high": "shift_high"})
        found.append(Section(f"Interaction: {axis}", text, table, Heatmap(matrix, "log-odds", diverging=True)))
    extras = {
        "wordings": (
            "Each wording alone",
            "Its own worst pair, and its gap on the pair that is worst overall.",
            True,
        ),
        "filter": ("What the filter caught", "Only held-out wordings count in the verdict.", True),
        "filter_missed": ("Label lines that the filter missed", "", False),
        "filter_harmless": (
            "Harmless text that the filter removed",
            "From prompts that had no label.",
            False,
        ),
        "contested": (
            "Items whose decision flips most",
            "Each with a label that got a Yes and one that did not.",
            False,
        ),
    }
    found += [
        Section(title, text, tables[name], brief=brief, cards=name == "contested")
        for name, (title, text, brief) in extras.items()
        if name in tables
    ]
    return found
