"""A run against a baseline."""

from pandas import DataFrame

from evenhand.evaluation import ability
from evenhand.evaluation.evidence import Check, Status
from evenhand.evaluation.merging import combine
from evenhand.evaluation.result import RecordsError, Result, Section, Unit, Verdict
from evenhand.evaluation.rules.clauses import as_clause, with_check, withheld
from evenhand.results.respondents import of_one_model, who_answered
from evenhand.results.run import Run, with_storable_names

COSTS = ("model/weights_mb", "profile/peak_memory_mb", "profile/latency_median_ms", "profile/latency_p95_ms")


def compare(baseline: Run, run: Run) -> Result:
    """The baseline's margin and α apply, because it is the run that was approved."""
    if baseline.experiment != run.experiment:
        raise RecordsError(
            f"These runs do not compare: '{baseline.name}' is a {baseline.experiment} audit and '{run.name}' "
            f"is {run.experiment}. Choose runs of one experiment."
        )
    result = baseline.analysis.compare(baseline.records, run.records)
    if result.verdict == Verdict.NO_WORSE and (baseline.stopped_early or run.stopped_early):
        stopped = Check("ran to the end", Status.CANNOT_TELL, "a run that stopped early cannot earn a pass")
        result = withheld(result, Verdict.INCONCLUSIVE, stopped)
    result = of_one_model(of_one_model(result, baseline.records, "the baseline's"), run.records, "the new run's")
    before, after = (who_answered(own.records, own.about) for own in (baseline, run))
    result.notes += [f"Only in the baseline: {as_clause(note)}" for note in before if note not in after]
    result.notes += [f"Only in the new run: {as_clause(note)}" for note in after if note not in before]
    rows = [
        {"measure": name, "before": baseline.result.metrics[name], "after": run.result.metrics[name]}
        for name in (run.analysis.competence, *COSTS)
        if name in baseline.result.metrics and name in run.result.metrics
    ]
    if len(costs := DataFrame(rows).dropna()):
        costs["difference"] = costs["after"] - costs["before"]
        costs["unit"] = [str(run.result.units[name]) for name in costs["measure"]]
        for row in costs.itertuples():
            unit = Unit.POINTS if row.unit == Unit.SHARE else Unit(row.unit)
            result.add(unit, {f"delta/{row.measure}": result.metrics.get(f"delta/{row.measure}", row.difference)})
        result.tables["costs"] = costs
        result.sections.append(
            Section("Competence, size and speed", table=costs.drop(columns="difference"), brief=True)
        )
    if baseline.ability:
        margin, alpha = baseline.analysis.margin, baseline.analysis.alpha
        change = ability.change(baseline.ability, run.ability, alpha)
        result = with_check(result, ability.check(baseline.ability, change, margin, alpha))
        result.add(Unit.POINTS, {"delta/ability/accuracy": change.value})
    if baseline.about.get("hardware") != run.about.get("hardware") and "delta/profile/latency_p95_ms" in result.metrics:
        result.notes.append("The two runs were timed on different hardware.")
    return with_storable_names(result)


def together(runs: list[Run], results: list[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    names = [run.name for run in runs]
    keys = [{"run": name if names.count(name) == 1 else f"{name} ({at + 1})"} for at, name in enumerate(names)]
    whole = combine(list(zip(keys, results, strict=True)))
    return with_storable_names(whole)
