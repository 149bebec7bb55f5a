"""Steering vectors that other libraries wrote: a vector for each layer, to add to that layer's output."""

import importlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evenhand.core import InputError, first_line, needs_extra
from evenhand.io.files import existing_file

PICKLED_CLASS = "steering_vectors.steering_vector.SteeringVector"


class _SteeringVector:
    """Stands in for steering-vectors' class, so that no code in the file runs."""

    layer_activations: Mapping[int, Any]
    layer_type = "decoder_block"


def _by_torch(path: Path) -> Mapping[Any, Any]:
    torch = importlib.import_module("torch")
    with torch.serialization.safe_globals([(_SteeringVector, PICKLED_CLASS)]):
        found = torch.load(path, map_location="cpu", weights_only=True)
    if isinstance(found, _SteeringVector):
        if found.layer_type != _SteeringVector.layer_type:
            raise ValueError(f"it steers {found.layer_type}, and not whole layers")
        found = found.layer_activations
    return {name: own.detach().float().numpy() for name, own in found.items()}


def _arrays(path: Path) -> Mapping[Any, Any]:
    if path.suffix.lower() == ".npz":
        return dict(np.load(path))
    if path.suffix.lower() == ".safetensors":
        # NumPy has no bfloat16.
        return {
            name: own.float().numpy()
            for name, own in importlib.import_module("safetensors.torch").load_file(path).items()
        }
    if path.suffix.lower() != ".gguf":
        return _by_torch(path)
    with needs_extra("gguf"):
        from gguf import GGUFReader
    return {own.name: own.data for own in GGUFReader(path).tensors}


def _layer(name: Any, layers: int) -> int:
    """A negative number counts from the last layer, as in those libraries."""
    if len(numbers := re.findall(r"(?:(?<!\w)-)?\d+", str(name))) != 1 or not -layers <= int(numbers[0]) < layers:
        raise ValueError(f"'{name}' names none of this model's {layers} layers")
    return int(numbers[0]) % layers


def read_vectors(name: str, layers: int) -> dict[int, np.ndarray]:
    path = existing_file(name)
    try:
        arrays = _arrays(path)
        found = {_layer(key, layers): np.array(own, np.float32).squeeze() for key, own in arrays.items()}
        if len(found) < max(len(arrays), 1) or any(
            own.ndim != 1 or not np.isfinite(own).all() for own in found.values()
        ):
            raise ValueError("it does not hold one vector for each layer")
    except InputError:
        raise
    except Exception as error:  # each library's reader has errors of its own
        raise InputError(
            f"{name} cannot be read as steering vectors ({first_line(error)[:200]}). "
            "Save one vector for each layer, under the layer's number."
        ) from error
    return dict(sorted(found.items()))
