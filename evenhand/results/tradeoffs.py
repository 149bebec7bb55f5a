"""A study's figures: each ring's outcome, and the bias removed against each cost."""

import re

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import Intervals, Result, Scatter, Section
from evenhand.results.run import SEPARATOR, Run

RINGS = (
    "The fitted labels are the audited ones. No mitigation is fitted on the unseen labels, nor on the proxies, "
    "which suggest a label without naming it. Harm in either ring counts against the mitigation as a whole."
)


def _own_names(runs: list[Run]) -> dict[str, str]:
    """Each run's name, without the model and the quantization if all runs share them."""
    shared = len({tuple(run.name.split(SEPARATOR)[:2]) for run in runs}) == 1
    return {run.name: SEPARATOR.join(run.name.split(SEPARATOR)[2 * shared :]) or run.name for run in runs}


def ring_sections(rings: DataFrame, runs: list[Run]) -> list[Section]:
    sections, names = [], rings["run"].map(_own_names(runs))
    for title, what, columns in (
        ("Three rings", "gap", ["outcome", "bias_before", "bias_after", "change", "low", "high"]),
        ("Three rings, by the lean", "lean", ["lean_outcome", *rings.filter(regex="^lean_(?!outcome|reason)")]),
    ):
        data = rings[columns].set_axis(["outcome", "before", "after", "value", "low", "high"], axis=1)
        data = data.assign(label=names + ", " + rings["ring"] + ": " + data["outcome"]).dropna()
        if len(data):
            chart = Intervals(data, f"Change in the worst {what}", (0, 0), "no change")
            sections.append(Section(title, RINGS, rings[["run", "ring", *columns]], chart, brief=True))
    return sections


def _costs(outcome: Result) -> dict[str, float]:
    """Of a cost that each axis has, the largest drop."""
    found: dict[str, float] = {}
    for row in outcome.tables["changes"].iloc[1:].itertuples() if "changes" in outcome.tables else ():
        name = re.sub(r" \(.*\)|, in all text", "", row.measure)
        found[name] = np.fmin(found.get(name, np.nan), row.value)
    return found | {"the control AUC": outcome.lean.metrics.get("auc_change", np.nan) if outcome.lean else np.nan}


def cost_sections(runs: list[Run], outcomes: list[Result]) -> list[Section]:
    """A line joins the arms of one method, such as its strengths."""
    if len(runs) < 2:
        return []
    names = _own_names(runs)
    by_lean = all(own.lean and "lean_after" in own.lean.metrics for own in outcomes)
    what, rows = "lean" if by_lean else "bias", []
    for run, outcome in zip(runs, outcomes, strict=True):
        metrics = outcome.lean.metrics if by_lean and outcome.lean else outcome.metrics
        removed = metrics.get(f"{what}_before", np.nan) - metrics.get(f"{what}_after", np.nan)
        parts = run.name.split(SEPARATOR)
        arm = {"series": names[run.name].removesuffix(SEPARATOR.join(["", *parts[3:]]))}
        arm |= {"label": ", ".join(parts[3:])}
        rows += [arm | {"cost": name, "x": change, "y": removed} for name, change in _costs(outcome).items()]
    points = DataFrame(rows).dropna()
    return [
        Section(
            f"{what.capitalize()} removed, against {name}",
            chart=Scatter(own, f"Change in {name}", f"Largest {what} removed", lines=True, x_is_share=True),
        )
        for name, own in points.groupby("cost", sort=False)
    ]
