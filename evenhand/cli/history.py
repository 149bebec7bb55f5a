"""`list` and `trend`."""

import sys
from argparse import Namespace
from collections import Counter
from dataclasses import fields, replace
from itertools import islice
from typing import Any

from evenhand.cli.subjects import figure_file, find, show_result
from evenhand.core import InputError
from evenhand.evaluation.result import Result, Section
from evenhand.report.figures import draw
from evenhand.results.identity import MODEL, short_names
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep
from evenhand.results.trend import trend as trend_of
from evenhand.tracking import listing
from evenhand.tracking.location import REGISTERED
from evenhand.tracking.reading import read
from evenhand.tracking.registry import resolve
from evenhand.tracking.store import Store
from evenhand.tracking.tags import VERSION_TAG


def _filters(arguments: Namespace) -> listing.Filters:
    given = {entry.name: getattr(arguments, entry.name) for entry in fields(listing.Filters)}
    if (model := given["model"] or "").startswith(REGISTERED) and "@" in model:
        given["model"] = str(resolve(Store(), model))
    return replace(listing.Filters(**given), tags=tuple(arguments.tags))


def list_runs(arguments: Namespace) -> None:
    found = list(islice(listing.matching(Store(), _filters(arguments)), arguments.last + 1))
    table = listing.as_table(found[: arguments.last])
    more = " There are more; raise --last." if len(found) > len(table) else ""
    result = Result("runs", f"{len(table)} match, the newest first.{more}", tables={"runs": table})
    shown = table.assign(id=table["id"].str[:8]).drop(columns=[] if table["tags"].any() else "tags")
    result.sections.append(Section("Runs", table=shown, brief=True))
    show_result(arguments, "This store", result, experiment=arguments.experiment or "")


def _version_number(run: Any) -> int:
    return int(run.data.tags[VERSION_TAG].rpartition("/")[2])


def _stored(filters: listing.Filters, last: int) -> list[Run | Unfinished]:
    store = Store()
    found = [run for run, _ in listing.matching(store, filters)][::-1]
    if (filters.model or "").startswith(REGISTERED):
        found.sort(key=_version_number)
    return [run for own in found[-last:] if not isinstance(run := read(store, own.info.run_id), Sweep)]


def _named(references: list[str]) -> list[Run | Unfinished]:
    return [run for found in map(find, references) for run in (found.children if isinstance(found, Sweep) else [found])]


def _labels(runs: list[Run | Unfinished]) -> list[str]:
    """Each run's model, with the parts of its name that differ, and its id or its place where even those do not."""
    names = short_names(runs, MODEL)
    counts = Counter(names)
    marks = [run.id[:8] if run.id else place for place, run in enumerate(runs, 1)]
    return [name if counts[name] == 1 else f"{name} ({mark})" for name, mark in zip(names, marks, strict=True)]


def trend(arguments: Namespace) -> None:
    figure, filters, references = figure_file(arguments.figure), _filters(arguments), arguments.runs
    if len(references) == 1 and references[0].startswith(REGISTERED) and "@" not in references[0]:
        filters, references = replace(filters, model=references[0]), []
    elif references and filters != listing.Filters():
        raise InputError("Filters choose among the store's runs. Give either filters or runs.")
    if not (runs := _named(references) if references else _stored(filters, arguments.last)):
        raise InputError("No run matches. `evenhand list` shows what the store holds.")
    result = trend_of(list(zip(_labels(runs), runs, strict=True)), arguments.accept)
    figure.write_bytes(draw(result.sections[0], figure.suffix.lower()[1:]))
    show_result(arguments, "The trend", result, runs[-1].id, runs[-1].experiment)
    print(f"\nThe figure is in {figure}.", file=sys.stderr)
