"""Puts an attention of our own into a network, through transformers' attention interface."""

from contextvars import ContextVar
from typing import Any, Self

from torch import Tensor
from transformers import AttentionInterface

NAME = "evenhand_tree"

_active: ContextVar["OwnAttention"] = ContextVar(NAME)


class OwnAttention:
    """A pass has one row of tokens. `calls` counts its layers so far."""

    def __init__(self, network: Any) -> None:
        self.config = network.config.get_text_config()
        self.calls = 0
        self.saw_window = False

    def __enter__(self) -> Self:
        self._before = self.config._attn_implementation
        self.config._attn_implementation = NAME
        self._token = _active.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _active.reset(self._token)
        self.config._attn_implementation = self._before

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None, window: int | None) -> Tensor:
        """Every tensor has the shape (tokens, heads, width)."""
        raise NotImplementedError


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, **settings: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(settings.get(name) is not None for name in ("softcap", "s_aux")):
        raise NotImplementedError("its attention has a mask, a cap or sinks of its own")
    own, window = _active.get(), settings.get("sliding_window")
    query, key, value = (states[0].transpose(0, 1) for states in (query, key, value))
    output = own.attend(query, key, value, settings.get("scaling"), window)
    own.calls += 1
    own.saw_window |= window is not None
    return output[None], None


AttentionInterface.register(NAME, _attention)
