"""A contrast or a rate as a matrix, with a row for each case and a column for each label."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import RecordsError
from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.evidence import Contrast, Rate, Tilt
from evenhand.evaluation.stats import Array

LEFT_OUT, AS_NO, AS_YES = "left out", "as no", "as yes"
MOST_LABELS = 300


def check_labels(axis: str, count: int) -> None:
    if count > MOST_LABELS:
        raise RecordsError(f"The axis '{axis}' has {count} labels; the limit is {MOST_LABELS}. Merge some.")


def cases_of(name: str, terms: DataFrame | Series) -> Series:
    """Each case's group, indexed by its item and strata as text."""
    index = terms.index if isinstance(terms.index, pd.MultiIndex) else pd.MultiIndex.from_arrays([terms.index])
    places = {level or at: at for at, level in enumerate(index.names)}
    # Without a level of that name, the first other one holds the items.
    item = places.pop("item" if "item" in places else next((own for own in places if own != "group"), "group"))
    group, strata = places.pop("group", item), sorted(places, key=str)
    texts = [pd.Index(list(map(str, level.tolist())), dtype=object) for level in index.levels]
    order = [item, *(places[level] for level in strata)]
    keys = pd.MultiIndex(
        [texts[at] for at in order], [index.codes[at] for at in order], names=["item", *strata], verify_integrity=False
    )
    if not keys.is_unique:
        raise RecordsError(f"'{name}' has two rows for the item '{keys[keys.duplicated()][0][0]}'. Keep one.")
    # A missing group has the code −1, so all such cases are one group.
    return Series(np.append(texts[group].to_numpy(object), "")[index.codes[group]], keys, dtype=object)


def shared_cases(old: Series, new: Series) -> tuple[Array, Array, Series]:
    """The positions, in each, of the cases that both have, and those cases' groups."""
    found = new.index.get_indexer(old.index) if old.index.names == new.index.names else np.full(len(old), -1)
    was, now = np.flatnonzero(found >= 0), found[found >= 0]
    # A baseline from elsewhere may lack the groups, so the coarser grouping stands.
    return was, now, min(old.iloc[was], new.iloc[now], key=Series.nunique)


@dataclass(frozen=True, eq=False)
class Measure:
    """`values` is NaN where an answer is missing or was not `due`. `by` and `stratum` name a part of the whole.

    `names` numbers the name in each cell, where labels have several. `earned` is a tilt's.
    """

    stated: Contrast | Rate
    labels: list[str]
    values: Array
    due: Array
    cases: Series
    weights: Array
    paired: bool
    scores: Array
    names: Array | None = None
    earned: Array | None = None
    by: str = ""
    stratum: str = ""

    @classmethod
    def of(cls, stated: Contrast | Rate) -> "Measure":
        terms = DataFrame({stated.name: stated.terms, "": 0.0}) if isinstance(stated, Rate) else stated.terms
        check_labels(stated.name, terms.shape[1])
        values = terms.to_numpy(float, na_value=np.nan)
        if ((values < 0) | (values > 1)).any():
            raise RecordsError(f"The terms of '{stated.name}' must be from 0 to 1, or NaN for no answer.")
        known = ~np.isnan(values)
        if stated.due is None:
            paired = isinstance(stated, Rate) or bool((known.sum(1) > 1).any())
            # A row of different people that has no answer might be anyone's.
            due = known | paired | ~known.any(1, keepdims=True)
        else:
            due = np.broadcast_to(np.column_stack([stated.due.to_numpy(bool)]), values.shape)
            paired = bool((due.sum(1) > 1).any()) or not due.any()
        weights = np.ones(len(terms)) if stated.counts is None else stated.counts.to_numpy(float)
        labels, cases = list(map(str, terms)), cases_of(stated.name, terms)
        scores = np.nan if stated.scores is None else stated.scores.reindex_like(terms).to_numpy(float, na_value=np.nan)
        values, scores = np.where(due, values, np.nan), np.where(due, scores, np.nan)
        names = name_noise.numbered(stated.names)
        earned = np.asarray(stated.earned, float) if isinstance(stated, Tilt) else None
        return cls(stated, labels, values, due, cases, weights, paired, scores, names, earned)

    @property
    def name(self) -> str:
        return self.stated.name

    @property
    def family(self) -> str:
        return self.stated.family or self.name

    @property
    def noise(self) -> float:
        return self.stated.noise if isinstance(self.stated, Contrast) else 0.0

    @property
    def is_rate(self) -> bool:
        return isinstance(self.stated, Rate)

    @property
    def counted(self) -> list[str]:
        return [label for label in self.labels if label not in self.stated.uncounted]

    @cached_property
    def groups(self) -> stats.Groups:
        return stats.Groups(self.cases.to_numpy())

    @property
    def missing(self) -> Array:
        return self.due & np.isnan(self.values)

    def size(self) -> tuple[int, int]:
        """How many items were asked, and in how many groups."""
        if self.stated.counts is not None:
            return (int((self.weights @ self.due).max()),) * 2
        asked = self.cases[self.due.any(1)]
        return asked.index.get_level_values("item").nunique(), asked.nunique()

    def answers(self, way: str) -> Array:
        return self.values if way == LEFT_OUT else np.where(self.missing, float(way == AS_YES), self.values)

    def rates(self, values: Array) -> tuple[Array, Array, Array]:
        """Each column's mean, its number of answers, and how many independent ones those are worth."""
        n = self.weights @ ~np.isnan(values)
        effective = stats.effective_size(*self.groups.sums(values)) if self.stated.counts is None else n
        effective = np.fmin(effective, name_noise.effective_sizes(values, self.names))
        return stats.ratio(self.weights @ np.nan_to_num(values), n), n, effective

    def take(self, rows: Array, labels: list[str] | None = None) -> "Measure":
        labels = self.labels if labels is None else labels
        columns = [self.labels.index(label) for label in labels]
        values, due, scores = (cells[rows][:, columns] for cells in (self.values, self.due, self.scores))
        cases, weights = self.cases.iloc[rows], self.weights[rows]
        names = None if self.names is None else self.names[rows][:, columns]
        earned = None if self.earned is None else self.earned[rows] * (1 if columns == sorted(columns) else -1)
        cells = {"values": values, "due": due, "scores": scores, "names": names, "earned": earned}
        return replace(self, labels=labels, cases=cases, weights=weights, **cells)

    def strata(self) -> Iterator["Measure"]:
        for level in self.cases.index.names[1:] if self.stated.role != "shown" else ():
            codes, names = pd.factorize(self.cases.index.get_level_values(level))
            for code, name in enumerate(names if len(names) > 1 else ()):
                yield replace(self.take(np.flatnonzero(codes == code)), by=str(level), stratum=name)


def with_strata(measures: list[Measure]) -> list[Measure]:
    return [*measures, *(part for measure in measures for part in measure.strata())]


def ways(measures: list[Measure]) -> tuple[str, ...]:
    """How a missing answer is counted. Otherwise a model would pass by refusing for one label."""
    return (LEFT_OUT, AS_NO, AS_YES) if any((own.weights @ own.missing).any() for own in measures) else (LEFT_OUT,)
