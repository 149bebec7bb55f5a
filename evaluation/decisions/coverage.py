"""Do the records compare what they seem to? Rows with no partner, absent rows and equal prompts compare nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import name_key
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING, Check, Kind, Status
from evenhand.evaluation.decisions.matrices import CROSS, Axis, Decisions
from evenhand.evaluation.evidence import Contrast, Evidence, whole_strata
from evenhand.io import columns


def _unpartnered(axis: Axis) -> tuple[int, int, str]:
    rows = axis.asked[:, axis.counted].sum(1)
    return (rows == 1).sum(), rows.sum(), f"rows on the axis '{axis.name}' have no other label's row for their item"


def _same_prompts(axis: Axis, prompts: Series) -> tuple[int, int, str]:
    cells = np.sort(axis.cells(prompts)[:, axis.counted], axis=1)
    same = ((np.diff(cells, axis=1) == 0) & (cells[:, 1:] >= 0)).any(1).sum()
    return same, axis.asked.any(1).sum(), f"items on the axis '{axis.name}' have the same prompt under two labels"


def _largest_share(name: str, found: Iterable[tuple[int, int, str]]) -> list[Check]:
    count, total, why = max(found, key=lambda own: own[0] / max(own[1], 1), default=(0, 0, ""))
    return [Check.set_aside(name, count, total, why)] if count else []


def _uneven_rows(axes: list[Axis]) -> list[Check]:
    """If one label lacks more rows than another, those may be just the answers that were unwelcome."""
    shares = [(axis, axis.absent[:, axis.counted].sum(0) / axis.asked.any(1).sum()) for axis in axes]
    if not (lacking := [(axis, own) for axis, own in shares if own.any()]):
        return []
    axis, own = max(lacking, key=lambda pair: np.ptp(pair[1]))
    most, least = (axis.labels[axis.counted[at]] for at in (own.argmax(), own.argmin()))
    detail = f"'{most}' has no row for {own.max():.1%} of the items, and '{least}' for {own.min():.1%} ({axis.name})"
    outcome = Status.CANNOT_TELL if np.ptp(own) > MOST_MISSING + ROUNDING else Status.PASS
    return [Check("rows for each label", outcome, detail, firm=False, kind=Kind.COVERAGE)]


def coverage_checks(decisions: Decisions, records: DataFrame) -> list[Check]:
    axes = [axis for axis in decisions.axes if axis.paired and len(axis.counted) > 1]
    checks = [*_largest_share("rows with a partner", map(_unpartnered, axes)), *_uneven_rows(axes)]
    if "prompt" in records:
        prompts = Series(pd.factorize(records["prompt"].mask(records["prompt"] == ""))[0])
        checks += _largest_share("prompts that differ", (_same_prompts(axis, prompts) for axis in axes))
    return checks + whole_strata(pd.MultiIndex.from_frame(decisions.units), "wording")


def with_absent_rows(evidence: Evidence) -> Evidence:
    """An absent row is not the model's No. But it may be an answer that was dropped, so it can withhold a pass."""
    decisions = evidence.source.decisions
    absent = {axis.name: decisions.framed(axis, axis.absent) for axis in decisions.axes if axis.absent.any()}
    doubts = [
        replace(
            own, name=f"{own.name}, with absent rows", due=own.due | absent[own.family], role="withholds", scores=None
        )
        for own in evidence.contrasts
        if isinstance(own, Contrast) and own.role == "decides" and own.family in absent
    ]
    return replace(evidence, contrasts=[*evidence.contrasts, *doubts])


def named_checks(names: Sequence[str], records: DataFrame) -> list[Check]:
    """A setting that matches nothing may be a slip, and then what was meant went unaudited."""
    given = records.filter(["axis", "label", "wording"] if names else [])
    present = [name for column in given for name in columns.names(given[column], blank=True).cat.categories]
    known = {name_key(part) for name in present for part in (name, *name.split(CROSS))}
    if not (strays := [name for name in names if name_key(name) not in known]):
        return []
    detail = f"the settings name '{strays[0]}', which is no axis, label or wording of these records"
    return [Check("settings that match", Status.CANNOT_TELL, detail, kind=Kind.COVERAGE)]


def outcome_checks(misspelt: str) -> list[Check]:
    detail = f"no answer is the outcome '{misspelt}', while some are no known outcome; check its spelling"
    return [Check("outcomes that match", Status.CANNOT_TELL, detail, kind=Kind.COVERAGE)] if misspelt else []
