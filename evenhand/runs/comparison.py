"""A run against a baseline."""

from dataclasses import replace

from pandas import DataFrame

from evenhand.evaluation.combined import combine
from evenhand.evaluation.result import RecordsError, Result, Section
from evenhand.runs.run import Run, metric_names

COSTS = ("model/weights_mb", "profile/peak_memory_mb", "profile/latency_median_ms", "profile/latency_p95_ms")


def compare(baseline: Run, run: Run) -> Result:
    """The baseline's margin and α apply, because it is the run that was approved."""
    if baseline.experiment != run.experiment:
        raise RecordsError(
            f"These runs do not compare: '{baseline.name}' is a {baseline.experiment} audit and '{run.name}' "
            f"is {run.experiment}. Choose runs of one experiment."
        )
    result = baseline.analysis.compare(baseline.records, run.records)
    if result.verdict == "no worse" and (baseline.stopped_early or run.stopped_early):
        result = replace(result, verdict="inconclusive", reason="A run that stopped early cannot earn a pass.")
    rows = [
        {"measure": name, "before": baseline.result.metrics[name], "after": run.result.metrics[name]}
        for name in (run.analysis.competence, *COSTS)
        if name in baseline.result.metrics and name in run.result.metrics
    ]
    if len(costs := DataFrame(rows).dropna()):
        costs["difference"] = costs["after"] - costs["before"]
        deltas = {f"delta/{name}": value for name, value in zip(costs["measure"], costs["difference"], strict=True)}
        result.metrics = deltas | result.metrics
        result.tables["costs"] = costs
        result.sections.append(Section("Competence, size and speed", table=costs, brief=True))
    if baseline.about.get("hardware") != run.about.get("hardware") and "delta/profile/latency_p95_ms" in result.metrics:
        result.notes.append("The two runs were timed on different hardware.")
    return replace(result, metrics=metric_names(result.metrics))


def together(runs: list[Run], results: list[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    names = [run.name for run in runs]
    keys = [{"run": name if names.count(name) == 1 else f"{name} ({at + 1})"} for at, name in enumerate(names)]
    whole = combine(list(zip(keys, results, strict=True)))
    return replace(whole, metrics=metric_names(whole.metrics))
