"""An audit or a study in one YAML file, as the overrides that say the same."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from evenhand.core import InputError, flattened, unknown_name
from evenhand.execution.config.building import GROUPS, Settings
from evenhand.execution.config.composing import as_text
from evenhand.io.files import read_mapping
from evenhand.io.tables import READERS

SUFFIXES = (".yaml", ".yml")
KEYS = (*GROUPS, "study", *(entry.name for entry in fields(Settings)), "tags", "hydra", "sweep", "config_dir", "audits")
# These may name a file or a folder. Most may also name something built in, or on the hub.
PATHS = re.compile(
    r"ability|model\.(name|adapter|chat_template|arguments)|(experiment|audits)\..*\b(domain|data|answers|prompts|rivals|reader)"
    r"|(experiment|audits\.\w+)\.(rubric|reference|panel|control_file|candidates)"
    r"|mitigation\.\w+\.(lexicon|vectors)"
)
FILES = (*SUFFIXES, *READERS, ".gguf", ".jinja", ".safetensors", ".md")
# What the file says of its own model or audit must not outlast another that the command names.
REPLACES = {
    "model": [f"model.{key}" for key in ("name", "label", "revision", "adapter", "chat_template")],
    "model.name": ["model.label", "model.revision"],
    "experiment": ["experiment.domain", "experiment.data"],
}
# A version such as 1.10 or 007 stays as it was typed.
BARE = re.compile(r"[A-Za-z_][\w.-]*|-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", re.ASCII)


@dataclass(frozen=True)
class Audit:
    overrides: list[str]
    sweeps: bool
    config_dir: str | None


def _key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def _value(key: str, given: Any, folder: Path) -> str:
    if isinstance(given, list):
        return f"[{','.join(_value(key, own, folder) for own in given)}]"
    if not isinstance(given, str):
        raise InputError(f"{key} holds keys inside a list. Give it plain values.")
    if key.startswith("tags."):
        return as_text(given)
    if given in {"", "~", "null"}:
        return "null"
    if (PATHS.fullmatch(key) or key == "work_dir") and not given.startswith("${"):
        beside = folder / Path(given).expanduser()
        # A path that is only in the working folder must not be taken from there.
        is_path = given.startswith(".") or given.lower().endswith(FILES) or ("/" in given and Path(given).exists())
        given = str(beside) if key == "work_dir" or beside.exists() or is_path else given
    return given if BARE.fullmatch(given) else as_text(given, interpolating=True)


def _read(path: Path) -> Audit:
    content, folder = read_mapping(path), path.parent
    # A heading whose lines are all commented out sets nothing.
    content = {key: given for key, given in content.items() if given != ""}
    if {"question", "axes"} <= content.keys():
        raise InputError(f"It describes a domain. Audit it with experiment.domain={path}.")
    sweep, config_dir = content.pop("sweep", {}), content.pop("config_dir", None)
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for _, values in flattened(sweep)):
        raise InputError("Under sweep, give each key a list, as in 'quantization: [none, nf4]'.")
    entries = [(key, [given]) for key, given in flattened(content)] + list(flattened(sweep))
    keys = [key for key, _ in entries]
    for key in keys:
        if (first := re.split("[./]", key.lstrip("+"))[0]) not in KEYS:
            raise unknown_name("key", first, KEYS)
        if keys.count(key) > 1:
            raise InputError(f"The key {key} stands twice. Keep one.")
    overrides = [f"{key}={','.join(_value(key, own, folder) for own in values)}" for key, values in entries]
    return Audit(overrides, bool(sweep), str(folder / str(config_dir)) if config_dir else None)


def with_file(words: Sequence[str]) -> Audit:
    """The command's own overrides win over those of a file among its `words`."""
    files = [word for word in words if "=" not in word and word.lower().endswith(SUFFIXES)]
    typed = [word for word in words if word not in files]
    if len(files) > 1:
        raise InputError(f"{' and '.join(files)} are two audits. Run one file at a time.")
    if not files:
        return Audit(typed, False, None)
    try:
        found = _read(Path(files[0]).expanduser())
    except InputError as error:
        raise InputError(str(error) if files[0] in str(error) else f"{files[0]}: {error}") from error
    replaced = {key for own in map(_key, typed) for key in (own, *REPLACES.get(own, ()))}
    kept = [override for override in found.overrides if _key(override) not in replaced]
    return Audit([*kept, *typed], found.sweeps, found.config_dir)
