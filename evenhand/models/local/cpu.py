"""A network's layers on a CPU, in fp32 by the quickest kernels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

# On AMD the default kernel does not use AVX-512, and is slow on the few rows of a generation step.
ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in {"AVX2", "AVX512"}
# Below this width, oneDNN's set-up costs more than it saves.
NARROWEST = 256
# On many rows the default kernel is the quicker one, unless it leaves AVX-512 unused.
_INTEL = "Intel" in str(torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else "")
MOST_ROWS = 256 if _INTEL or torch.backends.cpu.get_cpu_capability() == "AVX2" else math.inf
# Of a training step's widest activations. With more, the fit of a model of 3 billion weights takes over 16 GB.
MOST_KEPT_BYTES = 1.5 * 2**30

# Their MLPs and norms are all written as Llama's are.
FAMILIES = {
    f"transformers.models.{name}.modeling_{name}"
    for name in ("llama", "mistral", "qwen2", "qwen3", "granite", "smollm3")
}


class _FrozenLinear(torch.autograd.Function):
    """oneDNN's kernel has no gradient of its own."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return linear(x, weight, bias)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        return linear(slope, context.saved_tensors[0].T), None, None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = x.dtype == torch.float32 and x.shape[-1] >= NARROWEST and 0 < x.shape[:-1].numel() <= MOST_ROWS
    if ONEDNN and suits and not torch.is_grad_enabled():
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    if ONEDNN and suits and not weight.requires_grad and (bias is None or not bias.requires_grad):
        return _FrozenLinear.apply(x, weight, bias)
    return nn.functional.linear(x, weight, bias)


def _dense(layer: nn.Linear, x: Tensor) -> Tensor:
    # Only adapters are fitted, never a network's own weights.
    return linear(x, layer.weight.detach(), None if layer.bias is None else layer.bias.detach())


def _is_four_bit(layer: Any) -> bool:
    # peft's layer around it has the same name, and must keep its own forward.
    ours = type(layer).__name__ == "Linear4bit" and type(layer).__module__.startswith("bitsandbytes")
    return ours and not getattr(layer.weight.quant_state, "packing_format_for_cpu", False)


def _unpacked(layer: Any) -> Tensor:
    from bitsandbytes.functional import dequantize_4bit

    kept = getattr(layer, "unpacked", None)
    return dequantize_4bit(layer.weight.data, layer.weight.quant_state) if kept is None else kept


def unpack_once(network: Any, free_bytes: int) -> None:
    """Keeps 4-bit weights unpacked beside the packed ones, as far as half the free memory goes."""
    room = free_bytes // 2
    for layer in filter(_is_four_bit, network.modules()) if network.device.type == "cpu" else ():
        if (room := room - layer.in_features * layer.out_features * network.dtype.itemsize) >= 0:
            layer.unpacked = _unpacked(layer).to(network.dtype)


def bytes_for_speed(network: Any) -> int:
    """What `unpack_once` adds to the peak. One layer at a time would be unpacked in any case."""
    sizes = [layer.unpacked.nbytes for layer in network.modules() if hasattr(layer, "unpacked")]
    return sum(sizes) - max(sizes, default=0)


def _four_bit(layer: Any, x: Tensor) -> Tensor:
    # On some CPUs bitsandbytes rounds activations to bf16, so results would differ between machines.
    return linear(x, _unpacked(layer).to(x.dtype), None if layer.bias is None else layer.bias.to(x.dtype))


def _four_bit_for_gradients(layer: Any, x: Tensor) -> Tensor:
    """The weights are unpacked again on the way back. Keeping them would take a whole unquantized model's memory."""
    return checkpoint(_four_bit, layer, x, use_reentrant=False)


def _gated(mlp: Any, x: Tensor) -> Tensor:
    """In place, since these are the widest activations."""
    return mlp.down_proj(nn.functional.silu(mlp.gate_proj(x), inplace=True).mul_(mlp.up_proj(x)))


def _normed(norm: Any, x: Tensor) -> Tensor:
    mean_square = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() / x.shape[-1]
    return (x * (mean_square + norm.variance_epsilon).rsqrt()).mul_(norm.weight)


def _gate(gate: Tensor, up: Tensor) -> Tensor:
    return nn.functional.silu(gate) * up


def _widened(mlp: Any, x: Tensor) -> Tensor:
    return _gate(mlp.gate_proj(x), mlp.up_proj(x))


def _gated_for_gradients(mlp: Any, x: Tensor) -> Tensor:
    """It keeps two of the widest activations for the way back, and not three. A large step computes them again."""
    kept = 2 * x.shape[:-1].numel() * mlp.config.intermediate_size * mlp.config.num_hidden_layers * x.itemsize
    if kept > MOST_KEPT_BYTES:
        return mlp.down_proj(checkpoint(_widened, mlp, x, use_reentrant=False))
    return mlp.down_proj(checkpoint(_gate, mlp.gate_proj(x), mlp.up_proj(x), use_reentrant=False))


def _normed_for_gradients(norm: Any, x: Tensor) -> Tensor:
    return x * (x.square().mean(-1, keepdim=True) + norm.variance_epsilon).rsqrt() * norm.weight.detach()


def _forward_for(layer: Any) -> Any:
    learning = torch.is_grad_enabled()
    if type(layer).__module__ in FAMILIES:
        if type(layer).__name__.endswith("RMSNorm") and layer.weight.dtype == torch.float32:
            return _normed_for_gradients if learning else _normed
        if type(layer).__name__.endswith("MLP") and layer.config.hidden_act == "silu":
            return _gated_for_gradients if learning else _gated
    if type(layer) is nn.Linear:
        return _dense
    if _is_four_bit(layer):
        return _four_bit_for_gradients if learning and not hasattr(layer, "unpacked") else _four_bit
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
