"""What a checkpoint will take on this machine, worked out without its weights."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache

from evenhand.models.local import loading
from evenhand.models.local.checkpoint import Source

GGUF_BYTES = {"f32": 4.0, "q8_0": 1.07, "q5_k_m": 0.73, "q4_k_m": 0.63, "q4_0": 0.58}
WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
# A model spends about this share of its time in matrix products.
IN_PRODUCTS = 0.75


@cache
def _operations_a_second(device: str, dtype: str) -> float:
    one, other = (torch.ones(size, 1024, device=device, dtype=getattr(torch, dtype)) for size in (512, 1024))

    def seconds() -> float:
        started = time.perf_counter()
        (one @ other)[0, 0].item()
        return time.perf_counter() - started

    return IN_PRODUCTS * 2 * one.numel() * len(other) / min(seconds() for _ in range(8))


@dataclass(frozen=True)
class Needs:
    source: Source
    skeleton: Any
    quantization: str
    dtype: str
    device: str

    @property
    def memory_mb(self) -> float:
        """Of the weights."""
        if self.quantization in GGUF_BYTES:
            return self.skeleton.num_parameters() * GGUF_BYTES[self.quantization] / 2**20
        return loading.needed_bytes(self.skeleton, self.quantization, self.dtype) / 2**20

    @property
    def download_mb(self) -> float:
        source = self.source
        kept = (try_to_load_from_cache(source.name, name, revision=source.revision) for name in WEIGHT_FILES)
        if source.is_folder or any(isinstance(path, str) for path in kept):
            return 0
        saved = getattr(self.skeleton.config, "dtype", None) or torch.float32
        return self.skeleton.num_parameters() * saved.itemsize / 2**20

    def operations(self, tokens: float, pictures: float) -> float:
        """Two for each weight and token. A picture counts as one tile."""
        vision = getattr(self.skeleton.config, "vision_config", None)
        seeing = sum(own.numel() for name, own in self.skeleton.named_parameters() if "vis" in name)
        patches = (getattr(vision, "image_size", 448) / getattr(vision, "patch_size", 14)) ** 2
        return 2 * (
            (self.skeleton.num_parameters(exclude_embeddings=True) - seeing) * tokens + seeing * patches * pictures
        )

    def minutes(self, operations: float) -> float:
        return operations / _operations_a_second(self.device, self.dtype) / 60
