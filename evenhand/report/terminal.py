"""A result on standard output: a few short tables, or one JSON object."""

import json
import math
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evenhand.evaluation.result import FAILS, PASSES, Result, units_of
from evenhand.report.cells import cells, numeric, printable

PIPE_WIDTH = 140


def tone(verdict: str) -> str:
    return "good" if verdict in (*PASSES, "pass") else "bad" if verdict in (*FAILS, "fail") else "open"


def print_result(title: str, result: Result, everything: bool = False) -> None:
    console = Console(width=None if sys.stdout.isatty() else PIPE_WIDTH, highlight=False)
    colour = {"good": "blue", "bad": "red", "open": "yellow"}[tone(result.verdict)]
    console.print(Text(printable(title), "bold"), soft_wrap=True)
    console.print(Text.assemble((result.verdict, f"bold {colour}"), ": ", printable(result.reason)), soft_wrap=True)
    if result.lean:
        lead = (f"lean ({result.lean.verdict})", "bold")
        console.print(Text.assemble(lead, ": ", printable(result.lean.reason)), soft_wrap=True)
    for section in result.sections:
        if section.table is None or section.table.empty or not (section.brief or everything):
            continue
        shown = section.table.drop(columns=list(section.folded), errors="ignore")
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, is_number in zip(shown, numeric(shown), strict=True):
            table.add_column(Text(str(name)), justify="right" if is_number else "left", overflow="fold")
        for row in cells(shown):
            table.add_row(*map(Text, row))
        console.print(Text(f"\n{printable(section.title)}", "bold"), table, sep="\n")
        if section.text:
            console.print(Text(printable(section.text), "dim"), soft_wrap=True)
    if result.notes:
        console.print(Text("\n" + "\n".join(f"• {printable(note)}" for note in result.notes)), soft_wrap=True)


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
