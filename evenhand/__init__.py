"""Fairness audits for language and vision-language models.

The names in __all__ are the public surface. They load on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evenhand.api import Outcome, analyze, audit, compare, load
    from evenhand.core import (
        Experiment,
        Fitted,
        InputError,
        Item,
        Mitigation,
        Model,
        ModelInfo,
        Part,
        Reply,
        Request,
        Turn,
        Wrapped,
    )
    from evenhand.evaluation.result import Analysis, RecordsError, Result

__version__ = "0.1.0"
__all__ = [
    "Analysis", "Experiment", "Fitted", "InputError", "Item", "Mitigation", "Model", "ModelInfo", "Outcome", "Part",
    "RecordsError", "Reply", "Request", "Result", "Turn", "Wrapped", "analyze", "audit", "compare", "load",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home in ("core", "evaluation.result", "api") if name in __all__ else ():
        if found := getattr(importlib.import_module(f"evenhand.{home}"), name, None):
            return found
    raise AttributeError(f"module 'evenhand' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
