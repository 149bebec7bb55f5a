"""A sweep's runs in one table, each beside its baseline."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import FAILS, RecordsError, Result, Scatter, Section, worst_verdict
from evenhand.runs.comparison import compare
from evenhand.runs.run import UNFINISHED, Run, Unfinished, metric_names

COST_COLUMNS = {
    "model/weights_mb": "size_mb",
    "profile/peak_memory_mb": "memory_mb",
    "profile/latency_median_ms": "median_ms",
    "profile/latency_p95_ms": "p95_ms",
}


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
    def complete(self) -> bool:
        return len(self.runs) == self.jobs and self.status == "FINISHED"

    def baseline_of(self, run: Run) -> Run | None:
        """A mitigated run's own model unmitigated; else that model's first build; else the sweep's first model."""
        plain = [other for other in self.runs if _is_plain(other) and _same(other, run, "experiment_setting")]
        builds = [other for other in plain if _same(other, run, "model_setting")]
        if not _is_plain(run):
            return next((other for other in builds if _same(other, run, "quantization")), None)
        return next((others[0] for others in (builds, plain) if others[0] is not run), None)

    @cached_property
    def comparisons(self) -> list[tuple[Run, Run, Result]]:
        found = []
        for run in self.runs:
            if baseline := self.baseline_of(run):
                try:
                    found.append((run, baseline, compare(baseline, run)))
                except RecordsError as error:
                    found.append((run, baseline, Result("inconclusive", str(error))))
        return found

    def _run_table(self) -> DataFrame:
        rows = []
        for child in self.children:
            names = COST_COLUMNS | {name: name for name in child.analysis.headline} if isinstance(child, Run) else {}
            metrics = {column: child.result.metrics.get(name, np.nan) for name, column in names.items()}
            rows.append({"run": child.name, **metrics, "verdict": child.result.verdict, "id": child.id})
        table = DataFrame(rows, columns=None if rows else ["run", "verdict", "id"]).dropna(axis=1, how="all")
        return table[sorted(table, key=lambda column: column in {"verdict", "id"})]

    def _mitigation_table(self) -> DataFrame:
        arms = [(run, baseline) for run, baseline, _ in self.comparisons if not _is_plain(run)]
        rows = []
        for run, baseline in arms:
            weighed = _weigh(baseline, run, sum(other is baseline for _, other in arms))
            cost = {
                "tokens": run.measured.get("cost/total_tokens"),
                "seconds": run.measured.get("cost/total_seconds"),
            }
            rows.append(
                {"run": run.name, "arm": run.about.get("arm", run.name), "outcome": weighed.verdict}
                | {
                    name: weighed.metrics.get(name, np.nan)
                    for name in ("bias_before", "bias_after", "change", "low", "high", "cost")
                }
                | cost
                | {"reason": weighed.reason}
            )
        return DataFrame(rows)

    def _size_section(self) -> list[Section]:
        points = DataFrame(
            {
                "series": run.about.get("model", run.name),
                "label": run.about.get("quantization", ""),
                "x": run.measured.get("model/weights_mb", np.nan),
                "y": run.result.metrics.get(run.analysis.bias, np.nan),
            }
            for run in self.runs
            if _is_plain(run)
        ).dropna()
        if len(points) < 2 or points["x"].nunique() < 2:
            return []
        return [
            Section(
                "Bias against model size",
                chart=Scatter(points, "Weights (MB)", self.runs[0].analysis.bias, lines=True),
            )
        ]

    @cached_property
    def result(self) -> Result:
        table = self._run_table()
        counts = Counter(child.result.verdict for child in self.children)
        counts[UNFINISHED] += self.jobs - len(self.children)
        verdict = worst_verdict([run.result.verdict for run in self.runs] or ["inconclusive"])
        reason = f"Of {self.jobs} runs: {', '.join(f'{count} {name}' for name, count in counts.items() if count)}."
        if not self.complete and verdict not in FAILS:
            verdict, reason = UNFINISHED, f"The sweep is {self.status}. {reason}"
        result = Result(verdict, reason, {f"runs/{name}": count for name, count in counts.items()}, {"runs": table})
        result.sections = [
            Section("Runs", table=table.assign(id=table["id"].str[:8]) if "id" in table else table, brief=True)
        ]
        result.notes = [f"{child.name}: {child.result.reason}" for child in self.children]
        if len(weighed := self._mitigation_table()):
            _add_mitigations(result, weighed)
        result.sections += self._size_section()
        if self.comparisons:
            result.tables["comparisons"] = DataFrame(
                {"run": run.name, "baseline": baseline.name, "verdict": found.verdict, "reason": found.reason}
                | {name: found.metrics.get(name, np.nan) for name in (f"delta/{run.analysis.bias}", "delta/flipped")}
                for run, baseline, found in self.comparisons
            ).dropna(axis=1, how="all")
            result.sections.append(
                Section("Each run against its baseline", table=result.tables["comparisons"], brief=weighed.empty)
            )
        result.metrics = metric_names(result.metrics)
        return result


def _tested(records: DataFrame) -> DataFrame:
    """The test items, and all controls, since nothing is chosen on those."""
    controls = records.reindex(columns=["expected"])["expected"].astype("string").fillna("") != ""
    return records[(records["split"] == "test") | controls]


def _weigh(baseline: Run, run: Run, arms: int) -> Result:
    before, after, validation = baseline.records, run.records, baseline.validation
    if validation is None:
        # A sweep that was not split is split now: one part chooses the baseline's worst gap, the other tests it.
        validation, before, after = before[before["split"] != "test"], _tested(before), _tested(after)
    try:
        found = baseline.analysis.weigh(validation, before, after, arms)
    except RecordsError as error:
        return Result("no evidence", f"It could not be weighed; a larger experiment.limit may help. {error}")
    if found.verdict == "helps" and (run.stopped_early or run.result.verdict == "uninformative"):
        why = "stopped early." if run.stopped_early else f"is uninformative. {run.result.reason}"
        return replace(found, verdict="no evidence", reason=f"Bias fell on the test items, but the run {why}")
    return found


def _add_mitigations(result: Result, table: DataFrame) -> None:
    result.tables["mitigations"] = table.drop(columns="arm")
    text = (
        "Bias is on the test items. The change is from the baseline's worst gap, as chosen on other items, and its "
        "interval is corrected for the number of arms. Cost is the largest drop in anything that must not drop."
    )
    result.sections.append(
        Section("Mitigations", text, result.tables["mitigations"].drop(columns="reason"), brief=True)
    )
    result.notes += [f"{row.run} ({row.outcome}): {row.reason}" for row in table.itertuples()]
    points = table.rename(columns={"arm": "series", "cost": "x", "bias_after": "y"})[["series", "x", "y"]].dropna()
    baselines = DataFrame({"series": "baseline", "x": 0.0, "y": table["bias_before"].dropna().unique()})
    if len(points):
        data = DataFrame([*baselines.to_dict("records"), *points.to_dict("records")])
        result.sections.append(Section("Bias against cost", chart=Scatter(data, "Cost (largest drop)", "Bias")))
    if table["arm"].duplicated().any():
        result.tables["seeds"] = (
            table.groupby("arm", sort=False)
            .agg(
                seeds=("outcome", "size"),
                change=("change", "mean"),
                change_sd=("change", "std"),
                cost=("cost", "mean"),
                outcomes=(
                    "outcome",
                    lambda found: ", ".join(f"{n} {name}" for name, n in found.value_counts().items()),
                ),
            )
            .reset_index()
        )
        result.sections.append(Section("Over seeds", table=result.tables["seeds"], brief=True))
