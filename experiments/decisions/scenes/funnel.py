"""A step's table, with the count left after each stage so far. The counts lie beside the table, in NAME.funnel.csv."""

from dataclasses import dataclass, field
from pathlib import Path

from pandas import DataFrame

from evenhand.experiments.inputs import naming
from evenhand.io import columns
from evenhand.io.tables import read_table, write_table

Funnel = list[tuple[str, int]]


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.stem}.funnel.csv")


def earlier(source: Path, rows: int) -> Funnel:
    """The stages that led to this table; for a table from elsewhere, its size."""
    if source.is_dir() or not (path := _beside(source)).is_file():
        return [(f"in {source.resolve().name}", rows)]
    table = read_table(path, [["stage", "left"]])
    with naming(path):
        return list(zip(table["stage"], map(int, columns.counts(table["left"])), strict=True))


@dataclass(frozen=True)
class Step:
    table: DataFrame
    funnel: Funnel
    notes: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        write_table(self.table, path)
        write_table(DataFrame(self.funnel, columns=["stage", "left"]), _beside(path))
