"""The device that a network runs on, and its memory."""

from collections import Counter
from pathlib import Path
from typing import Any

import psutil
import torch

from evenhand.core import InputError

GPU_MEMORY = "cost/peak_gpu_memory_mb"


def choose_device(device: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        return next(name for name, there in present.items() if there)
    if not present.get(device.split(":")[0]):
        raise InputError(f"This machine has no device '{device}'. Use model.device=auto.")
    return device


def choose_dtype(dtype: str, device: str) -> str:
    if dtype != "auto":
        return dtype
    if device == "cpu":
        return "float32"
    return "bfloat16" if device == "mps" or torch.cuda.is_bf16_supported(including_emulation=False) else "float16"


def free_bytes(device: str) -> int:
    if device == "cuda":
        return sum(torch.cuda.mem_get_info(index)[0] for index in range(torch.cuda.device_count()))
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0]
    # psutil sees the host's memory, not a container's limit.
    limit = Path("/sys/fs/cgroup/memory.max")
    cap = limit.read_text().strip() if limit.is_file() else "max"
    available = psutil.virtual_memory().available
    return min(available, int(cap) - psutil.Process().memory_info().rss) if cap.isdigit() else available


def lacks_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "memory" in str(error)


def empty_caches() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def reset_peaks() -> None:
    for index in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
        torch.cuda.reset_peak_memory_stats(index)


def gpu_megabytes(device: str) -> float:
    """CUDA's peak. Metal keeps none, and gives what it holds now, with its cache. The process's own leaves both out."""
    if device.startswith("mps"):
        return torch.mps.driver_allocated_memory() / 2**20
    cards = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    return sum(torch.cuda.max_memory_allocated(index) for index in cards) / 2**20


def off_the_gpu(network: Any) -> str:
    """What did not fit, and is fetched anew for every pass."""
    places = Counter(map(str, getattr(network, "hf_device_map", {}).values()))
    moved = [f"{places[place]} on the {place}" for place in ("cpu", "disk") if 0 < places[place] < places.total()]
    return f"{' and '.join(moved)}, of {places.total()} parts" if moved else ""


def gpu_name() -> str:
    return torch.cuda.get_device_name() if torch.cuda.is_initialized() else "Apple's GPU"
