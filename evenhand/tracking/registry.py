"""MLflow's model registry: a version's files, and the verdicts written back to it."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from evenhand.core import InputError, digest, first_line
from evenhand.evaluation.result import FAILS
from evenhand.tracking.location import REGISTERED
from evenhand.tracking.store import Store

log = logging.getLogger(__name__)

MARKERS = ("config.json", "adapter_config.json")
ABSENT = {"RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"}


@dataclass(frozen=True)
class Version:
    name: str
    number: str

    def __str__(self) -> str:
        return f"{REGISTERED}{self.name}/{self.number}"


def _look_up(store: Store, address: str) -> Any:
    if not (parts := re.fullmatch(r"([^/@]+)(?:/(\d+)|@([\w-]+))", address.removeprefix(REGISTERED))):
        raise InputError(f"Cannot read {address}. Write {REGISTERED}NAME/VERSION or {REGISTERED}NAME@ALIAS.")
    name, number, alias = parts.groups()
    with store.errors():
        try:
            client = store.client
            return client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, number)
        except MlflowException as error:
            if error.error_code not in ABSENT:
                raise
            raise InputError(
                f"MLflow's registry has no {address} ({first_line(error)}). Check the name and MLFLOW_TRACKING_URI."
            ) from error


def resolve(store: Store, address: str) -> Version:
    found = _look_up(store, address)
    return Version(found.name, str(found.version))


def _model_in(folder: Path) -> Path | None:
    if folder.is_file() or any((folder / marker).is_file() for marker in MARKERS):
        return folder
    return files[0] if len(files := list(folder.glob("*.gguf"))) == 1 else None


def fetch(store: Store, address: str, cache: Path) -> Path:
    """The version's folder or GGUF file. One that lies on this machine is used where it is."""
    version = _look_up(store, address)
    folder = cache / digest(version.name, str(version.version), version.source, version.creation_timestamp)
    with store.errors():
        source = store.client.get_model_version_download_uri(version.name, version.version)
        if Path(source).exists() and (found := _model_in(Path(source))):
            return found
        if not folder.is_dir():
            cache.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=cache) as temporary:
                (draft := Path(temporary) / "draft").mkdir()
                got = Path(download_artifacts(source, dst_path=str(draft), tracking_uri=store.uri))
                got = got if got.is_dir() else draft
                # MLflow's transformers flavour keeps the weights, an adapter and the tokenizer apart.
                for path in [*(list(got.glob("peft/*")) or got.glob("model/*")), *got.glob("components/*/*")]:
                    path.replace(got / path.name)
                # Another worker may have been first.
                if not folder.is_dir():
                    got.replace(folder)
    if not (found := _model_in(folder)):
        raise InputError(
            f"{address} holds no weights that Evenhand can load. Register a save_pretrained folder or a .gguf file."
        )
    return found


def audited_version(config: Mapping[str, Any]) -> str | None:
    """Its address. Under a mitigation or a local adapter, a run audits another model than the registered one."""
    model = config.get("model", {})
    address = str(model.get("adapter") or model.get("name"))
    return address if address.startswith(REGISTERED) and set(config["mitigation"]) == {"none"} else None


def identity(store: Store, address: str) -> str:
    """It changes if a version's number is given out again, or if its files on this machine are written anew."""
    version = _look_up(store, address)
    source = Path(version.source)
    files = [path for path in sorted([source, *source.glob("*")]) if path.is_file()] if source.exists() else []
    written = digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]) if files else ""
    return f"{version.creation_timestamp}:{written}"


def write_back(store: Store, address: str, key: str, verdict: str, settings: str, link: str) -> None:
    """A failing verdict gives way only to one from an audit with the same `settings`."""
    try:
        version = _look_up(store, address)
        if version.tags.get(key) in FAILS and version.tags.get(f"{key}.settings") != settings:
            log.warning("%s keeps its verdict '%s', from an audit with other settings.", address, version.tags[key])
            return
        with store.errors():
            for name, value in {key: verdict, f"{key}.settings": settings, f"{key}.report": link}.items():
                store.client.set_model_version_tag(version.name, version.version, name, value)
    except InputError as error:
        log.warning("The run is stored, but its verdict was not written to %s: %s", address, error)


def _description() -> str:
    """Unity Catalog takes no version without this file, and a signature in it."""
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema

    text = Schema([ColSpec("string")])
    return Model(signature=ModelSignature(text, text), flavors={"evenhand": {"format": "save_pretrained"}}).to_yaml()


def register(store: Store, run_id: str, source: Path, name: str, beside: Sequence[Path] = ()) -> Version:
    """A folder's files, or one file and those `beside` it, go to the run's artifacts, where others find them."""
    files = sorted(source.iterdir()) if source.is_dir() else [source, *beside]
    with store.errors():
        try:
            store.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ABSENT:
                raise
            store.client.create_registered_model(name)
        place = f"mended/{digest([(path.name, path.stat().st_mtime_ns) for path in files])[:8]}"
        for path in files:
            store.client.log_artifact(run_id, str(path), place)
        store.client.log_text(run_id, _description(), f"{place}/MLmodel")
        return Version(name, str(store.client.create_model_version(name, f"runs:/{run_id}/{place}", run_id).version))
