"""Keeps a mitigation from being tested on what it was made from.

Deleting a known label line gives a gap of 0 and proves nothing. The runner marks the rows whose text a mitigation
changed (`text_edited`) and the runs that were `fitted`. The experiment marks the rows that are `held_out`.
"""

from dataclasses import replace

from pandas import DataFrame, Series

from evenhand.evaluation.checks import Check, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.records import filled, flagged, is_control

NAME = "held-out text"
NOT_HELD_OUT = (
    "the mitigation changes the text, and met only text that it may have been made from "
    "(mark other text as held_out, as experiment.domain=proxies does)"
)


def fresh_rows(records: DataFrame, mitigated: DataFrame) -> tuple[Series, list[Check]]:
    """The rows of `records` on which to judge the run that made `mitigated`, and the check that says why."""
    everything = Series(True, records.index)
    if not {"text_edited", "filter_removed", "fitted"} & set(mitigated):
        return everything, []
    changed = (flagged(mitigated, "text_edited") | filled(mitigated, "filter_removed")) & ~is_control(mitigated)
    edits = changed.any() or {"filter_removed", "held_out"} <= set(mitigated)
    fitted = flagged(mitigated, "fitted").any()
    if not edits and not fitted:
        return everything, []
    trained_on = fitted and flagged(mitigated, "in_training")[flagged(mitigated, "held_out")].any()
    fresh = flagged(records, "held_out") & (not trained_on)
    if (fresh & ~is_control(records)).any():
        return fresh | is_control(records), [Check(NAME, Status.PASS, "only held-out text can earn it a pass")]
    if edits:
        return everything, [Check(NAME, Status.FAIL, NOT_HELD_OUT)]
    return everything, [Check(NAME, Status.NOT_CHECKED, "it was fitted on other items, but in the same words")]


def with_known_text(fresh: Evidence, whole: Evidence) -> Evidence:
    """All the text can still show a bias, fail a check or have a cost."""
    contrasts = [
        replace(stated, name=f"{stated.name}, in all text", family=stated.family or stated.name, role="fails")
        for stated in whole.contrasts
        if stated.role == "decides"
    ]
    checks = [check for check in whole.checks if check.bars and check not in fresh.checks]
    costs = [replace(cost, part=", ".join(filter(None, [cost.part, "in all text"]))) for cost in whole.costs]
    return replace(fresh.joined(Evidence((), checks, costs)), contrasts=[*fresh.contrasts, *contrasts])
