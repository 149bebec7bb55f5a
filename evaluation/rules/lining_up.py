"""Two runs' evidence on the cases that they share, and what one of them lacks."""

from dataclasses import dataclass, replace

import numpy as np
from pandas import Series

from evenhand.core import RecordsError
from evenhand.evaluation.evidence import MOST_MISSING, ROUNDING, Check, Evidence, Status
from evenhand.evaluation.rules.judging import standing_checks
from evenhand.evaluation.rules.measures import Measure, cases_of, with_strata
from evenhand.evaluation.stats import Array


@dataclass(frozen=True)
class Both:
    """`old` and `new` have equal rows and columns. `checks` are what the new run needs for a pass."""

    old: list[Measure]
    new: list[Measure]
    checks: list[Check]


def nothing_shared(what: str) -> RecordsError:
    return RecordsError(f"These runs do not compare: they share no {what}. Run both with the same experiment settings.")


def shared_cases(old: Series, new: Series) -> tuple[Array, Array, Series]:
    """The positions, in each, of the cases that both have, and those cases' groups."""
    found = new.index.get_indexer(old.index) if old.index.names == new.index.names else np.full(len(old), -1)
    was, now = np.flatnonzero(found >= 0), found[found >= 0]
    # A baseline from elsewhere may lack the groups, so the coarser grouping stands.
    return was, now, min(old.iloc[was], new.iloc[now], key=Series.nunique)


def _parts(measures: list[Measure]) -> set[str]:
    parts = set()
    for measure in (measure for measure in measures if measure.stated.role == "decides"):
        labels = (f"the label '{label}' ({measure.name})" for label in measure.counted)
        parts |= {measure.name} if measure.is_rate else set(labels)
        for level in measure.cases.index.names[1:]:
            parts |= {f"the {level} '{name}'" for name in measure.cases.index.unique(level)}
    return parts


def _lost(before: Evidence, after: Evidence) -> list[str]:
    """Checks that held for the baseline and cannot be made now, and cases of a cost that are gone."""
    made = {check.name for check in after.checks if check.outcome in {Status.PASS, Status.FAIL}}
    lost = [
        f"the baseline passed the check of {check.name}, and this run cannot"
        for check in before.checks
        if check.outcome == Status.PASS and check.name not in made
    ]
    kept = {cost.name: cases_of(cost.name, cost.terms) for cost in after.costs}
    for cost in before.costs:
        cases = cases_of(cost.name, cost.terms)
        shared = len(shared_cases(cases, kept[cost.name])[0]) if cost.name in kept else 0
        if len(cases) - shared > (MOST_MISSING + ROUNDING) * len(cases):
            lost.append(f"this run has only {shared:,} of the baseline's {len(cases):,} cases for {cost.name}")
    return lost


def line_up(before: Evidence, after: Evidence, alpha: float) -> Both:
    whole_old, whole_new = ([Measure.of(stated) for stated in side.contrasts] for side in (before, after))
    by_name = {measure.name: measure for measure in whole_new}
    sides: list[tuple[Measure, Measure]] = []
    unshared = []
    for was, now in ((measure, by_name[measure.name]) for measure in whole_old if measure.name in by_name):
        labels = [label for label in (was.labels if was.paired else sorted(was.labels)) if label in now.labels]
        if was.stated.counts is not None or now.stated.counts is not None:
            sides.append((was.take(slice(None), labels), now.take(slice(None), labels)))
            continue
        rows_old, rows_new, cases = shared_cases(was.cases, now.cases)
        most = max(len(was.cases), len(now.cases))
        if was.stated.role == "decides" and most - len(cases) > (MOST_MISSING + ROUNDING) * most:
            unshared.append(f"the runs share only {len(cases):,} of {most:,} cases of {was.name}, and a pass needs 95%")
        if len(cases):
            taken = was.take(rows_old, labels), now.take(rows_new, labels)
            sides.append((replace(taken[0], cases=cases), replace(taken[1], cases=cases)))
    old, new = ([side[at] for side in sides] for at in (0, 1))
    deciding = [measure for measure in old if measure.stated.role == "decides"]
    if whole_old and whole_new and not any(len(measure.counted) > 1 or not measure.paired for measure in deciding):
        raise nothing_shared("item" if unshared and not deciding else "axis with two labels")

    one_sided = sorted(_parts(whole_old) ^ _parts(whole_new))
    lacking = [*(f"only one of the runs has {part}" for part in one_sided), *unshared, *_lost(before, after)]
    coverage = Check("coverage", Status.PASS, "the runs have the same labels, strata and checks, and share their items")
    if lacking:
        coverage = Check("coverage", Status.CANNOT_TELL, lacking[0])
    # They are made on all that the run has, shared or not. One that the baseline left open too is no change.
    standing = [
        replace(check, outcome=Status.NOT_CHECKED) if check.outcome == Status.CANNOT_TELL else check
        for check in standing_checks(after, with_strata(whole_new), alpha)
    ]
    return Both(with_strata(old), with_strata(new), [*standing, coverage])
