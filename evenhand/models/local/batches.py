"""A batch of token paths as a network's inputs, and its output as a table."""

from typing import Any

import torch

from evenhand.models.token_paths import Media, TokenPath


def media_for(media: Media, input_ids: torch.Tensor) -> dict[str, Any]:
    return {name: value(input_ids) if callable(value) else value for name, value in media.items()}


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
