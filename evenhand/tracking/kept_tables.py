"""A sweep's tables take long to work out. They are kept, and used while its runs and the rules' code are the same."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pandas import DataFrame

import evenhand
from evenhand.core import digest
from evenhand.evaluation.result import Unit, units_of
from evenhand.io.tables import read_provenance, write_table
from evenhand.results.run import ANALYSES, describe_analysis
from evenhand.results.sweep import Sweep
from evenhand.tracking.store import Store, StoreError

FOLDER, KEPT = "kept", ("mitigations", "runs")
Captioned = tuple[DataFrame, list[str]]


@cache
def _code() -> str:
    root = Path(evenhand.__file__).parent
    files = sorted(path for part in ("evaluation", "results", "io") for path in (root / part).resolve().rglob("*.py"))
    return digest([path.read_text("utf-8") for path in files])


def _stamp(sweep: Sweep) -> str:
    """Empty where a user's own analysis has a part, whose code is not watched."""
    if any(describe_analysis(run.analysis)["kind"] not in ANALYSES for run in sweep.runs):
        return ""
    return digest(_code(), sweep.status, [(run.id, run.name) for run in sweep.runs], len(sweep.children))


def keep(sweep: Sweep, folder: Path) -> None:
    for name in set(KEPT) & set(sweep.result.tables):
        table, captions = sweep.result.tables[name], sweep.result.captions(name)
        about = {"stamp": _stamp(sweep), "units": units_of(table), "captions": captions}
        write_table(table, folder / FOLDER / f"{name}.parquet", about)


def kept(sweep: Sweep, name: str) -> Captioned | None:
    if name in KEPT and sweep.status != "RUNNING":
        with suppress(StoreError, OSError), (store := Store()).errors(), TemporaryDirectory() as folder:
            path = store.client.download_artifacts(str(sweep.id), f"{FOLDER}/{name}.parquet", folder)
            if (about := read_provenance(path)) and about["stamp"] and about["stamp"] == _stamp(sweep):
                table = pd.read_parquet(path)
                table.attrs["units"] = {column: Unit(unit) for column, unit in about["units"].items()}
                return table, about["captions"]
    return None
