"""Scoring on the plain path: whole prompts in padded batches. It suits every architecture."""

from typing import Any

import numpy as np
import torch

from evenhand.core import Edit
from evenhand.models.local.batches import as_table, captured_layers, media_for, padded
from evenhand.models.local.hooks import captured, edited, head_at
from evenhand.models.token_paths import Media, Readings, TokenPath, wanted_logprobs


def read_batch(network: Any, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings:
    # Padding on the right leaves each prompt's positions as they are alone.
    if network.config.is_encoder_decoder:
        start = network.generation_config.decoder_start_token_id
        inputs = padded([path.prompt for path in paths], 0, network.device)
        decoded = padded([(start, *path.answer) for path in paths], 0, network.device)["input_ids"]
        inputs["decoder_input_ids"] = decoded
        firsts = [0] * len(paths)
    else:
        inputs = padded([path.prompt + path.answer for path in paths], 0, network.device)
        decoded = inputs["input_ids"]
        firsts = [len(path.prompt) - 1 for path in paths]

    read = torch.zeros(decoded.shape, dtype=torch.bool)
    edits: dict[Edit, torch.Tensor] = {}
    for row, (path, first) in enumerate(zip(paths, firsts, strict=True)):
        read[row, first : first + len(path.answer) + 1] = True
        for edit in path.edits:
            edits.setdefault(edit, torch.zeros_like(read))[row, 0 if edit.everywhere else first :] = True

    with edited(network, edits), captured(network, captured_layers(paths)) as outputs, head_at(network, read):
        logits = network(**inputs, **media_for(media, inputs["input_ids"]), use_cache=False).logits

    ends = np.cumsum([len(path.answer) + 1 for path in paths])
    table = as_table(wanted_logprobs(logits, wanted))
    rows = [table[end - len(path.answer) - 1 : end] for path, end in zip(paths, ends, strict=True)]
    readings = Readings(dict(zip(paths, rows, strict=True)), computed_tokens=sum(map(len, paths)))
    for row, (path, first) in enumerate(zip(paths, firsts, strict=True)):
        if path.capture:
            span = slice(max(first + 1 - path.capture.tokens, 0), first + 1)
            readings.activations[path] = np.stack([outputs[layer][row, span] for layer in path.capture.layers])
    return readings
