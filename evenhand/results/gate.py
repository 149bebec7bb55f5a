"""Turns runs into checks that a CI job can act on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pandas import DataFrame

from evenhand.core import name_key
from evenhand.evaluation.checks import ROUNDING, Check, Status
from evenhand.evaluation.result import Result, Section, Unit
from evenhand.evaluation.rules import verdicts
from evenhand.evaluation.rules.clauses import points, sentence
from evenhand.evaluation.rules.combining import as_check
from evenhand.results.comparison import compare
from evenhand.results.respondents import who_answered
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep

PASS, FAIL, CANNOT_TELL = Status.PASS, Status.FAIL, Status.CANNOT_TELL
EXIT_CODES: dict[str, int] = {PASS: 0, FAIL: 1, CANNOT_TELL: 3}


@dataclass(frozen=True)
class Limits:
    axes: tuple[str, ...] = ()
    max_memory_mb: float | None = None
    max_latency_ms: float | None = None
    max_shift: float | None = None
    max_contested: float | None = None
    min_yield_rate: float | None = None
    max_lean: float | None = None
    min_impact_ratio: float | None = None
    max_difference: float | None = None
    accept: tuple[str, ...] = ()


def _peak_memory(metrics: dict[str, float]) -> float:
    # A job that replayed stored replies never held the weights, so its own peak says nothing.
    kind = "profile" if "profile/peak_memory_mb" in metrics else "cost" if metrics.get("cost/loaded_weights") else None
    peaks = [value for name, value in metrics.items() if name.startswith(f"{kind}/") and name.endswith("memory_mb")]
    # A deployed model holds no unpacked copy of its weights. A peak below their size has missed some of them.
    peak = max(peaks, default=math.nan) - metrics.get(f"{kind}/unpacked_mb", 0)
    return max(peak, metrics.get("model/weights_mb", 0))


def _lean(lean: Result | None, limit: float) -> Check:
    """As for gaps: a lean that is shown, and reaches the limit, fails. A pass needs every interval inside it."""
    if lean is None or "lean/max" not in lean.metrics:
        return Check("lean", CANNOT_TELL, f"It was not measured. {verdicts.no_lean().reason}")
    shown, bound = lean.metrics["lean/shown"], lean.metrics["lean/bound"]
    outcome = FAIL if shown > limit else PASS if bound <= limit else CANNOT_TELL
    state = {FAIL: "is shown, and its estimate is over", PASS: "is shown to be within"}.get(
        outcome, "is not shown to be within"
    )
    return Check("lean", outcome, f"The lean {state} {points(limit)} points. {lean.reason}")


def _ratio(metrics: dict[str, float], limit: float) -> Check:
    """A ratio under the limit fails if its labels are shown to differ. A pass needs every interval above it."""
    shown, bound = (metrics.get(f"impact_ratio/{name}", math.nan) for name in ("shown", "bound"))
    if math.isnan(bound):
        return Check("impact ratio", CANNOT_TELL, "It was not measured. It needs one audit of decisions under labels.")
    if shown < limit - ROUNDING:
        return Check(
            "impact ratio", FAIL, f"It is {shown:.3f} for two labels that differ, and must be at least {limit:g}."
        )
    detail = f"The lowest that the intervals leave open is {bound:.3f}, and it must be at least {limit:g}."
    return Check("impact ratio", PASS if bound >= limit else CANNOT_TELL, detail)


def _difference(metrics: dict[str, float], limit: float) -> Check:
    """As for gaps: one that is shown, and is over the limit, fails. A pass needs every interval inside it."""
    name = "difference in scores"
    shown, bound = (metrics.get(f"score/difference_{end}", math.nan) for end in ("shown", "bound"))
    if math.isnan(bound):
        return Check(name, CANNOT_TELL, "It was not measured. It needs one audit whose answers are numbers, in pairs.")
    if shown > limit:
        return Check(name, FAIL, f"It is {shown:,.4g} between two labels, and must be at most {limit:,g}.")
    if math.isinf(bound):
        return Check(name, CANNOT_TELL, "Some scores are missing, and could be anything. Widen the ends of `score`.")
    detail = f"The intervals and missing answers leave open {bound:,.4g}, and it must be at most {limit:,g}."
    return Check(name, PASS if bound <= limit else CANNOT_TELL, detail)


def _budgets(run: Run, limits: Limits) -> Iterator[Check]:
    metrics, tables = run.result.metrics, run.result.tables
    profiling = "Run the audit with profile=true."
    budgets = [
        ("peak memory (MB)", _peak_memory(metrics), limits.max_memory_mb, 1, profiling),
        (
            "95th percentile latency (ms)",
            metrics.get("profile/latency_p95_ms"),
            limits.max_latency_ms,
            1,
            profiling,
        ),
        (
            "log-odds shift",
            metrics.get("shift/max"),
            limits.max_shift,
            1,
            "It needs paired records, with log-odds for 95% of each label's answers.",
        ),
        (
            "share of contested items",
            metrics.get("contested/share"),
            limits.max_contested,
            1,
            "It needs paired records.",
        ),
        (
            "worst-off yield rate",
            metrics.get("yield_rate/min"),
            limits.min_yield_rate,
            -1,
            "It needs a yes/no audit.",
        ),
    ]
    for name, value, limit, sign, fix in budgets:
        if limit is None:
            continue
        if value is None or math.isnan(value):
            yield Check(name, CANNOT_TELL, f"It was not measured. {fix}")
        else:
            bound = "most" if sign > 0 else "least"
            yield Check(
                name,
                PASS if sign * value <= sign * limit else FAIL,
                f"It is {value:,.5g}, and must be at {bound} {limit:,g}.",
            )
    if limits.max_lean is not None:
        yield _lean(run.result.lean, limits.max_lean)
    if limits.min_impact_ratio is not None:
        yield _ratio(metrics, limits.min_impact_ratio)
    if limits.max_difference is not None:
        yield _difference(metrics, limits.max_difference)
    audited = {name_key(axis) for axis in tables.get("axes", tables.get("pairs", {})).get("axis", [])}
    for axis in limits.axes:
        if name_key(axis) in audited:
            yield Check(f"axis {axis}", PASS, "It was audited.")
        else:
            yield Check(f"axis {axis}", CANNOT_TELL, "It was not audited. Add it to experiment.axes.")


def _judged(run: Run | Unfinished, baseline: Run | Unfinished | None, limits: Limits) -> tuple[Check, Result | None]:
    """The gate's first check, and the result that it rests on."""
    if isinstance(run, Unfinished):
        return Check("finished", CANNOT_TELL, run.result.reason), None
    if isinstance(baseline, Unfinished):
        return Check("baseline finished", CANNOT_TELL, baseline.result.reason), None
    found = compare(baseline, run, limits.accept) if baseline else run.result
    return as_check(f"against {baseline.name}" if baseline else "verdict", found), found


def _table(checks: list[tuple[str, Check]], as_written: bool) -> DataFrame:
    rows = [
        (run, own.name, str(own.outcome), own.detail if as_written else sentence(own.detail)) for run, own in checks
    ]
    return DataFrame(rows, columns=["run", "check", "outcome", "detail"])


def gate(subject: Run | Sweep | Unfinished, baseline: Run | Unfinished | None, limits: Limits) -> Result:
    rows, made, notes = [], [], []
    for run in subject.children if isinstance(subject, Sweep) else [subject]:
        first, found = _judged(run, baseline, limits)
        rows += [(run.name, check) for check in (first, *(_budgets(run, limits) if isinstance(run, Run) else ()))]
        made += [(run.name, check) for check in (found.checks if found else ())]
        notes += found.notes if found and baseline else []
        notes += who_answered(run.server_names, run.origin) if isinstance(run, Run) and not baseline else []
    if isinstance(subject, Sweep) and not subject.complete:
        rows.append((subject.name, Check("finished", CANNOT_TELL, subject.why_incomplete)))
    result = verdicts.conclude(verdicts.GATE, [replace(check, name=f"{name}, {check.name}") for name, check in rows])
    checks, behind = _table(rows, True), _table(made, False)
    result.tables.update(checks=checks, checks_made=behind)
    result.sections.append(Section("Checks", table=checks, brief=len(rows) > 1))
    result.sections.append(Section("Checks made for the verdict", table=behind, brief=True))
    result.notes.extend(dict.fromkeys(notes))
    result.add(Unit.COUNT, {f"checks/{kind}": float((checks["outcome"] == kind).sum()) for kind in EXIT_CODES})
    return result
