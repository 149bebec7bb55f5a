"""The unit of scoring: a path of tokens, and what is read along it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from evenhand.core import Capture, Edit


@dataclass(frozen=True)
class TokenPath:
    """A prompt and the start of an answer. The next-token distribution is read after each."""

    prompt: tuple[int, ...]
    answer: tuple[int, ...] = ()
    edits: tuple[Edit, ...] = ()
    capture: Capture | None = None

    def __len__(self) -> int:
        return len(self.prompt) + len(self.answer)


@dataclass
class Readings:
    """For each path: log-probabilities of shape (1 + answer tokens, wanted tokens), and any activations."""

    logprobs: dict[TokenPath, np.ndarray] = field(default_factory=dict)
    activations: dict[TokenPath, np.ndarray] = field(default_factory=dict)
    computed_tokens: int = 0

    def add(self, other: "Readings") -> None:
        self.logprobs |= other.logprobs
        self.activations |= other.activations
        self.computed_tokens += other.computed_tokens


Media = Mapping[str, Any]
"""A forward pass's image inputs. One that has a value for each token is a function of the tokens."""


def wanted_logprobs(logits: torch.Tensor, wanted: list[int]) -> torch.Tensor:
    rows = logits[0].float()
    return (rows[:, wanted] - rows.logsumexp(-1, keepdim=True)).cpu()
