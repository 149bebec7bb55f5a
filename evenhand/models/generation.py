"""Batched generation in which no prompt's text depends on its neighbours."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch

from evenhand.core import Decoding, Reply, Usage, digest


@dataclass
class Writing:
    """The tokens written so far after each prompt."""

    prompts: list[tuple[int, ...]]
    decoding: Decoding
    ends: set[int]
    text_of: Callable[[list[int]], str]

    def __post_init__(self) -> None:
        self.written: list[list[int]] = [[] for _ in self.prompts]
        seeds = (int(digest(prompt, self.decoding.seed)[:15], 16) for prompt in self.prompts)
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def has_ended(self, tokens: list[int]) -> bool:
        return not self.ends.isdisjoint(tokens) or any(stop in self.text_of(tokens) for stop in self.decoding.stop)

    def with_noise(self, rows: Iterable[int], scores: torch.Tensor) -> torch.Tensor:
        """Gumbel noise from each prompt's own generator: the best noisy score is a sample."""
        if not self.decoding.temperature:
            return scores
        uniform = torch.stack([torch.rand(scores.shape[1], generator=self._generators[row]) for row in rows])
        return scores.float() / self.decoding.temperature - (-uniform.log()).log().to(scores.device)

    def choose(self, rows: np.ndarray, logits: torch.Tensor) -> tuple[list[int], list[bool]]:
        tokens = self.with_noise(rows, logits).max(-1).indices.tolist()
        for row, token in zip(rows, tokens, strict=True):
            self.written[row].append(token)
        return tokens, [not self.has_ended(self.written[row]) for row in rows]

    def replies(self, computed_tokens: int) -> list[Reply]:
        """`computed_tokens` is what reading all the prompts took."""
        replies = []
        for prompt, row in zip(self.prompts, self.written, strict=True):
            length = next((at for at, token in enumerate(row) if token in self.ends), len(row))
            text = self.text_of(row[:length])
            stops = [text.index(stop) for stop in self.decoding.stop if stop in text]
            finished = bool(stops) or length < self.decoding.max_tokens
            usage = Usage(len(prompt), length, computed_tokens / len(self.prompts) + length)
            replies.append(Reply(text[: min(stops, default=None)], status="ok" if finished else "cut", usage=usage))
        return replies
