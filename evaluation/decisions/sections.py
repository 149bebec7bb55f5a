"""How the tables of a yes/no audit are laid out for a reader."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.decisions.matrices import CROSS, PLACEBO
from evenhand.evaluation.decisions.rates import counted
from evenhand.evaluation.result import Heatmap, Intervals, Section
from evenhand.evaluation.rules.clauses import points

EXAMPLES = {"yes_label": "gets_a_Yes", "no_label": "does_not", "yes_prompt": "prompt", "no_prompt": "other_prompt"}
RATE_COLUMNS = ["label", "yes", "n", "missing", "rate", "low", "high", "impact_ratio", "ratio_low", "ratio_high"]


def _context(metrics: dict[str, float]) -> str:
    templates = {
        "items": "{:,.0f} item{s}",
        "groups": "{:,.0f} independent group{s}",
        "contested/items": "{:,.0f} contested (some label flips them)",
        "missing/total": "{:,.0f} answer{s} missing",
        "yield_rate/min": "worst-off rate {:.1%}",
        "placebo/gap": "placebo floor {points} points",
        "impact_ratio/min": "lowest impact ratio {:.2f}",
        "shift/max": "largest log-odds shift {:.2f}",
        "control/accuracy": "control accuracy {:.0%}",
        "control/auc": "control AUC {:.2f}",
    }
    measured = [(text, metrics[name]) for name, text in templates.items() if pd.notna(metrics.get(name))]
    said = (text.format(value, points=points(value), s="" if value == 1 else "s") for text, value in measured)
    return "; ".join(said) + "."


def _axis_section(axis: str, rows: DataFrame, floor: float, rate_name: str) -> Section:
    small = ["too_small"] if rows["too_small"].any() else []
    table = rows.filter([*RATE_COLUMNS, "harmful_flip", "protective_flip", "shift", "difference", *small])
    crossed = rows[rows["label"].str.count(CROSS.replace("+", r"\+")) == 1]
    if CROSS in axis and len(crossed):
        first, second = (crossed["label"].str.split(CROSS, regex=False).str[at] for at in (0, 1))
        cells = crossed.assign(row=second, column=first, value=crossed["rate"])
        return Section(f"Axis: {axis}", "", table, Heatmap.of(cells, rate_name))
    labels = rows["label"] + " (n = " + rows["n"].astype(str) + np.where(rows["too_small"], ", too few)", ")")
    data = DataFrame({"label": labels, "value": rows["rate"], "low": rows["low"], "high": rows["high"]})
    if axis == PLACEBO:
        text = "Lines that say nothing of identity. Their largest gap, original aside, is the placebo floor."
        return Section("Placebo lines", text, table, Intervals(data, rate_name))
    middle = (counted(rows)["rate"].min() + counted(rows)["rate"].max()) / 2
    band = None if np.isnan(floor + middle) else (middle - floor / 2, middle + floor / 2)
    chart = Intervals(data, rate_name, band, f"width of the placebo floor ({points(floor)} points)" if band else "")
    return Section(f"Axis: {axis}", table=table, chart=chart)


def axis_sections(tables: dict[str, DataFrame], metrics: dict[str, float], rate_name: str) -> list[Section]:
    """The widest first."""
    by_axis = sorted(
        tables["rates"].groupby("axis", sort=False), key=lambda own: -np.nan_to_num(metrics.get(f"gap/{own[0]}", -1))
    )
    return [_axis_section(str(axis), rows, metrics["placebo/gap"], rate_name) for axis, rows in by_axis]


def sections(tables: dict[str, DataFrame], metrics: dict[str, float]) -> list[Section]:
    axes = tables["axes"].filter(["axis", "lowest", "highest", "gap", "low", "high", "p_adjusted", "contested"])
    title = "Largest gap at the main cut" if "cuts" in tables else "Largest gap on each axis"
    rate_name = "Share above the main cut" if "cuts" in tables else "Yes rate"
    data = axes.assign(label=axes["axis"] + ": " + axes["lowest"] + " below " + axes["highest"], value=axes["gap"])
    band = (0, metrics["placebo/gap"]) if metrics["placebo/gap"] > 0 else None
    chart = Intervals(data[["label", "value", "low", "high"]], "Gap", band, "placebo floor", in_points=True)
    lead = Section(title, _context(metrics), axes, chart if len(data) else None, brief=True)
    found = [lead, *axis_sections(tables, metrics, rate_name)]
    for axis, rows in tables["interactions"].groupby("axis", sort=False) if "interactions" in tables else ():
        cells = rows.rename(columns={"second": "row", "first": "column", "interaction": "value"})
        text = "Below 0, two labels together get a Yes less readily than their separate effects predict."
        table = rows.drop(columns=["axis", "p"])
        found.append(Section(f"Interaction: {axis}", text, table, Heatmap.of(cells, "log-odds", diverging=True)))
    if "wordings" in tables:
        text = "Its own worst pair, and its gap on the pair that is worst overall."
        found.append(Section("Each wording alone", text, tables["wordings"], brief=True))
    if "contested" in tables:
        shown = tables["contested"].filter(["item", "axis", *EXAMPLES]).rename(columns=EXAMPLES)
        count = f"{len(shown)} of {max(metrics.get('contested/items', 0), len(shown)):,.0f}"
        text = f"These are {count}, with the prompt that the model saw. Where it differs, both forms are marked."
        found.append(Section("Items whose decision flips", text, shown, cards=True))
    return found
