"""The unit of scoring that the plain and the fast path share."""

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


def media_for(media: Media, input_ids: torch.Tensor) -> dict[str, Any]:
    return {name: value(input_ids) if callable(value) else value for name, value in media.items()}


def wanted_logprobs(logits: torch.Tensor, wanted: list[int]) -> torch.Tensor:
    rows = logits[0].float()
    return (rows[:, wanted] - rows.logsumexp(-1, keepdim=True)).cpu()


def as_table(logprobs: torch.Tensor) -> Any:
    """An array, which is quicker to index, unless a gradient will be taken through it."""
    return logprobs if logprobs.requires_grad else logprobs.numpy()


def captured_layers(paths: list[TokenPath]) -> set[int]:
    return {layer for path in paths if path.capture for layer in path.capture.layers}


def batches(lengths: list[int], most_tokens: int, most_rows: int) -> list[list[int]]:
    """Indices in batches of similar length, longest first, whose padded size is within the limits."""
    found: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if not found or len(found[-1]) >= min(most_rows, most_tokens // lengths[found[-1][0]]):
            found.append([])
        found[-1].append(index)
    return found


def padded(rows: list[tuple[int, ...]], value: int, device: Any, left: bool = False) -> dict[str, torch.Tensor]:
    def pad(sequences: list[torch.Tensor], filler: int) -> torch.Tensor:
        side = "left" if left else "right"
        return torch.nn.utils.rnn.pad_sequence(sequences, True, filler, side).to(device)

    ids = [torch.tensor(row) for row in rows]
    return {"input_ids": pad(ids, value), "attention_mask": pad([torch.ones_like(row) for row in ids], 0)}
