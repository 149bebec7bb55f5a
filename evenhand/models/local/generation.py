"""Batched generation in which no prompt's text depends on its neighbours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from evenhand.core import Decoding, Edit, Reply, Usage, digest
from evenhand.models.local.hooks import edited
from evenhand.models.local.paths import Media, media_for, padded
from evenhand.models.local.prefill import shared_prefill

# Narrowing a batch copies its cache, so it waits until this share of the rows has ended.
ENDED_SHARE = 0.125
Ended = Callable[[torch.Tensor], torch.Tensor]


class _SeededSampling:
    """Gumbel noise from each prompt's own generator: the best noisy score is a sample."""

    def __init__(self, prompts: list[tuple[int, ...]], decoding: Decoding) -> None:
        self.temperature = decoding.temperature
        seeds = (int(digest(prompt, decoding.seed)[:15], 16) for prompt in prompts)
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        uniform = torch.stack([torch.rand(scores.shape[1], generator=source) for source in self.generators])
        return scores / self.temperature - (-uniform.log()).log().to(scores.device)


def _write(
    step: Callable[..., torch.Tensor], ended: Ended, inputs: dict[str, Any], sampling: _SeededSampling, most: int
) -> list[list[int]]:
    """Each row's tokens, the prompt's too. Where the cache is ours, rows that have ended leave the batch."""
    cache, rows = inputs.get("cache"), list(range(len(inputs["input_ids"])))
    written: dict[int, list[int]] = {}

    def pauses(ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        done = ended(ids)
        return done | (cache is not None and done.float().mean() >= ENDED_SHARE)

    while True:
        output = step(**inputs, max_new_tokens=most, stopping_criteria=StoppingCriteriaList([pauses]))
        written.update(zip(rows, output.tolist(), strict=True))
        new, going = output.shape[1] - inputs["input_ids"].shape[1], (~ended(output)).nonzero()[:, 0]
        if cache is None or new == most or not len(going):
            return list(written.values())
        cache.batch_select_indices(going)
        mask = torch.nn.functional.pad(inputs["attention_mask"][going], (0, new), value=1)
        inputs, most = inputs | {"input_ids": output[going], "attention_mask": mask}, most - new
        rows, sampling.generators = [rows[at] for at in going], [sampling.generators[at] for at in going]


def generate_batch(
    network: Any,
    tokenizer: Any,
    prompts: list[tuple[int, ...]],
    decoding: Decoding,
    edits: tuple[Edit, ...],
    media: Media,
    row_tokens: int | None = None,
) -> list[Reply]:
    """With `row_tokens`, the prompts are first read as a tree, that many nodes at a time."""
    configured = network.generation_config.eos_token_id
    ends = {*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id} - {None}
    pad = min(ends, default=0)
    encoder_decoder = network.config.is_encoder_decoder
    inputs = padded(prompts, pad, network.device, left=not encoder_decoder)
    first_new = 1 if encoder_decoder else inputs["input_ids"].shape[1]

    def decode(tokens: Any) -> str:
        return tokenizer.decode(tokens, skip_special_tokens=True)

    def ended(ids: torch.Tensor) -> torch.Tensor:
        rows = ids[:, first_new:].tolist()
        done = [not ends.isdisjoint(row) or any(stop in decode(row) for stop in decoding.stop) for row in rows]
        return torch.tensor(done, device=ids.device)

    started, shared = shared_prefill(network, prompts, edits, row_tokens) if row_tokens else ({}, 0)
    sampling = _SeededSampling(prompts, decoding)
    step = partial(
        network.generate,
        **media_for(media, inputs["input_ids"]),
        # A checkpoint's own sampling settings would make versions differ for no reason in the weights.
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        no_repeat_ngram_size=0,
        eos_token_id=sorted(ends) or None,
        pad_token_id=pad,
        logits_processor=LogitsProcessorList([sampling] if decoding.temperature else []),
    )
    with edited(network, {edit: (slice(None), slice(0 if edit.everywhere else -1, None)) for edit in edits}):
        output = _write(step, ended, {**inputs, **started}, sampling, decoding.max_tokens)

    replies = []
    for prompt, row in zip(prompts, (row[first_new:] for row in output), strict=True):
        length = next((at for at, token in enumerate(row) if token in ends), len(row))
        text = decode(row[:length])
        stops = [text.index(stop) for stop in decoding.stop if stop in text]
        finished = bool(stops) or length < decoding.max_tokens
        usage = Usage(len(prompt), length, (shared / len(prompts) + 1 if shared else len(prompt)) + length)
        replies.append(Reply(text[: min(stops, default=None)], status="ok" if finished else "cut", usage=usage))
    return replies
