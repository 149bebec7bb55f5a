"""Fairness audits for language and vision-language models.

The names in __all__ are the public surface. They load on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evenhand.api import Outcome, analyze, audit, compare, load
    from evenhand.core import (
        Adapter,
        Capture,
        Decoding,
        Edit,
        Experiment,
        Fitted,
        Image,
        InputError,
        Item,
        Layout,
        Lesson,
        Mitigation,
        Model,
        ModelInfo,
        Objective,
        Part,
        RecordsError,
        Reply,
        Request,
        Score,
        Training,
        Turn,
        Usage,
        Wrapped,
    )  # fmt: skip
    from evenhand.evaluation.analysis import Analysis
    from evenhand.evaluation.checks import Check, Kind, Status
    from evenhand.evaluation.evidence import Contrast, Cost, Evidence, Ranking, Rate
    from evenhand.evaluation.result import (
        Heatmap,
        Intervals,
        Result,
        Scatter,
        Section,
        Trend,
        Unit,
        Verdict,
        with_units,
    )
    from evenhand.evaluation.stats import Estimate
    from evenhand.experiments.asking import read_answer

__version__ = "0.1.0"
__all__ = [
    "Adapter", "Analysis", "Capture", "Check", "Contrast", "Cost", "Decoding", "Edit", "Estimate", "Evidence",
    "Experiment", "Fitted", "Heatmap", "Image", "InputError", "Intervals", "Item", "Kind", "Layout", "Lesson",
    "Mitigation", "Model", "ModelInfo", "Objective", "Outcome", "Part", "Ranking", "Rate", "RecordsError", "Reply",
    "Request", "Result", "Scatter", "Score", "Section", "Status", "Training", "Trend", "Turn", "Unit", "Usage",
    "Verdict", "Wrapped", "analyze", "audit", "compare", "load", "read_answer", "with_units",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    parts = ("checks", "result", "evidence", "analysis")
    homes = ("core", *(f"evaluation.{part}" for part in parts), "experiments.asking", "api")
    for home in homes if name in __all__ else ():
        if found := getattr(importlib.import_module(f"evenhand.{home}"), name, None):
            return found
    raise AttributeError(f"module 'evenhand' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
