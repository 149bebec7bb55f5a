"""The gradient of a loss by an adapter's matrices."""

import torch

from evenhand.core import Adapter, InputError, Reply
from evenhand.models.local.cpu import cpu_kernels
from evenhand.models.local.devices import free_bytes, lacks_memory
from evenhand.models.local.engine import Engine
from evenhand.models.local.hooks import adapted, layer_count
from evenhand.models.prefix_tree import build_tree
from evenhand.models.scoring import Asked, Encoded
from evenhand.models.token_paths import Media

# What a layer keeps of a token for the way back, in multiples of the model's width.
KEPT_WIDTHS = 32
NO_MEMORY = (
    "Memory is too short for a training step. Lower mitigation.lora.labels, or use quantization=nf4, "
    "a smaller model or mitigation=readout. Finished steps are kept."
)


def _check_memory(engine: Engine, asked: Asked) -> None:
    """A CPU gives no error when memory runs out: the system kills the process."""
    network = engine.network
    tokens = sum(map(len, asked.paths)) if engine.plain_because else len(build_tree(asked.paths).tokens)
    widths = KEPT_WIDTHS * layer_count(network.config) * network.get_input_embeddings().weight.shape[1]
    if network.device.type == "cpu" and tokens * widths * network.dtype.itemsize > free_bytes("cpu"):
        raise InputError(NO_MEMORY)


def _logprobs(engine: Engine, group: list[Encoded], media: Media) -> tuple[torch.Tensor, int]:
    """A row for each request and a column for each option, with the number of tokens computed."""
    _check_memory(engine, asked := Asked(group))
    readings = engine.read_for_gradients(asked.paths, asked.wanted, media)
    options = [
        torch.stack([sum(asked.by_token(readings, encoded, spelling)) for spelling in option]).logsumexp(0)
        for encoded in group
        for option in encoded.spellings
    ]
    return torch.stack(options).reshape(len(group), -1), readings.computed_tokens


def score_with_gradient(engine: Engine, group: list[Encoded], media: Media) -> list[Reply]:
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
            logprobs, tokens = _logprobs(engine, group, media)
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
