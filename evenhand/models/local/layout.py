"""Where a network takes adapters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.core import InputError, Request
from evenhand.models.local.engine import Engine
from evenhand.models.local.hooks import decoder_layers
from evenhand.models.prompts import Prompter


def name_of(network: Any, module: Any) -> str:
    return next(name for name, found in network.named_modules() if found is module)


@dataclass(frozen=True, eq=False)
class NetworkLayout:
    """`engine` loads the weights, which is put off until they are needed. The `skeleton` has none."""

    engine: Callable[[], Engine]
    skeleton: Callable[[], Any]
    prompter: Prompter

    def projections(self) -> dict[str, tuple[int, int]]:
        network, found = self.skeleton(), {}
        layers = decoder_layers(network)
        for name, module in layers.named_modules(prefix=name_of(network, layers)):
            if hasattr(module, "in_features"):
                found[name] = module.in_features, module.out_features
            elif type(module).__name__ == "Conv1D":
                found[name] = module.nx, module.nf
        return found

    def answer_rows(self, request: Request) -> tuple[str, np.ndarray]:
        network, prompter = self.engine().network, self.prompter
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
