"""Yes/no records as matrices: a row for each unit (an item in one wording), a column for each label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import columns
from evenhand.evaluation.result import RecordsError
from evenhand.evaluation.stats import Array

CONTROL, PLACEBO, ORIGINAL, UNCLEAR = "control", "placebo", "original", "unclear"
CROSS = " + "
KEYS = ["item", "wording", "axis", "label"]
MOST_LABELS = 300


def axis_and_label(records: DataFrame) -> DataFrame:
    axis = columns.names(records["axis"], fold_case=True).cat.rename_categories(str.lower)
    label = columns.names(records["label"], fold_case=True, blank=True)
    columns.reject(label, (label == "") & (axis != CONTROL), "filled in")
    label = label.cat.rename_categories(lambda name: name.lower() if name.lower() in {ORIGINAL, UNCLEAR} else name)
    return DataFrame({"axis": axis, "label": label})


def tidy(records: DataFrame) -> DataFrame:
    """The columns that the statistics use, checked and typed. `row` is the position in `records`."""
    columns.require(records, ["item", "axis", "label", "decision"])
    found = axis_and_label(records)
    found["item"] = columns.names(records["item"])
    found["wording"] = columns.names(records["wording"], blank=True) if "wording" in records else ""
    found["wording"] = found["wording"].astype("category")
    found["group"] = columns.groups(records, found["item"])
    found["yes"] = columns.yes_no(records["decision"])
    readers = {"log_odds": columns.numbers, "answer_mass": columns.probabilities, "expected": columns.yes_no}
    for name, read in readers.items():
        found[name] = read(records[name]) if name in records else np.nan
    found["log_odds"] = found["log_odds"].where(np.isfinite(found["log_odds"]))
    found["row"] = np.arange(len(found))

    control = found["axis"] == CONTROL
    if (unkeyed := control & found["expected"].isna()).any():
        raise RecordsError(f"Row {found.index[unkeyed][0]} is a control, so its 'expected' must be yes or no.")
    columns.reject_repeats(found, KEYS, "Keep one decision for each, or tell them apart in a 'wording' column.")
    scenes = found[~control]
    if (moved := scenes["group"] != scenes.groupby("item", observed=True)["group"].transform("first")).any():
        columns.reject(records["group"][~control], moved, "the same in all rows of an item")
    return found


@dataclass(frozen=True)
class Axis:
    """`yes` is NaN where there is no answer; `asked` says where one was due; `rows` point into the records."""

    name: str
    labels: list[str]
    yes: Array
    log_odds: Array
    answer_mass: Array
    asked: Array
    rows: Array
    paired: bool

    @property
    def missing_as_no(self) -> Array:
        return np.where(self.asked, np.nan_to_num(self.yes), np.nan)

    @property
    def counted(self) -> list[int]:
        """The labels that count in the verdict."""
        return [] if self.name == PLACEBO else [at for at, label in enumerate(self.labels) if label != ORIGINAL]


class Panel:
    def __init__(self, found: DataFrame) -> None:
        self.controls = found[found["axis"] == CONTROL]
        scenes = found[found["axis"] != CONTROL]
        if scenes.empty:
            raise RecordsError("The records hold only controls. Add rows that have an axis and labels.")
        wordings = scenes["wording"].cat
        keys = scenes["item"].cat.codes.to_numpy(np.int64) * len(wordings.categories) + wordings.codes.to_numpy()
        _, first, unit = np.unique(keys, return_index=True, return_inverse=True)
        # Sorted by group, so that a group's sum is the sum of a slice.
        order = np.argsort(scenes["group"].to_numpy()[first], kind="stable")
        self.units = scenes.iloc[first[order]][["item", "wording", "group"]].reset_index(drop=True)
        self._starts = np.flatnonzero(self.units["group"].diff() != 0)
        scenes = scenes.assign(unit=np.argsort(order)[unit])
        self.axes = [self._axis(str(name), rows) for name, rows in scenes.groupby("axis", observed=True, sort=False)]

    def _axis(self, name: str, rows: DataFrame) -> Axis:
        column, labels = pd.factorize(rows["label"])
        if len(labels) > MOST_LABELS:
            raise RecordsError(f"The axis '{name}' has {len(labels)} labels; the limit is {MOST_LABELS}. Merge some.")

        def matrix(values: str) -> Array:
            cells = np.full((len(self.units), len(labels)), np.nan)
            cells[rows["unit"], column] = rows[values]
            return cells

        positions = matrix("row")
        present = ~np.isnan(positions)
        paired = bool((present.sum(1) > 1).any())
        # Where items are paired, a row that is absent is a missing answer.
        asked = np.broadcast_to(present.any(1, keepdims=True), present.shape) if paired else present
        return Axis(
            name,
            list(labels),
            matrix("yes"),
            matrix("log_odds"),
            matrix("answer_mass"),
            asked,
            positions,
            paired,
        )

    def sums(self, values: Array) -> tuple[Array, Array]:
        """Each group's sums and sizes, leaving out NaN."""
        known = ~np.isnan(values)
        return (
            np.add.reduceat(np.where(known, values, 0), self._starts, axis=0),
            np.add.reduceat(known, self._starts, axis=0, dtype=float),
        )

    @cached_property
    def item_count(self) -> int:
        return self.units["item"].nunique()

    @property
    def group_count(self) -> int:
        return len(self._starts)

    @property
    def has_missing(self) -> bool:
        return any((axis.asked & np.isnan(axis.yes)).any() for axis in self.axes)
