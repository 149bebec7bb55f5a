"""A build's weights in torch, which gives the gradients and hidden states that llama.cpp does not.

llama.cpp also rounds activations, so the twin's scores are close to the build's, and are never reported.
"""

import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch

from evenhand.core import InputError, digest
from evenhand.models.builds.merging import ROWS_AT_ONCE
from evenhand.models.local import LocalModel, loading

# Four bits leave an error of about a tenth of the weights' size. Rows in another order leave more than their size.
LARGEST_ERROR = 0.5


def _arrangements(values: torch.Tensor, head_width: int) -> Iterator[torch.Tensor]:
    """As it is; transposed; and with a head's rotated pairs apart, which llama.cpp has side by side."""
    yield values
    yield values.T
    if head_width > 1 and len(values) % head_width == head_width % 2 == 0:
        yield values.unflatten(0, (-1, head_width // 2, 2)).transpose(1, 2).flatten(0, 2)


def _fits(values: torch.Tensor, weight: torch.Tensor) -> bool:
    if values.shape != weight.shape:
        return False
    ours, theirs = values[:ROWS_AT_ONCE].float(), weight[:ROWS_AT_ONCE].float().cpu()
    return bool((ours - theirs).norm() <= LARGEST_ERROR * theirs.norm())


def _dequantized(tensor: gguf.ReaderTensor) -> torch.Tensor:
    values = torch.empty(tensor.shape.tolist()[::-1])
    for start in range(0, len(values), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        values.numpy()[rows] = gguf.dequantize(tensor.data[rows], tensor.tensor_type)
    return values


def take_weights(network: Any, file: Path) -> None:
    """Each quantized tensor replaces the weight that it was made from."""
    reader, config = gguf.GGUFReader(file), network.config.get_text_config()
    family = reader.fields[gguf.Keys.General.ARCHITECTURE].contents()
    left = {own.name: own for own in reader.tensors if gguf.GGML_QUANT_SIZES[own.tensor_type][0] > 1}
    known = [kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == family]
    names = gguf.get_tensor_name_map(known[0] if known else gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    head_width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    for name, weight in network.named_parameters():
        if tensor := left.get(names.get_name(name.replace("language_model.", ""), [".weight"])):
            for values in _arrangements(_dequantized(tensor), head_width):
                if _fits(values, weight):
                    weight.data.copy_(values)
                    del left[tensor.name]
                    break
            # Pages of the file that were read would count as memory in use.
            if hasattr(mmap, "MADV_DONTNEED"):
                reader.data._mmap.madvise(mmap.MADV_DONTNEED)
    if left:
        raise InputError(
            f"This build cannot be fitted: its tensor {next(iter(left))} matches no weight of the checkpoint. Fit "
            "with quantization=none, and export that run to a .gguf file."
        )


@dataclass
class Twin(LocalModel):
    """`file` makes the build, if need be. `build` names it."""

    file: Callable[[], Path] = field(default=Path, repr=False)
    build: str = ""

    @property
    def _memory_key(self) -> str:
        return digest(super()._memory_key, self.build)

    def _load_network(self) -> Any:
        file = self.file()
        network = loading.load_network(
            self.checkpoint, self._config, "none", self._dtype, self._device, self.trust_remote_code
        )
        take_weights(network, file)
        return network
