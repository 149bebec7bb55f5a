"""Linear layers on a CPU, in fp32 by the quickest kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# On AMD the default kernel does not use AVX-512, and is slow on the few rows of a generation step.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
# Below this width, oneDNN's set-up costs more than it saves.
NARROWEST = 256


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if ONEDNN and x.dtype == torch.float32 and x.shape[-1] >= NARROWEST and x.numel():
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return nn.functional.linear(x, weight, bias)


def _dense(layer: nn.Linear, x: Tensor) -> Tensor:
    return linear(x, layer.weight, layer.bias)


def _four_bit(layer: Any, x: Tensor) -> Tensor:
    # On some CPUs bitsandbytes rounds activations to bf16, so results would differ between machines.
    from bitsandbytes.functional import dequantize_4bit

    weight = dequantize_4bit(layer.weight.data, layer.weight.quant_state).to(x.dtype)
    return linear(x, weight, None if layer.bias is None else layer.bias.to(x.dtype))


def _forward_for(layer: Any) -> Any:
    if type(layer) is nn.Linear:
        return _dense
    if type(layer).__name__ == "Linear4bit":
        return None if getattr(layer.weight.quant_state, "packing_format_for_cpu", False) else _four_bit
    return None


@contextmanager
def cpu_kernels(network: Any) -> Iterator[None]:
    changed = []
    for layer in network.modules() if network.device.type == "cpu" else ():
        if (forward := _forward_for(layer)) and "forward" not in vars(layer):
            layer.forward = partial(forward, layer)
            changed.append(layer)
    try:
        yield
    finally:
        for layer in changed:
            del layer.forward
