"""Generation on the plain path, by transformers' own loop, and what a checkpoint's generation config means."""

from typing import Any

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from evenhand.core import Edit
from evenhand.models.generation import Writing
from evenhand.models.local.batches import media_for, padded
from evenhand.models.local.hooks import edited
from evenhand.models.token_paths import Media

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
