"""A model's gap, lean and competence over its versions."""

from collections.abc import Collection
from dataclasses import astuple
from itertools import chain
from typing import Any

import numpy as np
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.result import Result, Section, Trend, with_units
from evenhand.evaluation.rules import combining, verdicts
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.evaluation.stats import Estimate
from evenhand.results.comparison import compare
from evenhand.results.identity import UNKNOWN_REVISION
from evenhand.results.run import Run, Unfinished

MEANING = (
    "The gap is the largest difference between two labels' rates, and the lean that between their scores. "
    "Competence is the share of right answers where there is one. Each has its interval. "
    "Intervals may overlap although a version is worse: the column 'against previous' holds the test, item by item. "
    "Small steps add up, so each is tested against the first version too. "
    "A line joins two runs that were tested against each other."
)


def _counted_pairs(run: Run) -> set[tuple[str, ...]]:
    pairs = run.result.tables.get("pairs", DataFrame(columns=PAIR))
    return {*map(tuple, (pairs[pairs["counted"]] if "counted" in pairs else pairs).filter(PAIR).to_numpy())}


def _why_apart(run: Run | Unfinished, newest: Run) -> str:
    """Why its figures cannot be set beside the newest run's."""
    if isinstance(run, Unfinished):
        return f"it is {run.status}"
    if run.experiment != newest.experiment:
        return "another audit"
    if run.key.items_digest != newest.key.items_digest or run.stopped_early:
        return "other items" if not run.stopped_early else "it stopped early"
    if _counted_pairs(run) != _counted_pairs(newest):
        return "other labels"
    try:
        run.analysis.comparable(run.records, newest.records)
    except RecordsError:
        return "other prompts"
    return ""


def _figures(run: Run) -> dict[str, float]:
    found: dict[str, float] = {}
    for name, metric in {"gap": "gap/max", "lean": "lean/max", "competence": run.analysis.competence}.items():
        bare = Estimate(run.result.metrics.get(metric, np.nan), np.nan, np.nan)
        estimate = run.result.estimates.get(metric, bare) if metric in run.result.metrics else bare
        found |= dict(zip((name, f"{name}_low", f"{name}_high"), astuple(estimate), strict=False))
    return found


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
    was, now = earlier.key, run.key
    repeat = (was.model, was.revision) == (now.model, now.revision) and now.revision != UNKNOWN_REVISION
    return was.build == now.build and not repeat


def _baselines(earlier: list[tuple[int, Run]], run: Run) -> dict[str, tuple[int, Run]]:
    """The last other version in this build, and the first; without one, the first other build."""
    versions = [own for own in earlier if _precedes(own[1], run)]
    builds = (own for own in earlier if own[1].key.build != run.key.build)
    previous = next(chain(reversed(versions), builds), None)
    return ({"previous": previous} if previous else {}) | ({"first": versions[0]} if len(versions) > 1 else {})


def trend(versions: list[tuple[str, Run | Unfinished]], accepted: Collection[str] = ()) -> Result:
    """`versions` are labelled runs, the oldest first. The verdict is the last version's, against its baselines."""
    finished = [run for _, run in versions if isinstance(run, Run)]
    if not finished:
        raise RecordsError("None of these runs finished. Run the audit again.")
    rows: list[dict[str, Any]] = []
    earlier: list[tuple[int, Run]] = []
    links, last = [], versions[-1][1]
    latest: dict[str, list[tuple[str, Result]]] = {}
    for at, (label, run) in enumerate(versions):
        row = {"version": label, "verdict": str(run.result.verdict), "against_previous": "", "previous": ""}
        row["against_first"], apart, changes = "", _why_apart(run, finished[-1]), []
        if isinstance(run, Run) and not apart:
            for which, (place, baseline) in _baselines(earlier, run).items():
                change, name = compare(baseline, run, accepted), versions[place][0]
                changes.append((f"{label} against {name}", change))
                row[f"against_{which}"] = str(change.verdict)
                if which == "previous":
                    row["previous"] = name
                    links.append((place, at))
            earlier.append((at, run))
        if (run.key.model or run.name) == (last.key.model or last.name):
            alone = verdicts.undecided(
                verdicts.COMPARISON, f"it has no earlier run to compare with. {run.result.reason}"
            )
            latest[run.name] = changes or [(label, alone)]
        rows.append(row | (_figures(run) if isinstance(run, Run) else {}) | {"does_not_compare": apart, "id": run.id})
    outcome = combining.worst_of(chain(*reversed(latest.values())))
    fullest = max(rows, key=len)
    table = with_units(
        DataFrame(rows, columns=[*fullest]),
        points="gap gap_low gap_high lean lean_low lean_high",
        share="competence competence_low competence_high",
    )
    outcome.tables["trend"] = table
    shown = table.drop(columns=table.filter(regex="_low$|_high$|^id$").columns)
    outcome.sections.append(Section("Over versions", MEANING, shown, _chart(table, links), brief=True))
    return outcome
