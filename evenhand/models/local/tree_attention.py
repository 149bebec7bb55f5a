"""Attention over a prefix tree.

In depth-first order, a block of consecutive nodes has few ancestors outside itself.
So each block gathers those few keys, and the cost grows with the tree's size, not with its square.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from evenhand.models.local.attention_interface import OwnAttention
from evenhand.models.local.prefix_cache import Recalled, States

BLOCK = 32
# The kernel is quickest on a multiple of this many keys.
LANES = 16
# On a CPU, blocks take turns, so that the keys that were gathered are still in its cache when they are read.
GATHERED_BYTES = 2**21
# On a GPU they take turns only to bound memory: a long prompt's blocks each gather nearly all of it.
GPU_GATHERED_BYTES = 2**28


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float | None) -> Tensor:
    """Queries are (blocks, tokens, heads, width), and keys and values (blocks, heads, tokens, width)."""
    sharing = query.shape[2] // key.shape[1]
    if sharing > 1 and not query.is_cpu:
        # With a mask and shared keys, CUDA has only a kernel that holds every weight. So such heads become queries.
        folded = query.unflatten(2, (-1, sharing)).transpose(2, 3).flatten(1, 2)
        output = attend_in_blocks(folded, key, value, mask.repeat_interleave(sharing, 2), scale)
        return output.unflatten(1, (-1, sharing)).transpose(2, 3).flatten(2, 3)
    output = torch.nn.functional.scaled_dot_product_attention(
        query.transpose(1, 2), key, value, mask, scale=scale, enable_gqa=sharing > 1
    )
    return output.transpose(1, 2)


def _gathered(states: Tensor, rows: Tensor) -> Tensor:
    return states.index_select(0, rows.flatten()).unflatten(0, rows.shape).transpose(1, 2)


def _attend(queries: Tensor, key: Tensor, value: Tensor, rows: Tensor, mask: Tensor, scale: float | None) -> Tensor:
    return attend_in_blocks(queries, _gathered(key, rows), _gathered(value, rows), mask, scale)


def mask_of(visible: np.ndarray, distance: np.ndarray, window: int | None, like: Tensor) -> Tensor:
    seen = torch.from_numpy(visible & (distance < window) if window else visible)[:, None].to(like.device)
    return torch.where(seen, 0.0, -torch.inf).to(like.dtype)


class TreeAttention(OwnAttention):
    """After a row's pass, `kept` holds each layer's states at the nodes that `begin_row` was told to keep."""

    def __init__(self, network: Any, depths: np.ndarray, ends: np.ndarray) -> None:
        super().__init__(network)
        self.depths, self.ends = depths, ends
        self.kept: list[States] = []
        self._open_nodes = np.empty(0, dtype=np.int64)
        self._open_states: dict[int, States] = {}

    def begin_row(self, row: np.ndarray, known: np.ndarray, recalled: Recalled, keep: np.ndarray) -> None:
        """Work out which keys each block needs. Keys are the known nodes, the open branch of earlier rows, this row."""
        nodes = np.concatenate([known[recalled.order], self._open_nodes, row])
        ends, starts = self.ends[nodes], np.arange(0, len(row), BLOCK)[:, None]
        needed = (np.searchsorted(row, nodes) < starts + BLOCK) & (np.searchsorted(row, ends) > starts)
        gather = np.argsort(~needed, axis=1, kind="stable")[:, : -(-needed.sum(axis=1).max() // LANES) * LANES]
        queries = row[np.minimum(starts + np.arange(BLOCK), len(row) - 1)][:, :, None]
        keys = nodes[gather][:, None, :]
        self._visible = (keys <= queries) & (queries < self.ends[keys])
        self._distance = self.depths[queries] - self.depths[keys]
        self._gather = torch.from_numpy(gather)
        still_open = np.flatnonzero((ends > row[-1] + 1) & (np.arange(len(nodes)) >= len(known)))
        self._still_open, self._open_nodes = torch.from_numpy(still_open), nodes[still_open]
        self._recalled, self._keep, self.kept = recalled, torch.from_numpy(np.flatnonzero(keep)), []
        self._masks: dict[tuple[Any, ...], Tensor] = {}
        self.calls = 0

    def _mask(self, window: int | None, like: Tensor) -> Tensor:
        key = (window, like.dtype, like.device)
        if key not in self._masks:
            self._masks[key] = mask_of(self._visible, self._distance, window, like)
        return self._masks[key]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        self.kept.append((key[self._keep], value[self._keep]))
        still_open = [self._open_states[self.calls]] if self.calls in self._open_states else []
        if earlier := self._recalled.states(self.calls) + still_open:
            key, value = (torch.cat(parts) for parts in zip(*earlier, (key, value), strict=True))
        self._open_states[self.calls] = (key[self._still_open], value[self._still_open])

        length, blocks = len(query), len(self._gather)
        query = torch.nn.functional.pad(query, (0, 0, 0, 0, 0, blocks * BLOCK - length)).unflatten(0, (blocks, -1))
        gather, mask = self._gather.to(key.device), self._mask(window, query)
        at_once = max((GATHERED_BYTES if key.is_cpu else GPU_GATHERED_BYTES) // (gather.shape[1] * key[0].nbytes), 1)
        # For a gradient on a CPU, keys are gathered again on the way back. Their copies would take much memory.
        again = torch.is_grad_enabled() and key.is_cpu
        attend = partial(checkpoint, _attend, use_reentrant=False) if again else _attend
        outputs = [
            attend(queries, key, value, rows, masks, scale)
            for queries, rows, masks in zip(*(own.split(at_once) for own in (query, gather, mask)), strict=True)
        ]
        return torch.cat(outputs).flatten(0, 1)[:length]
