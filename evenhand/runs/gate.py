"""Turns runs into checks that a CI job can act on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pandas import DataFrame

from evenhand.core import name_key
from evenhand.evaluation.result import FAILS, PASSES, Result, Section
from evenhand.runs.comparison import compare
from evenhand.runs.run import Run, Unfinished
from evenhand.runs.sweep import Sweep

PASS, FAIL, CANNOT_TELL = "pass", "fail", "cannot tell"
EXIT_CODES = {PASS: 0, FAIL: 1, CANNOT_TELL: 3}


@dataclass(frozen=True)
class Limits:
    axes: tuple[str, ...] = ()
    max_memory_mb: float | None = None
    max_latency_ms: float | None = None
    max_shift: float | None = None
    max_contested: float | None = None
    min_yield_rate: float | None = None


def _peak_memory(metrics: dict[str, float]) -> float:
    # A job that replayed stored replies never held the weights, so its own peak says nothing.
    kind = "profile" if "profile/peak_memory_mb" in metrics else "cost" if metrics.get("cost/loaded_weights") else None
    peaks = [value for name, value in metrics.items() if name.startswith(f"{kind}/") and name.endswith("memory_mb")]
    return max(peaks, default=math.nan)


def _budgets(run: Run, limits: Limits) -> Iterator[tuple[str, str, str]]:
    metrics = run.result.metrics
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
            yield name, CANNOT_TELL, f"It was not measured. {fix}"
        else:
            bound = "most" if sign > 0 else "least"
            yield (
                name,
                PASS if sign * value <= sign * limit else FAIL,
                f"It is {value:,.5g}, and must be at {bound} {limit:,g}.",
            )
    audited = {name_key(axis) for axis in run.result.tables.get("axes", {}).get("axis", [])}
    for axis in limits.axes:
        if name_key(axis) in audited:
            yield f"axis {axis}", PASS, "It was audited."
        else:
            yield f"axis {axis}", CANNOT_TELL, "It was not audited. Add it to experiment.axes."


def _checks(run: Run | Unfinished, baseline: Run | Unfinished | None, limits: Limits) -> Iterator[tuple[str, str, str]]:
    if isinstance(run, Unfinished):
        yield "finished", CANNOT_TELL, run.result.reason
        return
    if isinstance(baseline, Unfinished):
        yield "baseline finished", CANNOT_TELL, baseline.result.reason
    else:
        found = compare(baseline, run) if baseline else run.result
        passed = found.verdict in PASSES and not run.stopped_early
        outcome = FAIL if found.verdict in FAILS else PASS if passed else CANNOT_TELL
        yield (
            f"against {baseline.name}" if baseline else "verdict",
            outcome,
            f"{found.verdict}: {found.reason}",
        )
    yield from _budgets(run, limits)


def gate(subject: Run | Sweep | Unfinished, baseline: Run | Unfinished | None, limits: Limits) -> Result:
    runs = subject.children if isinstance(subject, Sweep) else [subject]
    rows = [(run.name, *check) for run in runs for check in _checks(run, baseline, limits)]
    if isinstance(subject, Sweep) and not subject.complete:
        detail = f"The sweep is {subject.status}: {len(subject.runs)} of its {subject.jobs} runs finished."
        rows.append((subject.name, "finished", CANNOT_TELL, detail))
    checks = DataFrame(rows, columns=["run", "check", "outcome", "detail"])
    name, check, outcome, detail = min(rows, key=lambda row: (FAIL, CANNOT_TELL, PASS).index(row[2]))
    reason = f"{name}, {check}: {detail}" if outcome != PASS or len(rows) == 1 else f"All {len(rows)} checks passed."
    counts = {f"checks/{kind}": float((checks["outcome"] == kind).sum()) for kind in EXIT_CODES}
    return Result(outcome, reason, counts, {"checks": checks}, [Section("Checks", table=checks, brief=len(rows) > 1)])
