"""A sweep as one Parquet file. Its table is all the runs' records, and its metadata hold the rest."""

from base64 import b64decode, b64encode
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.records import FORMAT
from evenhand.io.tables import read_provenance, read_table, write_table
from evenhand.results.identity import RunKey
from evenhand.results.run import SWEEP, Run, Unfinished, check_format
from evenhand.results.sweep import Sweep

OWN = ("name", "id", "experiment", "status", "jobs", "command")


def all_records(sweep: Sweep) -> DataFrame:
    return pd.concat([run.records.assign(run=run.name) for run in sweep.runs] or [DataFrame()], ignore_index=True)


def _packed(table: DataFrame, scratch: Path) -> str:
    write_table(table, scratch)
    return b64encode(scratch.read_bytes()).decode()


def _described(child: Run | Unfinished, scratch: Path) -> dict[str, Any]:
    if isinstance(child, Unfinished):
        return asdict(child)
    # Joining the records widens their types.
    types = {name: str(kind) for name, kind in child.records.dtypes.items()}
    validation = None if child.validation is None else _packed(child.validation, scratch)
    return child.stored | {"rows": len(child.records), "types": types, "validation": validation}


def save_sweep(sweep: Sweep, path: Path) -> None:
    with TemporaryDirectory() as folder:
        children = [_described(child, Path(folder, "part.parquet")) for child in sweep.children]
    stored = {name: getattr(sweep, name) for name in OWN} | {"children": children}
    write_table(all_records(sweep), path, {"format": FORMAT, SWEEP: stored})


def load(path: str | Path) -> Run | Sweep:
    if SWEEP not in (provenance := read_provenance(path) or {}):
        return Run.load(path)
    check_format(provenance["format"], str(path))
    stored, start = provenance[SWEEP], 0
    records = read_table(path, [[]]) if any("rows" in own for own in stored["children"]) else DataFrame()
    children: list[Run | Unfinished] = []
    for own in stored["children"]:
        if "rows" not in own:
            children.append(Unfinished(**own | {"key": RunKey(**own["key"])}))
            continue
        rows, start = records.iloc[start : start + own["rows"]], start + own["rows"]
        children.append(run := Run.restored(own, rows[list(own["types"])].astype(own["types"])))
        if own["validation"]:
            with TemporaryDirectory() as folder:
                (scratch := Path(folder, "validation.parquet")).write_bytes(b64decode(own["validation"]))
                run.validation = read_table(scratch, [[]])
    return Sweep(children=children, **{name: stored[name] for name in OWN})
