"""One run as several jobs: fitted once, measured in parts, merged in order."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from evenhand.core import Fitted, InputError
from evenhand.errors import EXPECTED, explain
from evenhand.execution.config.building import build_mitigations
from evenhand.execution.running.work import Work
from evenhand.io.fitted import load_fitted, save_fitted
from evenhand.results.run import Run

log = logging.getLogger(__name__)

FIT = "fit"
ADDED_UP = ("seconds", "tokens", "replies", "requests")


def _fitted(folder: Path) -> dict[str, Fitted]:
    return {path.stem: load_fitted(path) for path in folder.glob("*.safetensors")}


def _save(fitted: dict[str, Fitted], folder: Path) -> None:
    for name, found in fitted.items():
        save_fitted(found, folder / f"{name}.safetensors")


def perform(outbox: Path, work: Work, shard: str) -> None:
    folder, count = outbox / work.job.key, work.job.config["shards"]
    folder.mkdir(exist_ok=True)
    try:
        if shard == FIT:
            mitigations = build_mitigations(work.job.config)
            if any(mitigation.learns for mitigation in mitigations.values()):
                (audit := work.audit()).ready()
                _save(audit.fit(), folder)
            else:
                _save(dict.fromkeys(mitigations, Fitted()), folder)
        elif int(shard) < count and (count == 1 or _fitted(folder)):
            run = work.perform(int(shard), _fitted(folder) or None)
            if count == 1:
                _save(run.fitted, folder)
            if len(run.records):
                run.save_folder(folder / shard)
            (folder / f"{shard}.done").touch()
    except EXPECTED as error:
        (folder / f"{shard}.error").write_text(explain(error), "utf-8")
    except Exception:
        log.exception("Shard %s of %s failed.", shard, work.key().name)


def _merge(parts: list[Run], fitted: dict[str, Fitted]) -> Run:
    measured: dict[str, float] = {}
    for name, value in (pair for part in parts for pair in part.measured.items()):
        before = measured.get(name, 0)
        measured[name] = before + value if name.endswith(ADDED_UP) else max(before, value)
    records = pd.concat([part.records for part in parts], ignore_index=True)
    return replace(parts[0], records=records, measured=measured, fitted=fitted)


def collect(outbox: Path, work: Work) -> Callable[[], Run]:
    """Read the shards now. The function gives their run, or raises what went wrong."""
    folder, count = outbox / work.job.key, work.job.config["shards"]
    problems = [path.read_text("utf-8") for path in sorted(folder.glob("*.error"))]
    problems += [
        f"Shard {shard} did not finish; its log is under {work.job.config['work_dir']}/sweeps. "
        "The same command goes on where it stopped."
        for shard in range(count)
        if not (folder / f"{shard}.done").exists()
    ]
    parts = (
        [] if problems else [Run.load_folder(path) for shard in range(count) if (path := folder / str(shard)).is_dir()]
    )
    fitted = _fitted(folder)

    def merged() -> Run:
        if problems:
            raise InputError(problems[0])
        return _merge(parts, fitted)

    return merged
