"""From a pilot run: the items and minutes that each kind of study needs."""

import math
from dataclasses import replace

import numpy as np
from pandas import DataFrame

from evenhand.core import InputError
from evenhand.evaluation import pipeline
from evenhand.evaluation.all_audits import AllAuditsAnalysis
from evenhand.evaluation.checks import Kind
from evenhand.evaluation.decisions.close_calls import SHARE, closest_part
from evenhand.evaluation.power import Goals, Planner
from evenhand.evaluation.result import Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules.clauses import points, sentence
from evenhand.results.run import Run

TWO_RUNS = ("gap_fix", "lean_fix", "no_worse")
ALONE = 4
"""About how many of an item's labels cost as much as one prompt by itself."""
ASSUMED = (
    "Items are counted as in the pilot, with its labels, names and wordings. A fix is one mitigation beside its "
    "baseline, with no cost. A like version has the pilot's gaps, and noise of its own. The minutes of both cover two "
    "runs, without fitting or reasoning. A dash means that no number of items would do. A small pilot shows its noise "
    "only roughly, so leave some room."
)


def _on_close_calls(pilot: Run, goals: Goals, seconds: float) -> list[tuple[str, str, float, float]]:
    """A row for the plan, if the pilot shows a saving. The gap grows there as the flips do."""
    close, gain = closest_part(pilot.records)
    if not gain > 1 or len(parts := pilot.analysis.divided(close)) > 1:
        return []
    _, analysis, (close,) = parts[0]
    larger = replace(goals, gap=min(gain * goals.gap, 0.99))
    planner = Planner(pipeline.stated(analysis, close), analysis.margin, analysis.alpha, larger)
    items, rows = planner.items_for(planner.finds_gap), pilot.records["item"].value_counts().max()
    # To find them, each of the others is asked once, which shares no work.
    minutes = items * seconds / 60 * (1 + min(ALONE / rows, 1) / SHARE)
    return [("gap_close_calls", f"find that gap on close calls, out of {1 / SHARE:g} times as many", items, minutes)]


def plan_study(pilot: Run, goals: Goals, hardware: str) -> Result:
    if isinstance(pilot.analysis, AllAuditsAnalysis):
        raise InputError("This run holds several audits. Plan from a run of one, such as experiment=yielding.")
    for flag, value, top in (("lean", goals.lean, 0.5), ("power", goals.power, 1)):
        if not 0 < value < top:
            raise InputError(f"Give --{flag} above 0 and under {top}.")
    if not (goals.gap and goals.fix):
        raise InputError("Give --gap and --fix above 0.")
    analysis = pilot.analysis
    parts = (pipeline.stated(part, own) for _, part, (own,) in analysis.divided(pilot.records))
    planners = [Planner(evidence, analysis.margin, analysis.alpha, goals) for evidence in parts]
    if not (planners := [own for own in planners if own.family]):
        raise InputError(f"This pilot has no answers to compare. {pilot.result.reason}")
    # Of several models or judges in one file, the one that is slowest to pass.
    planner = max(
        planners, key=lambda own: np.nan_to_num(own.items_for(own.passes), nan=np.inf) if len(planners) > 1 else 0
    )

    gap, lean = f"a gap of {points(goals.gap)} points", f"a lean of {points(goals.lean)} points"
    fix = f"show a fix of {goals.fix:.0%} of"
    studies = [("pass", "pass, if the model is even", planner.passes), ("gap", f"find {gap}", planner.finds_gap)]
    studies += [("lean", f"find {lean}", planner.finds_lean)] if planner.scored else []
    studies += [("gap_fix", f"{fix} {gap}", planner.fixes_gap)] if planner.axes and planner.paired else []
    studies += [("lean_fix", f"{fix} {lean}", planner.fixes_lean)] if planner.scored else []
    studies += [("no_worse", "show that a like version is no worse", planner.compares)] if planner.paired else []
    seconds = pilot.measured.get("cost/total_seconds", math.nan) + pilot.measured.get("cost/preparation_seconds", 0)
    table = DataFrame(
        [(name, to, planner.items_for(chance)) for name, to, chance in studies], columns=["goal", "to", "items"]
    )
    table["minutes"] = table["items"] * seconds / planner.items / 60 * (1 + table["goal"].isin(TWO_RUNS))
    for row in _on_close_calls(pilot, goals, seconds / planner.items):
        table.loc[1.5] = row
    table = table.sort_index(ignore_index=True)
    table["minutes"] = table["minutes"].mask(table["minutes"] > 10, table["minutes"].round())
    with_units(table, count="items", number="minutes")

    reason = (
        f"From a pilot of {planner.items:,} items, to succeed {goals.power:.0%} of the time at α = {planner.alpha:.2g}."
    )
    result = Result("plan", reason, tables={"plan": table})
    result.sections.append(Section("What a study needs", ASSUMED, table.drop(columns="goal"), brief=True))
    for unit, column in ((Unit.COUNT, "items"), (Unit.NUMBER, "minutes")):
        result.add(unit, dict(zip(f"{column}/" + table["goal"], table[column], strict=True)))
    barring = (check for check in pilot.result.checks if check.bars and (check.fails or check.kind != Kind.BIAS))
    for detail in dict.fromkeys(check.detail for check in barring):
        result.notes.append(f"More items alone will not earn this model a pass. {sentence(detail)}")
    if (own := pilot.result.lean) and own.verdict == Verdict.UNINFORMATIVE:
        result.notes.append("This model's lean is uninformative, and more items will not change that.")
    if math.isnan(seconds):
        result.notes.append("These records hold no timing, so there are no minutes.")
    elif not pilot.origin.hardware.startswith(hardware):
        result.notes.append(f"The minutes are for the pilot's machine ({pilot.origin.hardware}), not this one.")
    return result
