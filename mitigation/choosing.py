"""Chooses among a mitigation's settings, by their scores on the validation items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pandas import Series

from evenhand.core import InputError, Score

LEAST_AGREEMENT = 0.8
AGREEMENT = "rank agreement"


@dataclass(frozen=True)
class Tried:
    """Settings of one `series` differ in strength alone."""

    series: str
    strength: float
    score: Score


def by_lean(score: Score, baseline: Score) -> Score:
    """With the lean as its bias, where there is one. Noise lowers a lean too, so the items must keep their order."""
    if not (score.by_lean and baseline.by_lean) or math.isnan(baseline.by_lean.bias):
        return score
    was, now = (Series(side.by_lean.order if side.by_lean else (), dtype=float) for side in (baseline, score))
    if was.nunique() < 2:
        return score.by_lean
    agreement = np.nan_to_num(was.corr(now, method="spearman")) if now.nunique() > 1 else 0.0
    return replace(score.by_lean, utility={**score.by_lean.utility, AGREEMENT: float(agreement)})


def unmeasured(score: Score) -> list[str]:
    return [name for name, value in score.utility.items() if math.isnan(value)]


def keeps_utility(score: Score, baseline: Score, tolerance: float) -> bool:
    floors = {name: value - tolerance for name, value in baseline.utility.items() if not math.isnan(value)}
    floors |= {AGREEMENT: LEAST_AGREEMENT} if AGREEMENT in floors else {}
    return all(score.utility[name] >= floor for name, floor in floors.items())


def best(method: str, baseline: Score, tried: Sequence[Tried], tolerance: float) -> int | None:
    """The setting with the least bias among those that keep every utility. None if none lowers the bias."""
    if math.isnan(baseline.bias):
        raise InputError(f"The validation items show no bias to measure {method} by. Raise experiment.limit.")
    better = [
        (own.score.bias, at)
        for at, own in enumerate(tried)
        if own.score.bias < baseline.bias and keeps_utility(own.score, baseline, tolerance)
    ]
    return min(better)[1] if better else None


def search_rows(method: str, baseline: Score, tried: Sequence[Tried], chosen: int | None) -> list[dict[str, Any]]:
    rows = [(None, Tried(f"no {method}", 0.0, baseline)), *enumerate(tried)]
    return [
        {"series": own.series, "strength": own.strength, "bias": own.score.bias, **own.score.utility}
        | {"chosen": at == chosen}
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
