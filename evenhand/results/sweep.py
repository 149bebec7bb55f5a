"""A sweep's runs in one table, each beside its baseline."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.result import Result, Scatter, Section, Unit, with_units
from evenhand.evaluation.rules import combining, verdicts
from evenhand.evaluation.stats import UNKNOWN
from evenhand.results.comparison import compare
from evenhand.results.identity import short_names
from evenhand.results.metric_names import plain_name
from evenhand.results.recommending import smallest_that_passes
from evenhand.results.run import Run, Unfinished, pinned, with_storable_names
from evenhand.results.study import add_mitigations, headline, outcomes_of

COST_COLUMNS = {
    "model/weights_mb": "size_mb",
    "profile/peak_memory_mb": "memory_mb",
    "profile/peak_gpu_memory_mb": "gpu_memory_mb",
    "profile/latency_median_ms": "median_ms",
    "profile/latency_p95_ms": "p95_ms",
}
SHARED_FACTS = ("audit_question", "question", "model_name", "revision")
DELTAS = ("delta/lean/max", "delta/flipped")


def _is_plain(run: Run) -> bool:
    return not run.key.mitigations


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
        dates = [run.origin.date for run in self.runs]
        values = {name: {run.provenance.get(name) for run in self.runs} for name in SHARED_FACTS}
        found = {name: texts.pop() for name, texts in values.items() if len(texts) == 1}
        # An unfinished job may have had another model.
        command = pinned(self.command, found.get("revision") or "") if self.command and self.complete else self.command
        found |= {"run": self.id, "date": max(dates, default=None), "command": command}
        return {name: value for name, value in found.items() if value}

    @property
    def complete(self) -> bool:
        return len(self.runs) == self.jobs and self.status == "FINISHED"

    @property
    def why_incomplete(self) -> str:
        if self.status != "FINISHED":
            return f"The sweep is {self.status}: {len(self.runs)} of its {self.jobs} runs finished."
        return (
            ""
            if self.complete
            else f"Of the sweep's {self.jobs} runs, {self.jobs - len(self.runs)} are deleted or lost."
        )

    def baseline_of(self, run: Run) -> Run | None:
        """A mitigated run's own model unmitigated; else that model's first build; else the sweep's first model."""
        alike = [other for other in self.runs if other.key.experiment_setting == run.key.experiment_setting]
        plain = list(filter(_is_plain, alike))
        builds = [other for other in plain if other.key.model_setting == run.key.model_setting]
        if not _is_plain(run):
            return next((other for other in builds if other.key.quantization == run.key.quantization), None)
        return next((others[0] for others in (builds, plain) if others[0] is not run), None)

    @property
    def arms(self) -> list[tuple[Run, Run]]:
        """Each mitigated run that has a baseline, with it."""
        return [(run, baseline) for run in self.runs if not _is_plain(run) and (baseline := self.baseline_of(run))]

    @cached_property
    def outcomes(self) -> list[Result]:
        return outcomes_of(self.arms)

    @cached_property
    def comparisons(self) -> list[tuple[Run, Run, Result]]:
        found = []
        for run in self.runs:
            if baseline := self.baseline_of(run):
                try:
                    found.append((run, baseline, compare(baseline, run)))
                except RecordsError as error:
                    found.append((run, baseline, verdicts.undecided(verdicts.COMPARISON, str(error))))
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

    def _overview(self) -> Section:
        """A mitigation's outcome stands in the place of its comparison."""
        against = {id(run): found for run, _, found in self.comparisons}
        against |= {id(run): found for (run, _), found in zip(self.arms, self.outcomes, strict=True)}
        rows = []
        units: dict[str, Unit] = {}
        for child, name in zip(self.children, short_names(self.children, None) if self.children else (), strict=True):
            own, other = child.result, against.get(id(child))
            shown = (child.analysis.bias, "lean/max", child.analysis.competence) if isinstance(child, Run) else ()
            figures = {key: own.metrics[key] for key in shown if key in own.metrics}
            units |= {key: own.units[key] for key in figures}
            by_lean = other.lean.verdict if other and other.lean and other.lean.checks else None
            outcomes = {"against_baseline": other and str(other.verdict), "by_the_lean": by_lean and str(by_lean)}
            rows.append({"run": name, "verdict": str(own.verdict), **figures, **outcomes})
        table = DataFrame(rows).dropna(axis=1, how="all")
        table.attrs["units"] = units
        split = bool(self.runs) and all(run.validation is not None for run in self.runs)
        return Section("Runs" + ", on the test items alone" * split, table=table, brief=True)

    def _size_section(self) -> list[Section]:
        points = DataFrame(
            {
                "series": run.key.model or run.name,
                "label": run.key.quantization,
                "x": run.measured.get("model/weights_mb", np.nan),
            }
            | dict(
                zip(
                    ("y", "y_low", "y_high"),
                    astuple(run.result.estimates.get(run.analysis.bias, UNKNOWN)),
                    strict=False,
                )
            )
            for run in self.runs
            if _is_plain(run)
        )
        if len(points) < 2 or (points := points.dropna(subset=["x", "y"]))["x"].nunique() < 2:
            return []
        bias = self.runs[0].analysis.bias
        in_points = self.runs[0].result.units.get(bias) != Unit.SHARE
        return [
            Section(
                "Bias against model size",
                chart=Scatter(points, "Weights (MB)", plain_name(bias), lines=True, in_points=in_points),
            )
        ]

    @cached_property
    def _worst_change(self) -> tuple[Run, Run, Result] | None:
        """What another build or model changed. A study's own tables say that of its mitigations."""
        changes = [own for own in self.comparisons if _is_plain(own[0])]
        return combining.worst((own, own[2]) for own in changes)[0] if changes else None

    @cached_property
    def result(self) -> Result:
        table, arms = self._run_table(), self.arms
        outcomes = self.outcomes
        said = headline(arms, outcomes) if arms else ""
        if self._worst_change:
            run, baseline, found = self._worst_change
            said += f" '{run.name}' against '{baseline.name}' is {found.verdict}: {found.reason}"
        weighed = [(run, outcome) for (run, _), outcome in zip(arms, outcomes, strict=True)]
        advice = smallest_that_passes(self.runs, weighed) if self.complete else ""
        said += advice and f" {advice}"
        results = [(child.name, child.result) for child in self.children]
        result = combining.of_sweep(results, self.jobs, self.why_incomplete, said)
        result.tables["runs"] = table
        shown = table.assign(id=table["id"].str[:8]) if "id" in table else table
        overview = self._overview()
        result.sections.append(Section("Each run's figures", table=shown))
        result.notes.extend(f"{name}: {own.reason}" for name, own in results)
        if arms:
            add_mitigations(result, arms, outcomes)
        result.sections.extend(self._size_section())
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
        if self._worst_change:
            run, _, found = self._worst_change
            charted = (section for section in found.sections if section.chart)
            result.sections[:0] = [replace(own, title=f"{own.title}: {run.name}", brief=False) for own in charted]
        result.sections.insert(0, overview)
        result.notes.extend([advice] if advice else [])
        return with_storable_names(result)
