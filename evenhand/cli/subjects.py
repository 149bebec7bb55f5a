"""What the commands share: finding a RUN, and printing its result."""

from argparse import Namespace
from pathlib import Path

from evenhand.core import InputError
from evenhand.evaluation.result import Result
from evenhand.io.tables import READERS
from evenhand.report.terminal import as_json, print_result
from evenhand.results.identity import SEPARATOR
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep

Subject = Run | Sweep | Unfinished
FIGURES = (".svg", ".pdf", ".png")


def is_file(reference: str) -> bool:
    return Path(reference).suffix.lower() in READERS and SEPARATOR not in reference


def figure_file(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in FIGURES:
        raise InputError(f"Evenhand cannot draw {path}. End the name with one of: {', '.join(FIGURES)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def find(reference: str) -> Subject:
    if is_file(reference):
        return Run.load(reference)
    # MLflow takes seconds to import, and a CI runner with an exported file has no store.
    from evenhand.tracking.reading import read
    from evenhand.tracking.store import Store

    return read(Store(), reference)


def present(arguments: Namespace, subject: Subject, result: Result | None = None, title: str = "") -> None:
    result = result or subject.result
    if arguments.json:
        print(as_json(subject.id, subject.experiment, result))
    else:
        runs = subject.runs if isinstance(subject, Sweep) else [subject] if isinstance(subject, Run) else []
        topic = " and ".join(dict.fromkeys(run.origin.topic or subject.experiment for run in runs))
        details = ", ".join(filter(None, [topic or subject.experiment, subject.id and f"run {subject.id[:8]}"]))
        print_result(title or f"{subject.name} ({details})", result, getattr(arguments, "all", False))
