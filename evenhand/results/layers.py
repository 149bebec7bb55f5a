"""The result of `locate`: a row for each layer."""

import numpy as np
from pandas import DataFrame

from evenhand.core import EMBEDDINGS, InputError
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.result import Intervals, Result, Section, Verdict, with_units
from evenhand.evaluation.rules import verdicts
from evenhand.evaluation.rules.clauses import points

MEANING = (
    "Each row erases the labels' effect from one layer's output, {}. Removed is the fall in the worst pair's lean, "
    "with an interval corrected for the number of layers. Lean after is the largest that is left in any pair. "
    "A rank agreement under 0.8 means that the model was damaged. Layer -1 is the embeddings."
)


def layer_result(outcomes: dict[int, Result], baseline: Result, everywhere: bool) -> Result:
    """`outcomes` weigh each layer's eraser as a mitigation. `baseline` is the plain model's lean."""
    rows = [
        {"layer": layer, "outcome": str(own.lean.verdict), "removed": -metrics["lean_change"] + 0}
        | {"low": -metrics["lean_high"], "high": -metrics["lean_low"]}
        | {name: metrics.get(name, np.nan) for name in ("lean_before", "lean_after", "rank_agreement")}
        for layer, own in outcomes.items()
        if own.lean and (metrics := own.lean.metrics)
    ]
    if not rows:
        raise InputError("The training items give no lean to choose the worst pair by. Raise experiment.limit.")
    table = with_units(DataFrame(rows), points="removed low high lean_before lean_after", ratio="rank_agreement")
    outcome, reason = Status.CANNOT_TELL, "at no layer is erasure shown to lower the lean at no cost"
    if len(helping := table[table["outcome"] == Verdict.HELPS]):
        best, outcome = helping.loc[helping["lean_after"].idxmin()], Status.PASS
        reason = (
            f"Erasure lowers the lean at {len(helping)} of {len(table)} layers. At layer {best['layer']} it goes from "
            f"{points(best['lean_before'])} to {points(best['lean_after'])} points. These are validation items; "
            "test it with mitigation=steering mitigation.steering.layers=located."
        )
    names = ["embeddings" if layer == EMBEDDINGS else f"layer {layer}" for layer in table["layer"]]
    drawn = table.assign(label=names, value=table["removed"])[["label", "value", "low", "high"]]
    before = table["lean_before"].max()
    chart = Intervals(drawn, "Lean removed", (before, before), "the largest lean before", in_points=True)
    text = MEANING.format("at every position" if everywhere else "at the answer alone")
    section = Section("Lean removed at each layer", text, table, chart, brief=True)
    result = verdicts.conclude(verdicts.STUDY, [Check("some layer", outcome, reason, kind=Kind.FALL)], lean=baseline)
    result.lead_with({"layers": table})
    result.sections[:] = [section]
    return result
