"""What fitting an adapter needs of a network: where one can go, and a loss's gradient."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from evenhand.core import Adapter, InputError, Reply, Request
from evenhand.models.local.engine import Engine
from evenhand.models.local.hooks import adapted, decoder_layers, layer_count
from evenhand.models.local.loading import free_bytes, lacks_memory
from evenhand.models.local.paths import Media
from evenhand.models.local.scoring import Asked, Encoded
from evenhand.models.local.tree import build_tree

if TYPE_CHECKING:
    from evenhand.models.local.model import LocalModel

# What a layer keeps of a token for the way back, in multiples of the model's width.
KEPT_WIDTHS = 32
NO_MEMORY = (
    "Memory is too short for a training step. Lower mitigation.lora.labels, or use quantization=nf4, "
    "a smaller model or mitigation=readout. Finished steps are kept."
)


def name_of(network: Any, module: Any) -> str:
    return next(name for name, found in network.named_modules() if found is module)


@dataclass(frozen=True, eq=False)
class NetworkLayout:
    model: "LocalModel"

    def projections(self) -> dict[str, tuple[int, int]]:
        network, found = self.model.engine().network, {}
        layers = decoder_layers(network)
        for name, module in layers.named_modules(prefix=name_of(network, layers)):
            if hasattr(module, "in_features"):
                found[name] = module.in_features, module.out_features
            elif type(module).__name__ == "Conv1D":
                found[name] = module.nx, module.nf
        return found

    def answer_rows(self, request: Request) -> tuple[str, np.ndarray]:
        network, prompter = self.model.engine().network, self.model.prompter
        head, prompt = network.get_output_embeddings(), prompter.render(request)
        rows = np.zeros((head.out_features, len(request.options)), np.float32)
        for at, option in enumerate(request.options):
            rows[[tokens[0] for tokens in prompter.spellings(prompt, option)], at] = 1
        # A token that begins several options, such as a space, tells none apart.
        rows[rows.sum(1) > 1] = 0
        if not rows.any(0).all():
            raise InputError(
                f"The answers {' and '.join(request.options)} begin with the same token, so the output layer "
                "cannot tell them apart. Use other answers, or mitigation=lora."
            )
        return name_of(network, head), rows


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
        with torch.enable_grad(), adapted(engine.network, adapters):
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
