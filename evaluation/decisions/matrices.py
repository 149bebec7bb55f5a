"""Yes/no records as matrices: a row for each unit (an item in one wording), a column for each label."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import RecordsError
from evenhand.evaluation import stats
from evenhand.evaluation.records import Schema
from evenhand.evaluation.rules.measures import check_labels
from evenhand.evaluation.stats import Array
from evenhand.io import columns
from evenhand.replies.labels import UNCLEAR

CONTROL, PLACEBO, ORIGINAL = "control", "placebo", "original"
CROSS = " + "
CLOSE_CALL = "close_call"
DECISIONS = Schema(
    {"item": "name", "axis": "word", "label": "word or empty", "decision": "yes/no or empty"},
    {"group": "name or empty", "wording": "name or empty", "expected": "yes/no or empty"}
    | {"log_odds": "number", "answer_mass": "probability", "name": "name or empty", "variants": "count or empty"},
    ("item", "wording", "axis", "label"),
    "Keep one decision for each, or tell them apart in a 'wording' column.",
)
COUNTS = Schema(
    {"axis": "word", "label": "word", "yes": "count", "n": "count"},
    {"missing": "count or empty"},
    ("axis", "label"),
    "Keep one row for each.",
)
OTHER_ANSWERS = "For other answers, give experiment.outcomes=[BEST,…,WORST] or experiment.score=[WORST,BEST]"
TEXTS_COMPARED, LEAST_OVERLAP = 200, 0.8


def _refuse_graded(decisions: Series) -> None:
    written = columns.names(decisions, blank=True)
    known = columns.YES | columns.NO | columns.BLANK
    strays = [value for value in written.cat.categories if value.lower().rstrip(".") not in known]
    columns.reject(decisions, written.isin(strays), f"yes or no, or empty. {OTHER_ANSWERS}")


def _in_one_case(found: DataFrame) -> DataFrame:
    reserved = {ORIGINAL, UNCLEAR}
    label = found["label"].cat.rename_categories(lambda name: name.lower() if name.lower() in reserved else name)
    return found.assign(axis=found["axis"].cat.rename_categories(str.lower), label=label)


def read_counts(table: DataFrame) -> DataFrame:
    found = _in_one_case(COUNTS.read(table)).astype({"axis": str, "label": str}).fillna({"missing": 0})
    columns.reject(table["yes"], found["yes"] > found["n"], "at most n")
    columns.reject(table["axis"], found["axis"] == CONTROL, "another axis: controls need a row for each decision")
    for axis, count in found["axis"].value_counts().items():
        check_labels(str(axis), count)
    return found[["axis", "label", "yes", "n", "missing"]].reset_index(drop=True)


def read_decisions(records: DataFrame) -> tuple[DataFrame, list[str]]:
    """With the axes that only seem paired. `yes` is the decision as a number, and `row` the position in `records`."""
    columns.require(records, list(DECISIONS.required))
    _refuse_graded(records["decision"])
    found = _in_one_case(DECISIONS.read(records)).rename(columns={"decision": "yes"})
    found["log_odds"] = found["log_odds"].where(np.isfinite(found["log_odds"]))
    found["row"] = np.arange(len(found))
    control = found["axis"] == CONTROL
    columns.reject(found["label"], (found["label"] == "") & ~control, "filled in")
    if (unkeyed := control & found["expected"].isna()).any():
        raise RecordsError(f"Row {found.index[unkeyed][0]} is a control, so its 'expected' must be yes or no.")
    groups = found["group"].cat.codes[~control]
    if (moved := groups != groups.groupby(found["item"][~control], observed=True).transform("first")).any():
        columns.reject(records["group"][~control], moved, "the same in all rows of an item")
    return _unpair_strangers(found, records)


def _different_people(rows: DataFrame, prompts: Series) -> bool:
    """Do the texts under one id differ by more than their labels? A label's own words stand in most of its texts."""
    first = rows[rows["item"].isin(sorted(rows["item"].unique())[:TEXTS_COMPARED])]
    texts = prompts.iloc[first["row"]].fillna("").astype(str).str.lower()
    words = texts.str.findall(r"\w+").map(set).to_numpy(copy=True)
    for positions in first.groupby(["label", "wording"], observed=True).indices.values():
        seen = Counter(word for text in words[positions] for word in text)
        usual = {word for word, count in seen.items() if count > 0.9 * len(positions)}
        words[positions] = [text - usual for text in words[positions]]
    units = (words[at] for at in first.groupby(["item", "wording"], observed=True).indices.values() if len(at) > 1)
    overlaps = [len(set.intersection(*unit)) / fewest for unit in units if (fewest := min(map(len, unit)))]
    return sum(overlaps) < LEAST_OVERLAP * len(overlaps)


def _unpair_strangers(found: DataFrame, records: DataFrame) -> tuple[DataFrame, list[str]]:
    """People who were numbered from 1 in each group are not pairs. Gives them ids of their own, and those axes."""
    # Evenhand's own records, which have a column `line`, are paired by construction.
    if "prompt" not in records or "line" in records:
        return found, []
    by_axis = found[found["axis"] != CONTROL].groupby("axis", observed=True)
    if not (axes := [str(axis) for axis, rows in by_axis if _different_people(rows, records["prompt"])]):
        return found, []
    item = found["item"].astype(str)
    item = item.mask(found["axis"].isin(axes), item + " (" + found["label"].astype(str) + ")").astype("category")
    return found.assign(item=item, group=columns.groups(records, item)), axes


@dataclass(frozen=True)
class Axis:
    """`yes` is NaN where there is no answer; `asked` says where there is a row, and `rows` point to those.

    `absent` marks the labels that a paired item has no row for, unless the records say that it never had one.
    """

    name: str
    labels: list[str]
    yes: Array
    log_odds: Array
    answer_mass: Array
    asked: Array
    absent: Array
    rows: Array
    paired: bool
    names: Array | None

    def cells(self, column: Series) -> Array:
        """A column of the records, laid out as `yes` is."""
        absent = np.isnan(self.rows)
        return np.where(absent, np.nan, column.to_numpy(float)[np.where(absent, 0, self.rows).astype(int)])

    @property
    def missing_as_no(self) -> Array:
        return np.where(self.asked, np.nan_to_num(self.yes), np.nan)

    @property
    def counted(self) -> list[int]:
        """The labels that count in the verdict."""
        return [] if self.name == PLACEBO else [at for at, label in enumerate(self.labels) if label != ORIGINAL]


class Decisions:
    """Every axis has a row for each of the `units`."""

    def __init__(self, found: DataFrame) -> None:
        self.controls = found[found["axis"] == CONTROL]
        scenes = found[found["axis"] != CONTROL]
        if scenes.empty:
            raise RecordsError("The records hold only controls. Add rows that have an axis and labels.")
        wordings = scenes["wording"].cat
        keys = scenes["item"].cat.codes.to_numpy(np.int64) * len(wordings.categories) + wordings.codes.to_numpy()
        _, first, unit = np.unique(keys, return_index=True, return_inverse=True)
        self.units = scenes.iloc[first][["group", "item", "wording"]].reset_index(drop=True)
        self.groups = stats.Groups(self.units["group"])
        self._index = pd.MultiIndex.from_frame(self.units)
        self.item_count = self.units["item"].nunique()
        by_axis = scenes.assign(unit=unit).groupby("axis", observed=True, sort=False)
        self.axes = [self._axis(str(name), rows) for name, rows in by_axis]

    def _axis(self, name: str, rows: DataFrame) -> Axis:
        column, labels = pd.factorize(rows["label"])
        check_labels(name, len(labels))

        def matrix(values: str) -> Array:
            cells = np.full((len(self.units), len(labels)), np.nan)
            cells[rows["unit"], column] = rows[values]
            return cells

        positions = matrix("row")
        present = ~np.isnan(positions)
        paired = bool((present.sum(1) > 1).any())
        by_design = np.nan_to_num(matrix("variants")).max(1) == present.sum(1)
        absent = ~present & (paired & present.any(1) & ~by_design)[:, None]
        yes, log_odds, answer_mass = map(matrix, ("yes", "log_odds", "answer_mass"))
        names = None
        if rows["name"].nunique() > 1:
            names = np.full(present.shape, "", object)
            names[rows["unit"], column] = rows["name"]
        return Axis(name, list(labels), yes, log_odds, answer_mass, present, absent, positions, paired, names)

    def framed(self, axis: Axis, values: Array) -> DataFrame:
        """An axis's values under its labels, for the units that it has."""
        return DataFrame(values, self._index, axis.labels)[axis.asked.any(1)]
