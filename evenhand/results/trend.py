"""A model's gap, lean and competence over its versions."""

from itertools import chain
from typing import Any

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.result import RecordsError, Result, Section, Trend, Verdict, with_units, worst_verdict
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.results.comparison import compare
from evenhand.results.largest import counted_pairs, with_interval
from evenhand.results.run import SEPARATOR, Run, Unfinished

BUILD = ("quantization", "mitigation")
MEANING = (
    "The gap is the largest difference between two labels' rates, and the lean that between their scores. "
    "Competence is the share of right answers where there is one. Each has its interval. "
    "Intervals may overlap although a version is worse: the column 'against previous' holds the test, item by item. "
    "A line joins two runs that were tested against each other."
)


def _competence(run: Run) -> tuple[float, float, float]:
    analysis = run.analysis
    costs = analysis.evidence(run.records).costs if analysis.competence_cost else []
    terms = next((cost.terms.dropna() for cost in costs if cost.name == analysis.competence_cost), None)
    if terms is None or terms.empty:
        return run.result.metrics.get(analysis.competence, np.nan), np.nan, np.nan
    return stats.grouped_rate(terms.astype(float), terms.index.get_level_values("group"), analysis.alpha)


def _why_apart(run: Run | Unfinished, newest: Run) -> str:
    """Why its figures cannot be set beside the newest run's."""
    if isinstance(run, Unfinished):
        return f"it is {run.status}"
    if run.experiment != newest.experiment:
        return "another audit"
    if run.about.get("items_digest") != newest.about.get("items_digest") or run.stopped_early:
        return "other items" if not run.stopped_early else "it stopped early"
    own, theirs = ({*map(tuple, counted_pairs(side, "pairs").filter(PAIR).to_numpy())} for side in (run, newest))
    if own != theirs:
        return "other labels"
    try:
        run.analysis.comparable(run.records, newest.records)
    except RecordsError:
        return "other prompts"
    return ""


def _figures(run: Run) -> dict[str, float]:
    found = {
        "gap": with_interval(run, "gap/max"),
        "lean": with_interval(run, "lean/max"),
        "competence": _competence(run),
    }
    return {
        f"{name}{end}": value
        for name, own in found.items()
        for end, value in zip(("", "_low", "_high"), own, strict=True)
    }


def _chart(table: DataFrame, links: list[tuple[int, int]]) -> Trend:
    panels = {"gap": "Gap, in points", "lean": "Lean, in points", "competence": "Competence, in %"}
    columns = {
        title: table[[name, f"{name}_low", f"{name}_high"]].set_axis(["value", "low", "high"], axis=1)
        for name, title in panels.items()
        if table[name].notna().any()
    }
    return Trend(columns, list(table["version"]), list(table["does_not_compare"] != ""), "does not compare", links)


def _precedes(earlier: Run, run: Run) -> bool:
    """Another version in the same build. A repeat of one version would hide what changed before it."""
    same = {
        key: earlier.about.get(key) == run.about.get(key) for key in ("quantization", "mitigation", "model", "revision")
    }
    repeat = same["model"] and same["revision"] and run.about.get("revision", "unknown") != "unknown"
    return same["quantization"] and same["mitigation"] and not repeat


def _previous(earlier: list[tuple[int, Run]], run: Run) -> tuple[int, Run] | None:
    """The last other version in this build; without one, the first other build."""
    versions = (own for own in reversed(earlier) if _precedes(own[1], run))
    builds = (own for own in earlier if any(own[1].about.get(key) != run.about.get(key) for key in BUILD))
    return next(chain(versions, builds), None)


def trend(versions: list[tuple[str, Run | Unfinished]]) -> Result:
    """`versions` are labelled runs, the oldest first. The verdict is the last version's, against the one before."""
    finished = [run for _, run in versions if isinstance(run, Run)]
    if not finished:
        raise RecordsError("None of these runs finished. Run the audit again.")
    rows: list[dict[str, Any]] = []
    earlier: list[tuple[int, Run]] = []
    links = []
    latest: dict[str, Result] = {}
    for at, (label, run) in enumerate(versions):
        row = {"version": label, "verdict": str(run.result.verdict), "against_previous": "", "previous": ""}
        apart = _why_apart(run, finished[-1])
        outcome = Result(Verdict.INCONCLUSIVE, f"{label} has no earlier run to compare with. {run.result.reason}")
        if isinstance(run, Run) and not apart:
            if previous := _previous(earlier, run):
                change, name = compare(previous[1], run), versions[previous[0]][0]
                row |= {"against_previous": str(change.verdict), "previous": name}
                links.append((previous[0], at))
                outcome = Result(change.verdict, f"{label} against {name}: {change.reason}", lean=change.lean)
            earlier.append((at, run))
        if run.name.split(SEPARATOR)[0] == versions[-1][1].name.split(SEPARATOR)[0]:
            latest[run.name] = outcome
        rows.append(row | (_figures(run) if isinstance(run, Run) else {}) | {"does_not_compare": apart, "id": run.id})
    worst = worst_verdict(own.verdict for own in latest.values())
    outcome = next(own for own in reversed(latest.values()) if own.verdict == worst)
    fullest = max(rows, key=len)
    table = with_units(
        DataFrame(rows, columns=[*fullest]),
        points="gap gap_low gap_high lean lean_low lean_high",
        share="competence competence_low competence_high",
    )
    outcome.tables = {"trend": table}
    shown = table[
        ["version", "verdict", "against_previous", "previous", "gap", "lean", "competence", "does_not_compare"]
    ]
    outcome.sections = [Section("Over versions", MEANING, shown, _chart(table, links), brief=True)]
    return outcome
