"""What a mitigation learnt, as one safetensors file that names its model."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from evenhand.core import Adapter, Edit, Fitted, InputError, digest

FORMAT = 1
EDIT_ARRAYS = ("shift", "read", "write")


def tensors_of(adapter: Adapter) -> dict[str, np.ndarray]:
    tensors: dict[str, np.ndarray] = {}
    for name, (down, up) in adapter.matrices.items():
        tensors |= {f"{name}.down": down, f"{name}.up": up}
    return tensors


def adapter_of(tensors: Mapping[str, np.ndarray]) -> Adapter:
    names = sorted(name.removesuffix(".down") for name in tensors if name.endswith(".down"))
    return Adapter({name: (tensors[f"{name}.down"], tensors[f"{name}.up"]) for name in names})


def as_fitted(edits: Sequence[Edit], **settings: Any) -> Fitted:
    places = [{"layer": edit.layer, "everywhere": edit.everywhere} for edit in edits]
    tensors = {f"{at}.{name}": getattr(edit, name) for at, edit in enumerate(edits) for name in EDIT_ARRAYS}
    return Fitted(settings | {"edits": places}, tensors)


def edits_of(fitted: Fitted) -> tuple[Edit, ...]:
    return tuple(
        Edit(place["layer"], shift, read, write, place["everywhere"])
        for at, place in enumerate(fitted.settings["edits"])
        for shift, read, write in [(fitted.tensors[f"{at}.{name}"] for name in EDIT_ARRAYS)]
    )


def fitted_digest(fitted: Fitted) -> str:
    hashes = {name: hashlib.sha256(np.asarray(own).tobytes()).hexdigest() for name, own in fitted.tensors.items()}
    return digest(repr(fitted.settings), hashes)


def save_fitted(fitted: Fitted, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = {"format": FORMAT, "settings": fitted.settings, "search": fitted.search}
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in fitted.tensors.items()}
    save_file(tensors, path, {"evenhand": json.dumps(stored)})


def load_fitted(path: str | Path) -> Fitted:
    try:
        with safe_open(Path(path).expanduser(), "numpy") as file:
            stored = json.loads((file.metadata() or {})["evenhand"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a file that Evenhand fitted. Get one with `evenhand export RUN vectors.safetensors`."
        ) from error
    if stored["format"] > FORMAT:
        raise InputError(f"{path} has format {stored['format']}, and this Evenhand reads {FORMAT}. Upgrade Evenhand.")
    return Fitted(stored["settings"], tensors, stored["search"])
