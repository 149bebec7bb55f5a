"""Two runs' evidence on the cases that they share, and what one of them lacks."""

from dataclasses import dataclass, replace

from evenhand.core import RecordsError
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING, Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.result import FAILS, Result
from evenhand.evaluation.rules.clauses import as_clause
from evenhand.evaluation.rules.measures import Measure, cases_of, shared_cases, with_strata
from evenhand.evaluation.rules.rings import OUTER
from evenhand.evaluation.rules.standing import standing_checks


@dataclass(frozen=True)
class Both:
    """`old` and `new` have equal rows and columns. `checks` are what the new run needs for a pass."""

    old: list[Measure]
    new: list[Measure]
    checks: list[Check]


def nothing_shared(what: str) -> RecordsError:
    return RecordsError(f"These runs do not compare: they share no {what}. Run both with the same experiment settings.")


def _parts(measures: list[Measure]) -> set[str]:
    parts = set()
    for measure in (measure for measure in measures if measure.stated.role == "decides"):
        labels = (f"the label '{label}' ({measure.name})" for label in measure.counted)
        parts |= {measure.name} if measure.is_rate else set(labels)
        for level in measure.cases.index.names[1:]:
            parts |= {f"the {level} '{name}'" for name in measure.cases.index.unique(level)}
    return parts


def _lost(before: Evidence, after: Evidence) -> list[str]:
    """The baseline's checks and rings that the new run lacks, and cases of a cost that are gone."""
    made = {check.name for check in after.checks if check.outcome != Status.NOT_CHECKED}
    # The new run may have nothing to set aside.
    lost = [
        f"the baseline made the check of {check.name}, and this run cannot"
        for check in before.checks
        if check.outcome != Status.NOT_CHECKED and check.name not in made
        if check.kind != Kind.COVERAGE
    ]
    lost += [
        f"the baseline asked the {OUTER[ring]}, and this run did not; add experiment.rings=true"
        for ring, own in before.rings.items()
        if own and not after.rings.get(ring)
    ]
    kept = {cost.title: cost for cost in after.costs}
    # Without scores there is no lean to keep, and `compare` says so.
    for cost in (cost for cost in before.costs if cost.counts is None and cost.by != "lean"):
        cases, later = cases_of(cost.title, cost.terms), kept.get(cost.title)
        shared = len(shared_cases(cases, cases_of(cost.title, later.terms))[0]) if later else 0
        if len(cases) - shared > (MOST_MISSING + ROUNDING) * len(cases):
            lost.append(f"this run has only {shared:,} of the baseline's {len(cases):,} cases for {cost.title}")
    return lost


def _carried(before: Evidence, standing: list[Check]) -> list[Check]:
    """The new run's checks, and the baseline's on coverage. A doubt that the baseline raised too is no change."""
    known = {check.name: check.found for check in before.checks if check.outcome == Status.CANNOT_TELL}

    def is_known(check: Check) -> bool:
        old = check.name in known and check.found <= known[check.name]
        return old and check.outcome == Status.CANNOT_TELL and check.kind != Kind.COVERAGE

    # The whole run may only repeat what its shared items show.
    distinct = {(check.outcome, check.detail): check for check in reversed(standing)}.values()
    checks = [replace(own, outcome=Status.NOT_CHECKED) if is_known(own) else own for own in reversed(distinct)]
    return checks + [
        replace(check, name=f"{check.name}, in the baseline", detail=f"in the baseline, {check.detail}")
        for check in before.checks
        if check.kind == Kind.COVERAGE and check.bars and check not in standing
    ]


def whole_run_checks(baseline: Result, run: Result) -> list[Check]:
    """What a run's own verdict shows, on all its items, that those which it shares with its baseline may not."""
    name = "the whole run"
    if run.verdict in FAILS and baseline.verdict not in FAILS:
        detail = f"the run is biased, and its baseline is not: {as_clause(run.reason).removesuffix('.')}"
        return [Check(name, Status.CANNOT_TELL, detail, kind=Kind.COVERAGE)]
    unsound = [check for check in run.checks if check.fails and check.kind in {Kind.COMPETENCE, Kind.ANSWERS}]
    return [replace(check, name=name) for check in {check.kind: check for check in reversed(unsound)}.values()]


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
    if before.stopped_early or after.stopped_early:
        lacking.insert(0, "a run that stopped early cannot earn a pass")
    whole = "the runs have the same labels, strata and checks, and share their items"
    coverage = Check(
        "coverage", Status.CANNOT_TELL if lacking else Status.PASS, [*lacking, whole][0], kind=Kind.COVERAGE
    )
    # They are made on all that the run has, shared or not.
    standing = _carried(before, standing_checks(after, with_strata(whole_new), alpha))
    return Both(with_strata(old), with_strata(new), [*standing, coverage])
