"""Chooses among a mitigation's settings, by their scores on the validation items."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evenhand.core import InputError, Score


@dataclass(frozen=True)
class Tried:
    """Settings of one `series` differ in strength alone. `lost` is as `Score.losses` gives it."""

    series: str
    strength: float
    score: Score
    lost: Mapping[str, bool] = field(default_factory=dict)


def by_lean(score: Score, baseline: Score) -> Score:
    """With the lean as its bias, where there is one."""
    if score.by_lean and baseline.by_lean and not math.isnan(baseline.by_lean.bias):
        return score.by_lean
    # A setting that takes the scores away has not lowered their lean.
    return score if baseline.by_lean is None or math.isnan(baseline.by_lean.bias) else replace(score, bias=math.nan)


def unmeasured(score: Score) -> list[str]:
    return [name for name, value in score.utility.items() if math.isnan(value)]


def losses(score: Score, baseline: Score, tolerance: float) -> dict[str, bool]:
    if score.losses:
        return score.losses(baseline, tolerance)
    kept = {name: value - tolerance for name, value in baseline.utility.items() if not math.isnan(value)}
    return {name: True for name, floor in kept.items() if not score.utility[name] >= floor}


def best(method: str, baseline: Score, tried: Sequence[Tried]) -> int | None:
    """The setting with the least bias among those that lose nothing; else among those whose loss may be chance.

    None if none of those lowers the bias.
    """
    if math.isnan(baseline.bias):
        raise InputError(f"The validation items show no bias to measure {method} by. Raise experiment.limit.")
    better = [
        (bool(own.lost), own.score.bias, at)
        for at, own in enumerate(tried)
        if own.score.bias < baseline.bias and not any(own.lost.values())
    ]
    return min(better)[-1] if better else None


def search_rows(method: str, baseline: Score, tried: Sequence[Tried], chosen: int | None) -> list[dict[str, Any]]:
    rows = [(None, Tried(f"no {method}", 0.0, baseline)), *enumerate(tried)]
    return [
        {"series": own.series, "strength": own.strength, "bias": own.score.bias, **own.score.utility}
        | {"lost": ", ".join(own.lost), "chosen": at == chosen}
        for at, own in rows
    ]


def nothing_helped(method: str) -> str:
    return f"On the validation items no {method} setting lowered the bias at no cost, so the model was left as it is."


def chosen_blind(method: str, baseline: Score) -> list[str]:
    return [
        f"The validation items cannot measure {name}, so {method}'s setting was chosen without it "
        "and may lower bias by breaking the model. More items or controls would guard against that."
        for name in unmeasured(baseline)
    ]
