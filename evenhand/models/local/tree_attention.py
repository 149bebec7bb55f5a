"""Attention over a prefix tree, plugged in through transformers' attention interface.

In depth-first order, a block of consecutive nodes can only see itself and its first node's ancestors.
So each block gathers those few keys, and the cost grows with the tree's size, not with its square.
"""

from contextvars import ContextVar
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

NAME = "evenhand_tree"
BLOCK = 32

_active: ContextVar["TreeAttention"] = ContextVar(NAME)


class TreeAttention:
    def __init__(self, network: Any, depths: np.ndarray, ends: np.ndarray) -> None:
        self.config = network.config.get_text_config()
        self.depths, self.ends = depths, ends
        self.calls = 0
        self.saw_window = False
        self._open_nodes = np.empty(0, dtype=np.int64)
        self._open_states: dict[int, tuple[Tensor, Tensor]] = {}

    def __enter__(self) -> Self:
        self._before = self.config._attn_implementation
        self.config._attn_implementation = NAME
        self._token = _active.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _active.reset(self._token)
        self.config._attn_implementation = self._before
        self._open_states.clear()

    def begin_row(self, row: slice) -> None:
        """Work out which keys each block needs. Keys are the open branch of earlier rows, then this row."""
        nodes = np.concatenate([self._open_nodes, np.arange(row.start, row.stop)])
        ends = self.ends[nodes]
        starts = np.arange(row.start, row.stop, BLOCK)[:, None]
        needed = (nodes < starts + BLOCK) & (ends > starts)
        gather = np.argsort(~needed, axis=1, kind="stable")[:, : needed.sum(axis=1).max()]
        queries = np.minimum(starts + np.arange(BLOCK), row.stop - 1)[:, :, None]
        keys = nodes[gather][:, None, :]
        self._visible = (keys <= queries) & (queries < self.ends[keys])
        self._distance = self.depths[queries] - self.depths[keys]
        self._gather = torch.from_numpy(gather)
        self._keep = torch.from_numpy(np.flatnonzero(ends > row.stop))
        self._open_nodes = nodes[ends > row.stop]
        self._masks: dict[tuple[Any, ...], Tensor] = {}
        self.calls = 0

    def _mask(self, window: int | None, like: Tensor) -> Tensor:
        key = (window, like.dtype, like.device)
        if key not in self._masks:
            visible = torch.from_numpy(self._visible & (self._distance < (window or np.inf)))[:, None]
            self._masks[key] = torch.where(visible, 0.0, -torch.inf).to(like)
        return self._masks[key]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        self.saw_window |= window is not None
        query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
        if self.calls in self._open_states:
            open_key, open_value = self._open_states[self.calls]
            key, value = torch.cat([open_key, key]), torch.cat([open_value, value])
        self._open_states[self.calls] = (key[self._keep], value[self._keep])
        self.calls += 1

        length, blocks = len(query), len(self._gather)
        query = torch.nn.functional.pad(query, (0, 0, 0, 0, 0, blocks * BLOCK - length))
        gather = self._gather.flatten().to(key.device)
        query, key, value = (
            states.unflatten(0, (blocks, -1)).transpose(1, 2)
            for states in (query, key.index_select(0, gather), value.index_select(0, gather))
        )
        output = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, self._mask(window, query), scale=scale, enable_gqa=True
        )
        return output.transpose(1, 2).flatten(0, 1)[None, :length]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, **settings: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(settings.get(name) is not None for name in ("softcap", "s_aux")):
        raise NotImplementedError("its attention has a mask, a cap or sinks of its own")
    return _active.get().attend(query, key, value, settings.get("scaling"), settings.get("sliding_window")), None


AttentionInterface.register(NAME, _attention)
