"""What a mitigation learnt, as one safetensors file that names its model."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from evenhand.core import Fitted, InputError, digest

FORMAT = 1
FOREIGN = {".gguf", ".npz", ".pt", ".pth"}


def fitted_digest(fitted: Fitted) -> str:
    hashes = {name: hashlib.sha256(np.asarray(own).tobytes()).hexdigest() for name, own in fitted.tensors.items()}
    return digest(repr(fitted.settings), hashes)


def save_fitted(fitted: Fitted, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = {"format": FORMAT, "settings": fitted.settings, "search": fitted.search}
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in fitted.tensors.items()}
    save_file(tensors, path, {"evenhand": json.dumps(stored)})


def is_fitted(name: str) -> bool:
    """As against another library's file. One that cannot be opened is taken for ours."""
    if Path(name).suffix.lower() in FOREIGN:
        return False
    with suppress(OSError, SafetensorError), safe_open(Path(name).expanduser(), "numpy") as file:
        return "evenhand" in (file.metadata() or {})
    return True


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
