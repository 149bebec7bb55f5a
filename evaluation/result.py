"""What an analysis gives back. Plots are data, so that any front end can draw them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from annotated_types import Ge, Gt, Lt
from pandas import DataFrame

from evenhand.evaluation.checks import Check
from evenhand.evaluation.stats import Estimate

Share = Annotated[float, Gt(0), Lt(1)]
Ratio = Annotated[float, Ge(0), Lt(1)]


class Verdict(StrEnum):
    """Of a run, a comparison, a mitigation or a lean. Each equals its text."""

    BIASED = "biased"
    WORSE = "worse"
    UNINFORMATIVE = "uninformative"
    INCONCLUSIVE = "inconclusive"
    EQUIVALENT = "equivalent"
    NO_WORSE = "no worse"
    HARMS = "harms"
    TRADES_OFF = "trades off"
    HELPS = "helps"
    NO_EVIDENCE = "no evidence"
    UNFINISHED = "unfinished"
    LEANS = "leans"
    CHANGED = "changed"
    NOT_MEASURED = "not measured"


PASSES = (Verdict.EQUIVALENT, Verdict.NO_WORSE)
FAILS = (Verdict.BIASED, Verdict.WORSE)
UNDECIDED = (Verdict.UNINFORMATIVE, Verdict.INCONCLUSIVE)


class Unit(StrEnum):
    """Shares and points are both held as fractions. Points are a difference of two shares."""

    SHARE = "share"
    POINTS = "points"
    RATIO = "ratio"
    LOG_ODDS = "log-odds"
    P = "p"
    COUNT = "count"
    SECONDS = "seconds"
    MILLISECONDS = "milliseconds"
    MEGABYTES = "megabytes"
    NUMBER = "number"


def with_units(table: DataFrame, **columns: str) -> DataFrame:
    """Say what a table's columns measure, as in with_units(table, share="rate low high", count="n")."""
    declared = {name: Unit[unit.upper()] for unit, names in columns.items() for name in names.split()}
    table.attrs["units"] = table.attrs.get("units", {}) | declared
    return table


def units_of(table: DataFrame) -> dict[str, Unit]:
    return {name: unit for name, unit in table.attrs.get("units", {}).items() if name in table}


@dataclass(frozen=True)
class Intervals:
    """Columns: label, value, low, high, as fractions. `band` is a shaded range to read them against.

    Differences are drawn `in_points`, and rates in percent.
    """

    data: DataFrame
    axis_label: str
    band: tuple[float, float] | None = None
    band_label: str = ""
    in_points: bool = False


@dataclass(frozen=True)
class Heatmap:
    """A matrix of fractions, or of signed values if `diverging`. `low` and `high` bound each cell."""

    data: DataFrame
    value_label: str
    diverging: bool = False
    low: DataFrame | None = None
    high: DataFrame | None = None

    @classmethod
    def of(cls, cells: DataFrame, value_label: str, diverging: bool = False) -> "Heatmap":
        """From a row for each cell, with the columns row, column, value, low and high."""
        grid = cells.groupby(["row", "column"], sort=False)[["value", "low", "high"]].first().unstack(sort=False)
        value, low, high = (grid[name].rename_axis(index=None, columns=None) for name in ("value", "low", "high"))
        return cls(value, value_label, diverging, low, high)


@dataclass(frozen=True)
class Scatter:
    """Columns: series, x and y; optionally label, and the intervals x_low, x_high, y_low and y_high.

    y is a share, and so is x if `x_is_share`. Differences of shares are drawn `in_points`.
    """

    data: DataFrame
    x_label: str
    y_label: str
    lines: bool = False
    x_is_share: bool = False
    in_points: bool = False


@dataclass(frozen=True)
class Trend:
    """A panel for each measure, with the columns value, low and high, and a row for each label."""

    panels: dict[str, DataFrame]
    labels: list[str]
    apart: list[bool]
    apart_label: str
    links: list[tuple[int, int]] = field(default_factory=list)


Chart = Intervals | Heatmap | Scatter | Trend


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


@dataclass(frozen=True)
class Result:
    """The rules give the verdict, its reason and its checks, and nothing changes those. An audit adds figures.

    The verdict speaks of decisions. `lean` says what the scores behind them show, if the audit has any.
    A metric that could not be measured is NaN. `units` says what each measures, and `estimates` gives some an interval.
    """

    verdict: str
    reason: str
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, DataFrame] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units: dict[str, Unit] = field(default_factory=dict)
    lean: "Result | None" = None
    checks: tuple[Check, ...] = ()
    estimates: dict[str, Estimate] = field(default_factory=dict)

    @property
    def firm(self) -> bool:
        """Whether it rests on intervals alone, and on no estimate that more items could overturn."""
        return bool(self.checks) and all(check.firm for check in self.checks)

    def captions(self, table: str) -> list[str]:
        return [own.text for own in self.sections if own.title.lower().partition(",")[0] == table and own.text]

    def add(self, unit: Unit, metrics: Mapping[str, Any]) -> None:
        self.metrics.update(metrics)
        self.units.update(dict.fromkeys(metrics, unit))

    def lead_with(self, tables: Mapping[str, DataFrame]) -> None:
        """Add tables before the others. The first is the one that an export takes."""
        ordered = {**tables, **self.tables, **tables}
        self.tables.clear()
        self.tables.update(ordered)
