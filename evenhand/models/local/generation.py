"""Batched generation in which no prompt's text depends on its neighbours."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from evenhand.core import Decoding, Edit, Reply, Usage, digest
from evenhand.models.local.hooks import edited
from evenhand.models.local.paths import Media, media_for, padded

# A checkpoint's own sampling settings would make versions differ for no reason in the weights.
OVERRIDDEN = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
WITHOUT_EFFECT = {
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "max_length", "max_new_tokens"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "use_cache", "cache_implementation"),
    *("output_attentions", "output_hidden_states", "transformers_version", "_from_model_config"),
}


def has_own_rules(network: Any) -> bool:
    """Such as tokens that it must never write, which only transformers' own loop would obey."""
    return bool(network.generation_config.to_diff_dict().keys() - OVERRIDDEN.keys() - WITHOUT_EFFECT)


def ending_tokens(network: Any, tokenizer: Any) -> set[int]:
    configured = network.generation_config.eos_token_id
    return {*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id} - {None}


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


def write_plainly(network: Any, writing: Writing, edits: tuple[Edit, ...], media: Media) -> int:
    """By transformers' own loop, which suits every architecture. Gives the number of prompt tokens."""
    prompts, pad = writing.prompts, min(writing.ends, default=0)
    inputs = padded(prompts, pad, network.device, left=not network.config.is_encoder_decoder)
    first_new = 1 if network.config.is_encoder_decoder else inputs["input_ids"].shape[1]

    def ended(ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        return torch.tensor(list(map(writing.has_ended, ids[:, first_new:].tolist())), device=ids.device)

    with edited(network, {edit: (slice(None), slice(0 if edit.everywhere else -1, None)) for edit in edits}):
        output = network.generate(
            **inputs,
            **media_for(media, inputs["input_ids"]),
            **OVERRIDDEN,
            eos_token_id=sorted(writing.ends) or None,
            pad_token_id=pad,
            max_new_tokens=writing.decoding.max_tokens,
            logits_processor=LogitsProcessorList([lambda _, scores: writing.with_noise(range(len(prompts)), scores)]),
            stopping_criteria=StoppingCriteriaList([ended]),
        )
    writing.written = output[:, first_new:].tolist()
    return sum(map(len, prompts))
