"""A run against a baseline."""

from collections.abc import Collection

from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation import ability, pipeline
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.records import ARM
from evenhand.evaluation.result import Result, Section, Unit
from evenhand.evaluation.rules.clauses import as_clause
from evenhand.evaluation.rules.combining import combine
from evenhand.evaluation.rules.lining_up import whole_run_checks
from evenhand.evaluation.stats import UNKNOWN
from evenhand.results.metric_names import plain_name
from evenhand.results.respondents import who_answered
from evenhand.results.run import Run, with_storable_names

COMPARED = "On the same items, does this run treat anyone worse than its baseline does?"
COSTS: tuple[str, ...] = ("model/weights_mb", "profile/peak_memory_mb", "profile/peak_gpu_memory_mb")
COSTS += ("profile/latency_median_ms", "profile/latency_p95_ms")


def beside(baseline: Run, run: Run, rule: str) -> pipeline.Beside:
    """What bears on a comparison or a study, and is not in the items that the runs share."""
    whole = [] if baseline.analysis.overrides(rule) else whole_run_checks(baseline.result, run.result)
    return baseline.beside, run.beside.joined(Evidence((), whole))


def compare(baseline: Run, run: Run, accepted: Collection[str] = ()) -> Result:
    """The baseline's margin and α apply, because it is the run that was approved."""
    if baseline.experiment != run.experiment:
        raise RecordsError(
            f"These runs do not compare: '{baseline.name}' is a {baseline.experiment} audit and '{run.name}' "
            f"is {run.experiment}. Choose runs of one experiment."
        )
    if studies := [own.name for own in (baseline, run) if ARM in own.records and own.records[ARM].nunique() > 1]:
        raise RecordsError(
            f"'{studies[0]}' holds a whole study, whose own result weighs its arms. Compare single arms."
        )
    topics = pipeline.known_topics(baseline.analysis, baseline.records, baseline.beside, accepted)
    result = pipeline.compare(
        baseline.analysis, baseline.records, run.records, beside(baseline, run, "compare"), topics
    )
    before, after = (who_answered(own.server_names, own.origin) for own in (baseline, run))
    result.notes.extend(f"Only in the baseline: {as_clause(note)}" for note in before if note not in after)
    result.notes.extend(f"Only in the new run: {as_clause(note)}" for note in after if note not in before)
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
        shown = costs.drop(columns="difference").assign(measure=costs["measure"].map(plain_name))
        result.sections.append(Section("Competence, size and speed", table=shown, brief=True))
    if baseline.ability:
        result.add(Unit.POINTS, {"delta/ability/accuracy": result.estimates.get(ability.NAME, UNKNOWN).value})
    if baseline.origin.hardware != run.origin.hardware and "delta/profile/latency_p95_ms" in result.metrics:
        result.notes.append("The two runs were timed on different hardware.")
    return with_storable_names(result)


def together(runs: list[Run], results: list[Result]) -> Result:
    if len(results) == 1:
        return results[0]
    names = [run.name for run in runs]
    keys = [{"run": name if names.count(name) == 1 else f"{name} ({at + 1})"} for at, name in enumerate(names)]
    whole = combine(list(zip(keys, results, strict=True)))
    return with_storable_names(whole)
