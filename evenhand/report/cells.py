"""Writes a table's numbers the same way in every format."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.result import Unit, units_of
from evenhand.results.metric_names import plain_name

# They would move a terminal's cursor, and XML cannot hold them.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: Any) -> str:
    return CONTROL_CHARACTERS.sub("\ufffd", str(text))


def heading(column: Any) -> str:
    return printable(plain_name(str(column)))


def cell(unit: str | None, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return printable(value)
    if unit == Unit.P:
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if unit in {Unit.SHARE, Unit.POINTS}:
        return f"{100 * value:.1f}".replace("-0.0", "0.0") + ("%" if unit == Unit.SHARE else " pts")
    whole = abs(float(value)) >= 100 or float(value).is_integer()
    return f"{value:,.0f}" if whole and unit not in {Unit.RATIO, Unit.LOG_ODDS} else f"{value:.2f}"


def cells(table: DataFrame) -> list[list[str]]:
    """A column without a unit of its own takes each row's, from the column `unit`."""
    units, of_rows = units_of(table), table.get("unit", [None] * len(table))
    columns = [list(map(cell, [units[name]] * len(table) if name in units else of_rows, table[name])) for name in table]
    return [list(row) for row in zip(*columns, strict=True)]


def numeric(table: DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(table[name]) for name in table]
