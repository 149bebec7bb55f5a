"""Finds runs in the store, and reads them back."""

import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from mlflow.exceptions import MlflowException

from evenhand.core import InputError, name_key
from evenhand.io.fitted import load_fitted
from evenhand.results.identity import RunKey
from evenhand.results.run import Run, Unfinished, check_format
from evenhand.results.sweep import Sweep
from evenhand.tracking.listing import started
from evenhand.tracking.location import REGISTERED
from evenhand.tracking.registry import identity, resolve
from evenhand.tracking.store import Store
from evenhand.tracking.tags import (
    BAD_INPUT_TAG,
    COMMAND_TAG,
    ERROR_TAG,
    FORMAT_TAG,
    IDENTITY_TAG,
    JOBS_TAG,
    NUMBER_TAG,
    PARENT_TAG,
    VERSION_TAG,
)


def _described(found: list[Any]) -> str:
    def about(run: Any) -> str:
        return f"{run.info.run_name}, {run.data.tags.get('verdict', run.info.status)}, {started(run):%Y-%m-%d %H:%M}"

    return "; ".join(f"{run.info.run_id[:8]} ({about(run)})" for run in found[:5]) or "none"


def _without_tags(run: Any) -> tuple[str, ...]:
    """Its command. A tag such as a build's number does not make it another audit."""
    words = shlex.split(run.data.tags.get(COMMAND_TAG, run.info.run_id))
    return tuple(word for word in words if not word.startswith("tags."))


def _find(store: Store, reference: str) -> Any:
    if re.fullmatch("[0-9a-f]{32}", reference) and (found := list(store.search(f"attributes.run_id = '{reference}'"))):
        return found[0]
    if reference == "latest" and (
        last := next((run for run in store.search() if PARENT_TAG not in run.data.tags), None)
    ):
        return last
    known = list(store.search())
    named = [run for run in known if name_key(run.info.run_name) == name_key(reference)]
    if reference.startswith(REGISTERED):
        address = str(resolve(store, reference))
        audits, now = [run for run in known if run.data.tags.get(VERSION_TAG) == address], identity(store, address)
        if not (named := [run for run in audits if run.data.tags[IDENTITY_TAG].startswith(now)]):
            since = " since it changed" if audits else ""
            raise InputError(f"{address} has not been audited{since}. Start with `evenhand run model.name={address}`.")
    if named and named[0].info.status == "FINISHED":
        # An earlier attempt that failed, as by a typo, holds no result to confuse this one with.
        named = [run for run in named if run.info.status not in {"FAILED", "KILLED"}]
    found = named or [run for run in known if reference and run.info.run_id.startswith(reference.lower())]
    repeats = named and len(set(map(_without_tags, named))) == 1
    if len(found) > 1 and not repeats:
        raise InputError(
            f"'{reference}' matches {len(found)} runs. Give one id; the newest first: {_described(found)}."
        )
    if not found:
        raise InputError(
            f"No run is called '{reference}'. Give an id, a name or `latest`. The last: {_described(known)}."
        )
    return found[0]


def _read(store: Store, found: Any) -> Run | Unfinished:
    info, tags = found.info, found.data.tags
    check_format(tags[FORMAT_TAG], f"The run {info.run_id}")
    if info.status != "FINISHED":
        experiment = store.experiment_name(info.experiment_id)
        bad_input = tags.get(BAD_INPUT_TAG) == "True"
        return Unfinished(
            info.run_name,
            info.run_id,
            experiment,
            info.status,
            tags.get(ERROR_TAG, ""),
            bad_input,
            RunKey(tags.get("model", "")),
        )
    with TemporaryDirectory() as temporary:
        try:
            names = {file.path for file in store.client.list_artifacts(info.run_id)}
            for name in {"records.parquet"} | (names & {"validation.parquet", "fitted"}):
                store.client.download_artifacts(info.run_id, name, temporary)
        except (OSError, MlflowException) as error:
            raise InputError(
                f"The records of run {info.run_id} are not at {info.artifact_uri}. Put them back."
            ) from error
        run = Run.load_folder(Path(temporary))
        run.fitted = {path.stem: load_fitted(path) for path in Path(temporary).glob("fitted/*")}
    run.name = info.run_name
    return run


# Stored configs name these classes as earlier releases did.
RENAMED_TARGETS = {
    "evenhand.experiments.yielding.Yielding": "evenhand.experiments.decisions.DecisionAudit",
    "evenhand.experiments.self_preference.SelfPreference": "evenhand.experiments.judges.SelfPreference",
    "evenhand.experiments.several.Several": "evenhand.experiments.all_audits.AllAudits",
}


def _with_current_targets(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {
        key: RENAMED_TARGETS.get(value, value) if key == "_target_" else _with_current_targets(value)
        for key, value in config.items()
    }


def config_of(store: Store, run: Run) -> dict[str, Any]:
    with store.errors(), TemporaryDirectory() as temporary:
        path = store.client.download_artifacts(str(run.id), "config.yaml", temporary)
        return _with_current_targets(yaml.safe_load(Path(path).read_text("utf-8")))


def sweep_of(store: Store, run: Run) -> Sweep | None:
    with store.errors():
        parent = store.client.get_run(str(run.id)).data.tags.get(PARENT_TAG)
    found = read(store, parent) if parent else None
    return found if isinstance(found, Sweep) else None


def read(store: Store, reference: str) -> Run | Sweep | Unfinished:
    with store.errors():
        store.bury_dead()
        found = _find(store, reference)
        info, tags = found.info, found.data.tags
        if JOBS_TAG not in tags:
            return _read(store, found)
        check_format(tags[FORMAT_TAG], f"The sweep {info.run_id}")
        children = sorted(
            store.search(f"tags.`{PARENT_TAG}` = '{info.run_id}'"),
            key=lambda child: int(child.data.tags.get(NUMBER_TAG, 0)),
        )
        experiment = store.experiment_name(info.experiment_id)
        runs = [_read(store, child) for child in children]
        return Sweep(info.run_name, info.run_id, experiment, info.status, int(tags[JOBS_TAG]), runs, tags[COMMAND_TAG])
