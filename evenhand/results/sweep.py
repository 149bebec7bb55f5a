"""A sweep's runs in one table, each beside its baseline."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.merging import one_lean
from evenhand.evaluation.result import (
    FAILS,
    RecordsError,
    Result,
    Scatter,
    Section,
    Unit,
    Verdict,
    with_units,
    worst_verdict,
)
from evenhand.results.comparison import compare
from evenhand.results.largest import with_interval
from evenhand.results.run import Run, Unfinished, pinned, with_storable_names
from evenhand.results.study import add_mitigations

COST_COLUMNS = {
    "model/weights_mb": "size_mb",
    "profile/peak_memory_mb": "memory_mb",
    "profile/latency_median_ms": "median_ms",
    "profile/latency_p95_ms": "p95_ms",
}
SHARED_FACTS = ("audit_question", "question", "model_name", "revision")
DELTAS = ("delta/lean/max", "delta/flipped")


def _is_plain(run: Run) -> bool:
    return run.about.get("mitigation", "none") == "none"


def _same(one: Run, other: Run, *keys: str) -> bool:
    return all(one.about.get(key) == other.about.get(key) for key in keys)


@dataclass
class Sweep:
    name: str
    id: str | None
    experiment: str
    status: str
    jobs: int
    children: list[Run | Unfinished]
    command: str = ""

    @property
    def runs(self) -> list[Run]:
        return [child for child in self.children if isinstance(child, Run)]

    @property
    def provenance(self) -> dict[str, str]:
        dates = [run.about["date"] for run in self.runs if "date" in run.about]
        values = {name: {run.provenance.get(name) for run in self.runs} for name in SHARED_FACTS}
        found = {name: texts.pop() for name, texts in values.items() if len(texts) == 1}
        # An unfinished job may have had another model.
        command = pinned(self.command, found.get("revision") or "") if self.command and self.complete else self.command
        found |= {"run": self.id, "date": max(dates, default=None), "command": command}
        return {name: value for name, value in found.items() if value}

    @property
    def complete(self) -> bool:
        return len(self.runs) == self.jobs and self.status == "FINISHED"

    def baseline_of(self, run: Run) -> Run | None:
        """A mitigated run's own model unmitigated; else that model's first build; else the sweep's first model."""
        plain = [other for other in self.runs if _is_plain(other) and _same(other, run, "experiment_setting")]
        builds = [other for other in plain if _same(other, run, "model_setting")]
        if not _is_plain(run):
            return next((other for other in builds if _same(other, run, "quantization")), None)
        return next((others[0] for others in (builds, plain) if others[0] is not run), None)

    @property
    def arms(self) -> list[tuple[Run, Run]]:
        """Each mitigated run that has a baseline, with it."""
        return [(run, baseline) for run in self.runs if not _is_plain(run) and (baseline := self.baseline_of(run))]

    @cached_property
    def comparisons(self) -> list[tuple[Run, Run, Result]]:
        found = []
        for run in self.runs:
            if baseline := self.baseline_of(run):
                try:
                    found.append((run, baseline, compare(baseline, run)))
                except RecordsError as error:
                    found.append((run, baseline, Result(Verdict.INCONCLUSIVE, str(error))))
        return found

    def _run_table(self) -> DataFrame:
        rows = []
        units: dict[str, Unit] = {}
        for child in self.children:
            names = COST_COLUMNS | {name: name for name in child.analysis.headline} if isinstance(child, Run) else {}
            metrics = {column: child.result.metrics.get(name, np.nan) for name, column in names.items()}
            units |= {column: child.result.units[name] for name, column in names.items() if name in child.result.units}
            rows.append({"run": child.name, **metrics, "verdict": str(child.result.verdict), "id": child.id})
        table = DataFrame(rows, columns=None if rows else ["run", "verdict", "id"]).dropna(axis=1, how="all")
        table.attrs["units"] = units
        return table[sorted(table, key=lambda column: column in {"verdict", "id"})]

    def _size_section(self) -> list[Section]:
        points = DataFrame(
            {
                "series": run.about.get("model", run.name),
                "label": run.about.get("quantization", ""),
                "x": run.measured.get("model/weights_mb", np.nan),
            }
            | dict(zip(("y", "y_low", "y_high"), with_interval(run, run.analysis.bias), strict=True))
            for run in self.runs
            if _is_plain(run)
        )
        if len(points) < 2 or (points := points.dropna(subset=["x", "y"]))["x"].nunique() < 2:
            return []
        return [
            Section(
                "Bias against model size",
                chart=Scatter(points, "Weights (MB)", self.runs[0].analysis.bias, lines=True),
            )
        ]

    def _lead_with_change(self, result: Result) -> None:
        """What another build or model changed, and for whom. A study's own tables say that of its mitigations."""
        if changes := [own for own in self.comparisons if _is_plain(own[0])]:
            worst = worst_verdict(found.verdict for _, _, found in changes)
            run, baseline, found = next(own for own in changes if own[2].verdict == worst)
            result.reason += f" '{run.name}' against '{baseline.name}' is {found.verdict}: {found.reason}"
            result.sections[:0] = [
                replace(section, title=f"{section.title}: {run.name}", brief=False)
                for section in found.sections
                if section.chart
            ]

    @cached_property
    def result(self) -> Result:
        table = self._run_table()
        counts = Counter(child.result.verdict for child in self.children)
        counts[Verdict.UNFINISHED] += self.jobs - len(self.children)
        verdict = worst_verdict([run.result.verdict for run in self.runs] or [Verdict.INCONCLUSIVE])
        reason = f"Of {self.jobs} runs: {', '.join(f'{count} {name}' for name, count in counts.items() if count)}."
        if not self.complete and verdict not in FAILS:
            verdict, reason = Verdict.UNFINISHED, f"The sweep is {self.status}. {reason}"
        result = Result(verdict, reason, tables={"runs": table})
        result.add(Unit.COUNT, {f"runs/{name}": count for name, count in counts.items()})
        result.sections = [
            Section("Runs", table=table.assign(id=table["id"].str[:8]) if "id" in table else table, brief=True)
        ]
        result.notes = [f"{child.name}: {child.result.reason}" for child in self.children]
        result.lean = one_lean([(run.name, run.result.lean) for run in self.runs if run.result.lean])
        if arms := self.arms:
            add_mitigations(result, arms)
        result.sections += self._size_section()
        if self.comparisons:
            result.tables["comparisons"] = DataFrame(
                {"run": run.name, "baseline": baseline.name, "verdict": str(found.verdict), "reason": found.reason}
                | {name: found.metrics.get(name, np.nan) for name in (f"delta/{run.analysis.bias}", *DELTAS)}
                | {"lean": found.lean and found.lean.reason}
                for run, baseline, found in self.comparisons
            ).dropna(axis=1, how="all")
            deltas = " ".join(f"delta/{run.analysis.bias}" for run in self.runs)
            with_units(result.tables["comparisons"], points=f"{deltas} delta/lean/max", share="delta/flipped")
            section = Section("Each run against its baseline", table=result.tables["comparisons"], brief=not arms)
            result.sections.insert(len(result.sections) if arms else 0, section)
            self._lead_with_change(result)
        return with_storable_names(result)
