"""What the commands share: finding a RUN, and printing its result."""

from argparse import Namespace
from pathlib import Path

from evenhand.core import InputError
from evenhand.errors import SAID
from evenhand.evaluation.result import Result
from evenhand.io.files import existing_file
from evenhand.io.tables import READERS
from evenhand.models.digests import file_digest
from evenhand.report.advice import advice
from evenhand.report.terminal import as_json, print_result, print_summary
from evenhand.results import sweep_file
from evenhand.results.identity import SEPARATOR
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep

Subject = Run | Sweep | Unfinished
FILE_DIGEST = "file_sha256"
FIGURES = (".svg", ".pdf", ".png")


def is_file(reference: str) -> bool:
    return Path(reference).suffix.lower() in READERS and SEPARATOR not in reference


def is_gguf(reference: str) -> bool:
    return Path(reference).suffix.lower() == ".gguf" and SEPARATOR not in reference


def beside(gguf: Path, ending: str) -> Path:
    """An exported file's card or audit."""
    return gguf.with_name(gguf.name + ending)


def _audit_of(name: str) -> Run:
    path, fix = existing_file(name, 2**42), "Or audit it with `evenhand run`, and name that run."
    if not (stored := beside(path, ".parquet")).is_file():
        raise InputError(f"{name} has no audit beside it, as {stored.name}. Bring the one that export wrote. {fix}")
    if (run := Run.load(str(stored))).about.get(FILE_DIGEST) != file_digest(path):
        raise InputError(f"{stored.name} is the audit of another file than {name}. Export it again. {fix}")
    return run


def figure_file(name: str) -> Path:
    path = Path(name).expanduser()
    if path.suffix.lower() not in FIGURES:
        raise InputError(f"Evenhand cannot draw {path}. End the name with one of: {', '.join(FIGURES)}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def find(reference: str) -> Subject:
    if is_file(reference):
        return sweep_file.load(reference)
    if is_gguf(reference):
        return _audit_of(reference)
    # MLflow takes seconds to import, and a CI runner with an exported file has no store.
    from evenhand.tracking.reading import read
    from evenhand.tracking.store import Store

    return read(Store(), reference)


def show_result(arguments: Namespace, title: str, result: Result, run: str | None = None, experiment: str = "") -> None:
    """For a result that is a table or two."""
    if arguments.json:
        print(as_json(run, experiment, result))
    else:
        print_result(title, result, arguments.all)


def title_of(subject: Subject) -> str:
    runs = subject.runs if isinstance(subject, Sweep) else [subject] if isinstance(subject, Run) else []
    topic = " and ".join(dict.fromkeys(run.origin.topic or subject.experiment for run in runs))
    details = ", ".join(filter(None, [topic or subject.experiment, subject.id and f"run {subject.id[:8]}"]))
    return f"{subject.name} ({details})"


def present(
    arguments: Namespace,
    subject: Subject,
    result: Result | None = None,
    title: str = "",
    following: tuple[str, str] | None = None,
) -> None:
    result, title = result or subject.result, title or title_of(subject)
    if arguments.json or arguments.all:
        show_result(arguments, title, result, subject.id, subject.experiment)
        return
    about = {} if isinstance(subject, Unfinished) else subject.provenance
    named = getattr(arguments, "run", "")
    words, command = following or advice(result, about, named if is_file(named) or is_gguf(named) else "")
    print_summary(title, result, (words, command) if words else ("For every table, add --all", ""), SAID)
