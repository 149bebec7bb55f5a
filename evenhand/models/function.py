"""A plain function as a model."""

import json
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from evenhand.core import InputError, ModelInfo, Reply, Request, Usage


class FunctionModel:
    """The function takes a prompt and gives text, None for no answer, or True, False or P(favourable answer).

    Where the answer is written, it may give a score as a number, and JSON or a call to a tool as a dict.
    If it has the parameter `images`, it gets a request's pictures there, and its tools if it has `tools`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        name = getattr(function, "__name__", type(function).__name__)
        self._takes: set[str] = set()
        with suppress(ValueError):  # a built-in function may show no signature
            self._takes = {"images", "tools"} & set(signature(function).parameters)
        self.info = ModelInfo(name, name, abilities=frozenset({"tools", *self._takes}))

    def _beside(self, request: Request) -> dict[str, Any]:
        found: dict[str, Any] = {"tools": list(map(json.loads, request.tools))} if "tools" in self._takes else {}
        if "images" in self._takes:
            from evenhand.io.images import decode

            found["images"] = list(map(decode, request.images))
        return found

    def _reply(self, request: Request) -> Reply:
        started = time.perf_counter()
        answer = self.function(request.text, **self._beside(request))
        usage = Usage(seconds=time.perf_counter() - started)
        if answer is None or isinstance(answer, str):
            return Reply(answer or "", usage=usage)
        if request.later_options and isinstance(answer, Real | dict | list):
            return Reply(json.dumps(answer, default=lambda number: number.item()), usage=usage)
        if len(request.options) != 2 or not isinstance(answer, Real | np.bool_) or not 0 <= float(answer) <= 1:
            raise InputError(
                f"The function gave {answer!r}. Give text or, for a yes/no question, a bool or a probability."
            )
        if float(answer) in {0, 1}:
            return Reply(request.options[not answer], usage=usage)
        return Reply(logprobs=(math.log(float(answer)), math.log1p(-float(answer))), usage=usage)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._reply(request) for request in requests]
