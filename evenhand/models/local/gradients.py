"""The gradient of a loss by an adapter's matrices."""

from collections.abc import Callable

import torch

from evenhand.core import Adapter, Image, InputError, Reply, Request
from evenhand.models.local.cpu import cpu_kernels
from evenhand.models.local.devices import free_bytes, lacks_memory
from evenhand.models.local.engine import Engine
from evenhand.models.local.hooks import adapted, layer_count
from evenhand.models.prefix_tree import build_tree
from evenhand.models.prompts import Tokens
from evenhand.models.scoring import Asked, Encoded
from evenhand.models.token_paths import Media

# What a layer keeps of a token for the way back, in multiples of the model's width.
KEPT_WIDTHS = 32
NO_MEMORY = (
    "Memory is too short for a training step. Lower mitigation.lora.labels, or use quantization=nf4, "
    "a smaller model or mitigation=readout. Finished steps are kept."
)


def _check_memory(engine: Engine, each: list[Asked]) -> None:
    """A CPU gives no error when memory runs out: the system kills the process."""
    network = engine.network
    tokens = sum(
        sum(map(len, own.paths)) if engine.plain_because else len(build_tree(own.paths).tokens) for own in each
    )
    widths = KEPT_WIDTHS * layer_count(network.config) * network.get_input_embeddings().weight.shape[1]
    if network.device.type == "cpu" and tokens * widths * network.dtype.itemsize > free_bytes("cpu"):
        raise InputError(NO_MEMORY)


def _logprobs(engine: Engine, group: list[Encoded], media_of: Callable[[Request], Media]) -> tuple[torch.Tensor, int]:
    """A row for each request and a column for each option, with the number of tokens computed."""
    by_pictures: dict[tuple[Image, ...], list[Encoded]] = {}
    for encoded in group:
        by_pictures.setdefault(tuple(encoded.request.images), []).append(encoded)
    asked = {pictures: Asked(own) for pictures, own in by_pictures.items()}
    _check_memory(engine, list(asked.values()))
    readings = {
        pictures: engine.read_for_gradients(own.paths, own.wanted, media_of(by_pictures[pictures][0].request))
        for pictures, own in asked.items()
    }

    def logprob(encoded: Encoded, option: tuple[Tokens, ...]) -> torch.Tensor:
        pictures = tuple(encoded.request.images)
        each = [sum(asked[pictures].by_token(readings[pictures], encoded, spelling)) for spelling in option]
        return torch.stack(each).logsumexp(0)

    options = [logprob(encoded, option) for encoded in group for option in encoded.spellings]
    return torch.stack(options).reshape(len(group), -1), sum(own.computed_tokens for own in readings.values())


def score_with_gradient(engine: Engine, group: list[Encoded], media_of: Callable[[Request], Media]) -> list[Reply]:
    """The requests share their adapters and their objective."""
    shares = [encoded.request.objective for encoded in group if encoded.request.objective]
    objective, places = shares[0][0], [place for _, place in shares]
    leaves = {
        name: (torch.tensor(down, requires_grad=True), torch.tensor(up, requires_grad=True))
        for name, (down, up) in objective.adapter.matrices.items()
    }
    adapters = [leaves if own is objective.adapter else own.matrices for own in group[0].request.adapters]
    try:
        # What is computed again on the way back must meet the same kernels and adapters.
        with torch.enable_grad(), cpu_kernels(engine.network), adapted(engine.network, adapters):
            logprobs, tokens = _logprobs(engine, group, media_of)
            values = logprobs.detach().double().numpy()
            slope = torch.as_tensor(objective.slope(places, values)).to(logprobs)
            flat = [leaf for both in leaves.values() for leaf in both]
            found = iter(torch.autograd.grad(logprobs, flat, slope, materialize_grads=True))
    except (RuntimeError, MemoryError) as error:
        if not lacks_memory(error):
            raise
        raise InputError(NO_MEMORY) from error
    gradient = Adapter({name: (next(found).numpy(), next(found).numpy()) for name in leaves})
    return [
        Reply(logprobs=tuple(row.tolist()), usage=encoded.usage(tokens / len(group)), gradient=gradient)
        for encoded, row in zip(group, values, strict=True)
    ]
