"""Writes a table's numbers the same way in every format."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

PERCENTAGE = re.compile(
    r"(delta/)?(gap|placebo/gap|yield_rate|attribution_rate|bias|change|rate)([_/].*)?"
    r"|(delta/)?(control/accuracy|control/stated_reader|judge/accuracy)([_/].*)?"
    r"|(delta/)?(low|high|cost|flipped|recall|share|accuracy|spr|lspr|hspp|hspp_pooled|hspp/excess|.*_flip|.*_rate)"
)
# They would move a terminal's cursor, and XML cannot hold them.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: Any) -> str:
    return CONTROL_CHARACTERS.sub("\ufffd", str(text))


def cell(column: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return str(value) if column in {"seed", "layer"} else f"{value:,}"
    if not isinstance(value, float | np.floating):
        return printable(value)
    if column == "p" or column.startswith("p_") or column.endswith("/p"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if PERCENTAGE.fullmatch(column):
        return f"{value:.1%}".replace("-0.0%", "0.0%")
    return f"{value:,.0f}" if abs(float(value)) >= 100 or float(value).is_integer() else f"{value:.2f}"


def cells(table: DataFrame) -> list[list[str]]:
    columns = [list(map(cell, _quantities(table, str(name)), table[name])) for name in table]
    return [list(row) for row in zip(*columns, strict=True)]


def _quantities(table: DataFrame, column: str) -> list[str]:
    """What each cell of a column measures: the column says, unless each row names its own measure."""
    if "measure" in table and column in {"before", "after", "difference"}:
        return list(table["measure"])
    return [column] * len(table)


def numeric(table: DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(table[name]) for name in table]
