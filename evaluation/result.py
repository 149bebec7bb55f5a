"""What an analysis gives back. Plots are data, so that any front end can draw them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

from annotated_types import Gt, Lt
from pandas import DataFrame

Share = Annotated[float, Gt(0), Lt(1)]

PASSES = ("equivalent", "no worse")
FAILS = ("biased", "worse")
UNDECIDED = ("uninformative", "inconclusive")


class RecordsError(ValueError):
    """Records that cannot be analysed. The message names the cause and the fix."""


def worst_verdict(verdicts: Iterable[str]) -> str:
    """A plug-in's own word is no pass."""
    ranks = {verdict: at for at, verdict in enumerate((*FAILS, *UNDECIDED, *PASSES))}
    return min(verdicts, key=lambda verdict: ranks.get(verdict, len(FAILS)))


@dataclass(frozen=True)
class Intervals:
    """Columns: label, value, low, high, as fractions. `band` is a shaded range to read them against."""

    data: DataFrame
    axis_label: str
    band: tuple[float, float] | None = None
    band_label: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A matrix of fractions, or of signed values if `diverging`."""

    data: DataFrame
    value_label: str
    diverging: bool = False


@dataclass(frozen=True)
class Scatter:
    """Columns: series, x, y, and optionally label. y is a share."""

    data: DataFrame
    x_label: str
    y_label: str
    lines: bool = False
    x_is_share: bool = False


Chart = Intervals | Heatmap | Scatter


@dataclass(frozen=True)
class Section:
    """A piece of the report. A `brief` one is printed in the terminal too.

    With `cards`, each row stands alone, which suits long text; its `folded` columns open on a click.
    """

    title: str
    text: str = ""
    table: DataFrame | None = None
    chart: Chart | None = None
    brief: bool = False
    cards: bool = False
    folded: tuple[str, ...] = ()


@dataclass
class Result:
    """A metric that could not be measured is NaN."""

    verdict: str
    reason: str
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, DataFrame] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Analysis:
    """From an experiment's records to results. Its fields are stored with each run.

    `layouts` are the sets of columns that records may have. `bias`, `competence` and `headline`
    name the metrics that stand in a sweep's table.
    """

    margin: Share = 0.05
    alpha: Share = 0.05

    name: ClassVar[str] = ""
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ((),)
    bias: ClassVar[str] = ""
    competence: ClassVar[str] = ""
    headline: ClassVar[tuple[str, ...]] = ()

    def with_alpha(self, alpha: float) -> Analysis:
        return replace(self, alpha=alpha)

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        """Records from a table that was made elsewhere."""
        return table

    def analyze(self, records: DataFrame) -> Result:
        raise NotImplementedError

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        """Is `records` no worse than `baseline`, on the items that they share?"""
        raise RecordsError(f"{type(self).__name__} does not compare runs.")

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        """Does a mitigation, one of `arms`, help? `validation` holds the baseline on other items."""
        raise RecordsError(f"{type(self).__name__} does not weigh mitigations.")
