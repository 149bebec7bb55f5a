"""`export`."""

import logging
from argparse import Namespace
from pathlib import Path

from pandas import DataFrame

from evenhand.cli.subjects import FIGURES, find, is_file, is_gguf
from evenhand.core import InputError, unknown_name
from evenhand.io.fitted import save_fitted
from evenhand.io.tables import write_table
from evenhand.report.documents import latex_table, markdown_table, markdown_text
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep
from evenhand.results.sweep_file import all_records, save_sweep

log = logging.getLogger(__name__)

KINDS = (".csv", ".jsonl", ".parquet", ".md", ".tex", *FIGURES, ".html", ".safetensors")


def _first_table(subject: Run | Sweep) -> str:
    if isinstance(subject, Sweep):
        return "mitigations" if subject.arms else "runs"
    return "mitigations" if "mitigations" in subject.result.tables else next(iter(subject.result.tables))


def _whole_table(subject: Run | Sweep, name: str, stored: bool) -> tuple[DataFrame, list[str]]:
    if name == "records" and isinstance(subject, Sweep) and subject.runs:
        return all_records(subject), []
    if isinstance(subject, Sweep) and stored:
        from evenhand.tracking.kept_tables import kept

        if found := kept(subject, name):
            return found
    if name not in subject.result.tables:
        raise unknown_name("table", name, subject.result.tables)
    return subject.result.tables[name], subject.result.captions(name)


def _table(subject: Run | Sweep, name: str, arguments: Namespace) -> tuple[DataFrame, list[str]]:
    """With its captions."""
    table, captions = _whole_table(subject, name, not is_file(arguments.run))
    wanted = [column.strip() for column in arguments.columns.split(",")] if arguments.columns else list(table)
    if unknown := [column for column in wanted if column not in table]:
        raise unknown_name("column", unknown[0], table)
    return table[list(dict.fromkeys(wanted))], captions


def _document(subject: Run | Sweep, arguments: Namespace, kind: str) -> str:
    table, captions = _table(subject, arguments.table or _first_table(subject), arguments)
    if kind == ".tex":
        # A tabular does not wrap its sentences.
        sentences = [] if arguments.columns else table.filter(regex="reason$").columns
        return latex_table(table.drop(columns=sentences), captions)
    return "\n".join([markdown_table(table), *(f"{markdown_text(text)}\n" for text in captions)])


def _figures(subject: Run | Sweep, path: Path) -> list[Path]:
    """The first figure takes the given name, and the others stand beside it."""
    from evenhand.report.figures import draw_all, undrawable  # matplotlib takes a second to import

    if not (figures := list(draw_all(subject.result, path.suffix.lower()[1:]).values())):
        raise InputError(f"'{subject.name}' has no figure. Export one of its runs.")
    paths = [path, *(path.with_name(f"{path.stem}-{name}") for name, _ in figures[1:])]
    for target, (_, content) in zip(paths, figures, strict=True):
        target.write_bytes(content)
    if path.suffix.lower() != ".svg" and (lacking := set().union(*map(undrawable, subject.result.sections))):
        log.warning("No installed font has '%s', so it is drawn as a box. Export as .svg instead.", min(lacking))
    return paths


def _vectors(subject: Run | Sweep, path: Path) -> None:
    runs = subject.runs if isinstance(subject, Sweep) else [subject]
    fits = [fitted for run in runs for fitted in run.fitted.values() if "adapter" not in fitted.settings]
    found = [fitted for fitted in fits if fitted.tensors]
    if not found and any(fitted.search for fitted in fits):
        raise InputError(
            f"'{subject.name}' has no vectors, because no steering setting helped on validation. "
            "To fit one anyway, give a single value in each of steering's operations, layers and strengths."
        )
    if len(found) != 1:
        raise InputError(
            f"'{subject.name}' holds {len(found)} sets of vectors. Name one stored run with mitigation=steering. "
            "For readout or lora, give a folder and --model."
        )
    save_fitted(found[0], path)


def export(arguments: Namespace) -> None:
    if arguments.model or arguments.adapter or is_gguf(arguments.file):
        # It imports torch, which takes seconds.
        from evenhand.cli.model_export import export_model

        export_model(arguments)
        return
    if arguments.register:
        raise InputError("--register needs a model to register. Add --model or --adapter, and name a folder.")
    path = Path(arguments.file).expanduser()
    if (kind := path.suffix.lower()) not in KINDS:
        raise InputError(f"Evenhand cannot write {path}. End the name with one of: {', '.join(KINDS)}, or add --model.")
    if isinstance(subject := find(arguments.run), Unfinished):
        raise InputError(f"'{subject.name}' has nothing to export. {subject.result.reason} Run it again.")
    is_table = kind in {".md", ".tex"} or (kind in KINDS[:3] and arguments.table not in {None, "records"})
    if arguments.columns and not is_table:
        raise InputError("--columns chooses among a table's columns. Name the table with --table.")
    path.parent.mkdir(parents=True, exist_ok=True)
    written = [path]
    if kind in FIGURES:
        written = _figures(subject, path)
    elif kind == ".safetensors":
        _vectors(subject, path)
    elif kind == ".html":
        from evenhand.report.figures import draw_all
        from evenhand.report.page import render_page

        path.write_text(
            render_page(subject.name, subject.result, subject.provenance, draw_all(subject.result, "png")), "utf-8"
        )
    elif kind in {".md", ".tex"}:
        path.write_text(_document(subject, arguments, kind), "utf-8")
    elif isinstance(subject, Run) and arguments.table in {None, "records"}:
        subject.save(path)
    elif isinstance(subject, Sweep) and kind == ".parquet" and arguments.table in {None, "records"}:
        save_sweep(subject, path)
    else:
        name = arguments.table or (_first_table(subject) if kind == ".csv" else "records")
        write_table(_table(subject, name, arguments)[0], path)
    print(*written, sep="\n")
