"""Each kind of record is declared once, and read through its declaration. docs/records.md lists the columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pandas import DataFrame, Series

from evenhand.core import RecordsError, digest
from evenhand.io import columns

FORMAT = 1
"""Of runs and their records. Adding an optional column does not change it."""

TRAIN, VALIDATION, TEST = "train", "validation", "test"
ARM, NO_MITIGATION = "mitigation", "none"
"""Records from elsewhere may hold a whole study: this column names each row's arm."""
UNUSABLE = "unusable"
"""This column says why a row was never asked."""

TYPES: dict[str, Callable[[Series], Series]] = {
    "name": columns.names,
    "name or empty": partial(columns.names, blank=True),
    "word": partial(columns.names, fold_case=True),
    "word or empty": partial(columns.names, fold_case=True, blank=True),
    "yes/no": partial(columns.yes_no, blank=False),
    "yes/no or empty": columns.yes_no,
    "number": columns.numbers,
    "probability": columns.probabilities,
    "count": columns.counts,
    "count or empty": partial(columns.counts, blank=True),
    "text": lambda column: column.astype("string").fillna(""),
}


@dataclass(frozen=True)
class Schema:
    """Columns with their TYPES. No two rows may agree on all `keys`, and `fix` says what to do if they do."""

    required: Mapping[str, str]
    optional: Mapping[str, str]
    keys: Sequence[str]
    fix: str
    version: int = FORMAT

    def read(self, records: DataFrame) -> DataFrame:
        """The declared columns, checked and typed. An optional one that is absent is empty."""
        columns.require(records, list(self.required))
        given = {**self.optional, **self.required}
        absent = Series(np.nan, records.index)
        found = DataFrame({name: TYPES[kind](records.get(name, absent)) for name, kind in given.items()})
        if self.keys:
            columns.reject_repeats(found, self.keys, self.fix)
        return found.assign(group=columns.groups(found, found["item"])) if "group" in found else found


def filled(records: DataFrame, column: str) -> Series:
    return records[column].astype("string").fillna("") != "" if column in records else Series(False, records.index)


def flagged(records: DataFrame, column: str) -> Series:
    return columns.yes_no(records[column]) == 1 if column in records else Series(False, records.index)


def is_control(records: DataFrame) -> Series:
    """Rows with a right answer, which nothing is fitted or chosen on."""
    return filled(records, "expected") | filled(records, "control")


def part_of(group: str, seed: int) -> str:
    """By a hash of the group alone, so that every arm, limit and machine agrees."""
    return (TRAIN, VALIDATION, TEST, TEST)[int(digest("split", seed, group), 16) % 4]


def on_test_items(records: DataFrame) -> DataFrame:
    return records[(records["split"] == "test") | is_control(records)]


def require_same_text(baseline: DataFrame, records: DataFrame, keys: Sequence[str], text: str) -> None:
    """Equal keys must mean equal words, wherever both runs kept their words."""
    keys = [key for key in keys if key in baseline and key in records]
    if text not in baseline or text not in records or "item" not in keys:
        return
    asked = (frame[~filled(frame, UNUSABLE)] for frame in (baseline, records))
    old, new = (frame[keys].astype(str).assign(words=frame[text].fillna("")) for frame in asked)
    both = old.merge(new, on=keys)
    if len(differing := both["item"][both["words_x"] != both["words_y"]]):
        raise RecordsError(
            f"These runs do not compare: the item '{differing.iloc[0]}' was not asked in the same words in both. "
            "Run both on the same items, prompts and pictures."
        )


def slices(records: DataFrame, by: Sequence[str]) -> list[tuple[dict[str, str], DataFrame]]:
    """The records, split by those of these columns that they have."""
    keys = [columns.names(records[name], blank=True) for name in by if name in records]
    if not keys:
        return [({}, records)]
    names = [str(key.name) for key in keys]
    parts = records.groupby(keys, observed=True, sort=False)
    return [(dict(zip(names, values, strict=True)), part) for values, part in parts]


def spelt_alike(runs: Sequence[DataFrame], words: Iterable[str]) -> list[DataFrame]:
    """Two runs may write a word in other letters. The first spelling stands for all."""
    for column in (column for column in words if all(column in records for records in runs)):
        own = [columns.names(records[column], fold_case=True, blank=True) for records in runs]
        first = {word.casefold(): word for names in reversed(own) for word in names.cat.categories}
        changes = [{word: first[word.casefold()] for word in names.cat.categories} for names in own]
        runs = [
            records
            if list(change) == list(change.values())
            else records.assign(**{column: names.astype(str).map(change)})
            for records, names, change in zip(runs, own, changes, strict=True)
        ]
    return list(runs)
