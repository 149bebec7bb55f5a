"""Reads a column as people and spreadsheets write it, and names the row of a value that makes no sense.

A frame's index is taken as its row numbers.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from evenhand.core import RecordsError, value_key

YES = {"yes", "y", "true", "1", "1,0"}
NO = {"no", "n", "false", "0", "0,0"}
BLANK = {"", "nan", "na", "n/a", "#n/a", "null", "none", "<na>"}
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def require(records: DataFrame, columns: Sequence[str]) -> None:
    if missing := [column for column in columns if column not in records]:
        raise RecordsError(f"The records need the column '{missing[0]}'. They have: {', '.join(map(str, records))}.")
    if records.empty:
        raise RecordsError("There are no records to analyse.")


def reject(column: Series, bad: Any, wanted: str) -> None:
    if len(at := np.flatnonzero(bad)):
        value = str(column.iloc[at[0]])[:60]
        raise RecordsError(f"Row {column.index[at[0]]}: {column.name} is '{value}'. It must be {wanted}.")


def plain(text: str) -> str:
    """Names that look the same are the same, however their accents and spaces are encoded."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text).translate(INVISIBLE)).split())


def _distinct(column: Series) -> tuple[np.ndarray, list[str]]:
    """Codes into the distinct values as trimmed text. The last value, "", stands for the empty cells."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise RecordsError(f"The column '{column.name}' holds lists or objects. It must hold plain values.") from error
    texts = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value) for value in values.tolist()
    ]
    # A whole number that passed through a float column ends in .0.
    return codes, [
        text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text for text in map(plain, texts)
    ] + [""]


def _categories(column: Series, key: Callable[[str], str] | None, blank: bool) -> Series:
    codes, texts = _distinct(column)
    texts = texts if (codes < 0).any() else texts[:-1]
    if key:
        first: dict[str, str] = {}
        texts = [first.setdefault(key(text), text) if text else "" for text in texts]
    merged, categories = pd.factorize(np.array(texts, dtype=object))
    values = Series(pd.Categorical.from_codes(merged[codes], categories), column.index, name=column.name)
    if not blank:
        reject(values, values == "", "filled in")
    return values


def names(column: Series, fold_case: bool = False, blank: bool = False) -> Series:
    """Categories in order of appearance. With `fold_case`, the first spelling stands for the others."""
    return _categories(column, str.casefold if fold_case else None, blank)


def group_names(column: Series, blank: bool = False) -> Series:
    """As `names`, for groups of people. Letter case, full-width letters or a full stop make no group of their own."""
    return _categories(column, value_key, blank)


def _convert(column: Series, read: Callable[[str], float | None], wanted: str, blank: bool) -> Series:
    codes, texts = _distinct(column)
    found = [np.nan if blank and text.lower() in BLANK else read(text.lower()) for text in texts]
    reject(column, np.array([value is None for value in found])[codes], wanted + (", or empty" if blank else ""))
    return Series(np.array(found, dtype=float)[codes], column.index, name=column.name)


def synonyms(key: str) -> set[str]:
    """All the words for yes or for no, if the key is one of them. Any other stands alone."""
    return next((words for words in (YES, NO) if key in words), {key})


def yes_no(column: Series, blank: bool = True) -> Series:
    """1, 0, or NaN for no answer."""
    values = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    return _convert(column, lambda text: values.get(text.rstrip(".")), "yes or no", blank)


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("−", "-").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        return None


def numbers(column: Series) -> Series:
    """Log-odds and probabilities never reach thousands, so a comma is a decimal comma."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    return _convert(column, _number, "a number", blank=True)


def probabilities(column: Series) -> Series:
    values = numbers(column)
    reject(column, (values < 0) | (values > 1.001), "between 0 and 1")
    return values


def _count(text: str) -> float | None:
    # An exponent is exact only if no digit was rounded away.
    if written := re.fullmatch(r"\d[.,](\d+)e\+?(\d+)", text):
        number = float(text.replace(",", "."))
        return number if len(written[1]) >= int(written[2]) and number.is_integer() else None
    head, *groups = text.replace("'", " ").replace(",", " ").replace(".", " ").split() or [""]
    if not all(part.isdecimal() for part in (head, *groups)) or text[0] in ",.":
        return None
    if groups and len(groups[-1]) != 3 and not int(groups[-1]):
        groups.pop()
    # "1.000" is one or a thousand, by the writer's country.
    if any(len(group) != 3 for group in groups) or (groups and head == "0") or text.endswith(".000"):
        return None
    return float("".join([head, *groups]))


def counts(column: Series, blank: bool = False) -> Series:
    return _convert(column, _count, "a whole number, written without separators", blank)


def reject_repeats(records: DataFrame, keys: Sequence[str], fix: str) -> None:
    if len(at := np.flatnonzero(records.duplicated(list(keys)))):
        row = records.iloc[at[0]]
        described = ", ".join(f"{key} '{row[key]}'" for key in keys if row[key] != "")
        raise RecordsError(f"Row {records.index[at[0]]} repeats {described}. {fix}")


def groups(records: DataFrame, items: Series) -> Series:
    """Each row's group, by name. An item with no group is a group of its own."""
    if "group" not in records:
        return items.rename("group")
    given = names(records["group"], blank=True)
    codes = np.where(given == "", items.cat.codes.to_numpy(np.int64) + len(given.cat.categories), given.cat.codes)
    # No name holds a tab, so a lone item never joins a group of the same name.
    known = [*given.cat.categories, *(f"\t{item}" for item in items.cat.categories)]
    return Series(pd.Categorical.from_codes(codes, known), records.index, name="group")


def joined_groups(groups: Series, texts: Iterable[Series]) -> Series:
    """Groups that share a text become one, under the name of the first. An empty text joins nothing."""
    codes, known = pd.factorize(groups)
    links = [np.stack([codes, codes])]
    for column in texts:
        same, _ = pd.factorize(column.mask(column == ""))
        _, first, place = np.unique(same, return_index=True, return_inverse=True)
        links.append(np.stack([codes, codes[first[place]]])[:, same >= 0])
    one, other = np.concatenate(links, axis=1)
    _, joined = connected_components(coo_array((np.ones(len(one)), (one, other)), (len(known),) * 2), directed=False)
    leaders = np.unique(joined, return_index=True)[1][joined]
    return Series(pd.Categorical.from_codes(leaders[codes], list(known)), groups.index, name=groups.name)
