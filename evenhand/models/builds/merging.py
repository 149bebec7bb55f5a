"""Adds low-rank changes to a GGUF file's tensors.

A change is far smaller than a 4-bit step, so rounding to 4 bits again would lose it. A changed tensor is stored with
more bits instead. Every other tensor is copied, byte for byte.
"""

from collections.abc import Mapping
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind

OUTPUT, EMBEDDINGS = "output.weight", "token_embd.weight"
ROWS_AT_ONCE = 4096
FINER = {Kind.F32: Kind.F32, Kind.Q8_0: Kind.F16, Kind.F16: Kind.F16, Kind.BF16: Kind.F16}

Changes = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""For each tensor's name, (down, up). It gains up @ down."""


def read_changes(adapter: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Of an adapter whose alpha is its rank."""
    arrays = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(adapter).tensors}
    names = [name.removesuffix(".lora_a") for name in arrays if name.endswith(".lora_a")]
    return {name: (arrays[f"{name}.lora_a"], arrays[f"{name}.lora_b"]) for name in names}


def _finer(tensor: gguf.ReaderTensor) -> Kind:
    return FINER.get(tensor.tensor_type, Kind.Q8_0)


def _changed(tensor: gguf.ReaderTensor, down: np.ndarray, up: np.ndarray) -> np.ndarray:
    slices = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(up), ROWS_AT_ONCE))
    summed = (gguf.dequantize(tensor.data[rows], tensor.tensor_type) + up[rows] @ down for rows in slices)
    return np.concatenate([gguf.quantize(rows, _finer(tensor)) for rows in summed])


def rewrite(source: Path, target: Path, changes: Changes, texts: Mapping[str, str]) -> None:
    """`texts` are added at the front of the file's metadata."""
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, reader.fields[gguf.Keys.General.ARCHITECTURE].contents())
    for key, text in texts.items():
        writer.add_string(key, text)
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key not in {gguf.Keys.General.ARCHITECTURE, *texts}:
            writer.add_key_value(key, field.contents(), *field.types)
    tensors = {tensor.name: tensor for tensor in reader.tensors}
    if OUTPUT in changes:
        # Where the embeddings serve as the output layer, it gets a tensor of its own.
        tensors.setdefault(OUTPUT, tensors[EMBEDDINGS])
    for name, tensor in tensors.items():
        kind = _finer(tensor) if name in changes else tensor.tensor_type
        block, size = gguf.GGML_QUANT_SIZES[kind]
        shape = tensor.shape.tolist()[::-1]
        writer.add_tensor_info(name, shape, np.dtype(np.float32), int(tensor.n_elements) // block * size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in tensors.items():
        writer.write_tensor_data(_changed(tensor, *changes[name]) if name in changes else tensor.data)
    writer.close()
