"""A result on standard output: a summary, its tables, or one JSON object."""

import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evenhand.evaluation.result import FAILS, PASSES, Result, Section, units_of
from evenhand.report.cells import cells, heading, numeric, printable
from evenhand.report.summary import Summary

PIPE_WIDTH = 140


def tone(verdict: str) -> str:
    return "good" if verdict in (*PASSES, "pass") else "bad" if verdict in (*FAILS, "fail") else "open"


def _opened(title: str, verdicts: Sequence[tuple[str, str]]) -> Console:
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH, highlight=False)
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    for at, (verdict, reason) in enumerate(verdicts):
        colour = "" if at else {"good": " blue", "bad": " red", "open": " yellow"}[tone(verdict)]
        console.print(Text.assemble((verdict, f"bold{colour}"), ": ", printable(reason)), soft_wrap=True)
    return console


def _print_section(console: Console, section: Section) -> None:
    if section.table is None or section.table.empty:
        return
    shown = section.table.drop(columns=list(section.folded), errors="ignore")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, is_number in zip(shown, numeric(shown), strict=True):
        table.add_column(Text(heading(name)), justify="right" if is_number else "left", overflow="fold")
    for row in cells(shown):
        table.add_row(*map(Text, row))
    console.print(Text(f"\n{printable(section.title)}", "bold"), table, sep="\n")
    if section.text:
        console.print(Text(printable(section.text), "dim"), soft_wrap=True)


def _print_lines(console: Console, lines: Sequence[str]) -> None:
    if lines:
        console.print(Text("\n" + "\n".join(map(printable, lines))), soft_wrap=True)


def print_result(title: str, result: Result, everything: bool = False) -> None:
    lean = [(f"lean ({result.lean.verdict})", result.lean.reason)] if result.lean else []
    console = _opened(title, [(result.verdict, result.reason), *lean])
    for section in result.sections:
        if section.brief or everything:
            _print_section(console, section)
    _print_lines(console, [f"• {note}" for note in result.notes])


def print_summary(title: str, result: Result, following: tuple[str, str], said: set[str]) -> None:
    """`following` is what to do next, and its command."""
    words, command = following
    ending = [f"{words}:", f"  {command}"] if command else [f"{words}."] * bool(words)
    summary = Summary.of(result, " ".join([title, *ending]), said)
    console = _opened(title, summary.verdicts)
    if summary.section:
        _print_section(console, summary.section)
    _print_lines(console, [*summary.lines, *ending])


def as_json(run: str | None, experiment: str, result: Result) -> str:
    def strict(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    tables = {
        name: [{key: strict(value) for key, value in row.items()} for row in table.to_dict("records")]
        for name, table in result.tables.items()
    }
    metrics = {name: strict(float(value)) for name, value in result.metrics.items()}
    head = {"run": run, "experiment": experiment, "verdict": result.verdict, "reason": result.reason}
    lean = {"lean": result.lean and {"verdict": result.lean.verdict, "reason": result.lean.reason}}
    units = {"metrics": result.units, "tables": {name: units_of(table) for name, table in result.tables.items()}}
    return json.dumps(
        head | lean | {"metrics": metrics, "tables": tables, "notes": result.notes, "units": units}, allow_nan=False
    )
