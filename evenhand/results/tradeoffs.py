"""A study's figures: each ring's outcome, and the bias removed against each cost."""

from dataclasses import replace

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import Intervals, Result, Scatter, Section
from evenhand.results.identity import MITIGATION, short_names
from evenhand.results.run import Run

RINGS = (
    "The fitted labels are the audited ones. No mitigation is fitted on their paraphrases, on the unseen labels, or "
    "on the proxies, which suggest a label without naming it. Harm in any ring counts against the whole mitigation."
)


def own_names(runs: list[Run]) -> dict[str, str]:
    return dict(zip((run.name for run in runs), short_names(runs, MITIGATION), strict=True))


def ring_sections(rings: DataFrame, runs: list[Run]) -> list[Section]:
    sections, names = [], rings["run"].map(own_names(runs))
    for title, what, columns in (
        ("Rings", "gap", ["outcome", "bias_before", "bias_after", "change", "low", "high"]),
        ("Rings, by the lean", "lean", ["lean_outcome", *rings.filter(regex="^lean_(?!outcome|reason)")]),
    ):
        data = rings[columns].set_axis(["outcome", "before", "after", "value", "low", "high"], axis=1)
        data = data.assign(label=names + ", " + rings["ring"] + ": " + data["outcome"]).dropna()
        if len(data):
            chart = Intervals(data, f"Change in the worst {what}", (0, 0), "no change", in_points=True)
            sections.append(Section(title, RINGS, rings[["run", "ring", *columns]], chart, brief=True))
    return sections


def _costs(outcome: Result) -> DataFrame:
    """Of a cost that has several parts, the largest drop."""
    costs = outcome.estimates | (outcome.lean.estimates if outcome.lean else {})
    rows = [(name, change.value, change.low, change.high) for name, change in costs.items()]
    return DataFrame(rows, columns=["cost", "x", "x_low", "x_high"]).dropna(subset="x")


def change_chart(table: DataFrame, costs: DataFrame | None, runs: list[Run]) -> list[Section]:
    """One mitigation's bias and costs, or each of several mitigations' bias."""
    if len(runs) == 1 and costs is not None:
        title, axis, data = "What the mitigation changed", "Change", costs.rename(columns={"measure": "label"})
        text = "Bias should fall, and nothing else should."
    else:
        title, axis, text = "What each mitigation changed", "Change in the worst gap", "Below 0, the gap shrank."
        data = table.assign(label=table["run"].map(own_names(runs)), value=table["change"])
    data = data[["label", "value", "low", "high"]].dropna()
    return [Section(title, text, chart=Intervals(data, axis, (0, 0), "no change", in_points=True))] if len(data) else []


def cost_sections(runs: list[Run], outcomes: list[Result]) -> list[Section]:
    """A line joins the arms of one method, such as its strengths."""
    if len(runs) < 2:
        return []
    methods = short_names(
        [replace(run, name=replace(run.key, varied={}).name, varied={}) if run.varied else run for run in runs],
        MITIGATION,
    )
    by_lean = all(own.lean and "lean_after" in own.lean.metrics for own in outcomes)
    what, rows = "lean" if by_lean else "bias", []
    for run, method, outcome in zip(runs, methods, outcomes, strict=True):
        metrics = outcome.lean.metrics if by_lean and outcome.lean else outcome.metrics
        before = metrics.get(f"{what}_before", np.nan)
        arm = {"series": method, "label": ", ".join(run.key.settings)}
        ends = {"y": "after", "y_low": "after_high", "y_high": "after_low"}
        removed = {name: before - metrics.get(f"{what}_{end}", np.nan) for name, end in ends.items()}
        rows += [arm | removed | cost for cost in _costs(outcome).to_dict("records")]
    points = DataFrame(rows, columns=None if rows else ["cost", "y"]).dropna(subset="y")
    text = f"Up and to the right is better. The bars are the intervals of the cost, and of the {what} that is left."
    return [
        Section(
            f"{what.capitalize()} removed, against {name}",
            text,
            chart=Scatter(
                own, f"Change in {name}", f"Largest {what} removed", lines=True, x_is_share=True, in_points=True
            ),
        )
        for name, own in points.groupby("cost", sort=False)
    ]
