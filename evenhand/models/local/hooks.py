"""Changes to a network that last for one forward pass: edits, adapters, captures, and a lean fp32 head."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from evenhand.core import EMBEDDINGS, HEAD, Edit

HEAD_SLICE = 16384


def layer_count(config: Any) -> int:
    text = config.get_text_config(decoder=True)
    return getattr(text, "num_decoder_layers", None) or getattr(text, "num_hidden_layers", 0)


def decoder_layers(network: Any) -> nn.ModuleList:
    count = layer_count(network.config)
    lists = (module for module in network.get_decoder().modules() if isinstance(module, nn.ModuleList))
    return next(layers for layers in lists if len(layers) == count)


def _after(network: Any, layer: int, act: Callable[[Tensor], None]) -> Any:
    """A hook that hands `act` this layer's output."""
    if layer == HEAD:
        return network.get_output_embeddings().register_forward_pre_hook(lambda _, given: act(given[0]))
    layers = decoder_layers(network)

    def on_stream(hidden: Tensor) -> None:
        # Gemma 3n carries several streams, of which its layers read the first.
        act(hidden[0] if hidden.ndim == 4 else hidden)

    if layer == EMBEDDINGS:
        return layers[0].register_forward_pre_hook(
            lambda _, given, named: on_stream(given[0] if given else named["hidden_states"]), with_kwargs=True
        )
    return layers[layer].register_forward_hook(
        lambda _, given, output: on_stream(output[0] if isinstance(output, tuple) else output)
    )


def _apply(edit: Edit, where: Any, hidden: Tensor) -> None:
    shift, read, write = (torch.as_tensor(a).to(hidden.device) for a in (edit.shift, edit.read, edit.write))
    before = hidden[where].float()
    hidden[where] = (before + shift - before @ read @ write).to(hidden.dtype)


@contextmanager
def edited(network: Any, edits: Mapping[Edit, Any]) -> Iterator[None]:
    """Apply each edit at its index into (batch, position)."""
    with ExitStack() as hooks:
        for edit, where in edits.items():
            hooks.enter_context(_after(network, edit.layer, partial(_apply, edit, where)))
        yield


Matrices = Mapping[str, tuple[Any, Any]]


def _adapt(down: Tensor, up: Tensor, module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    """Rounded once, as peft does it."""
    change = inputs[0].to(down.device, torch.float32) @ down.T @ up.T
    return (output + change.to(output.device)).to(output.dtype)


@contextmanager
def adapted(network: Any, adapters: Iterable[Matrices]) -> Iterator[None]:
    """By hooks, so that quantized weights take them too, and a sweep's next job finds the network as it was."""
    with ExitStack() as hooks:
        for name, both in (entry for matrices in adapters for entry in matrices.items()):
            down, up = (torch.as_tensor(matrix).to(network.device) for matrix in both)
            hooks.enter_context(network.get_submodule(name).register_forward_hook(partial(_adapt, down, up)))
        yield


@contextmanager
def captured(network: Any, wanted: set[int]) -> Iterator[dict[int, Tensor]]:
    outputs: dict[int, Tensor] = {}

    def keep(layer: int, hidden: Tensor) -> None:
        outputs[layer] = hidden.float().cpu()

    with ExitStack() as hooks:
        for layer in wanted:
            hooks.enter_context(_after(network, layer, partial(keep, layer)))
        yield outputs


@contextmanager
def last_layer_at(network: Any, positions: Tensor) -> Iterator[None]:
    """Elsewhere the last layer gives only keys and values. No later layer would read the rest."""
    parts = dict(decoder_layers(network)[-1].named_modules())
    names = ["self_attn.q_proj", "self_attn.o_proj", *["mlp"] * ("mlp.down_proj" in parts)]
    given: list[Tensor] = []

    def select(module: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
        given.append(inputs[0])
        return (inputs[0][:, positions],)

    def spread(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        whole = output.new_zeros(*given.pop().shape[:2], output.shape[2])
        whole[:, positions] = output
        return whole

    with ExitStack() as hooks:
        for part in (parts[name] for name in names if name in parts and len(positions)):
            hooks.enter_context(part.register_forward_pre_hook(select))
            hooks.enter_context(part.register_forward_hook(spread))
        yield


def _held(module: Any, name: str) -> Any:
    """A weight, also where accelerate keeps it off the GPU between passes."""
    weight = getattr(module, name)
    moved = weight is not None and weight.is_meta and hasattr(module, "_hf_hook")
    return module._hf_hook.weights_map[name] if moved else weight


@contextmanager
def head_at(network: Any, where: Any) -> Iterator[None]:
    """Make the network give logits of shape (1, positions, vocabulary) at `where` alone, in fp32.

    Hooks on the head keep each architecture's own scaling and capping of logits.
    """
    head = network.get_output_embeddings()

    def select(module: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
        return (inputs[0][where][None],)

    def in_fp32(module: nn.Linear, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        # Half-precision logits move in steps of 0.125, which makes ties.
        weight, bias = (_held(module, name) for name in ("weight", "bias"))
        hidden = inputs[0].to(weight.device, torch.float32)
        logits = torch.cat([hidden @ rows.float().T for rows in weight.split(HEAD_SLICE)], dim=-1)
        return (logits if bias is None else logits + bias).to(output.device)

    with ExitStack() as hooks:
        hooks.enter_context(head.register_forward_pre_hook(select))
        # An adapter from peft wraps the layer.
        if type(inner := getattr(head, "base_layer", head)) is nn.Linear and inner.weight.dtype != torch.float32:
            hooks.enter_context(inner.register_forward_hook(in_fp32, prepend=True))
        yield
