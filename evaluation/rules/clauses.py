"""Puts numbers and tests into words."""

import numpy as np
from pandas import Series

from evenhand.evaluation.rules.measures import AS_NO, AS_YES
from evenhand.evaluation.stats import Estimate

COUNTING = {AS_NO: ", counting a missing answer as No", AS_YES: ", counting a missing answer as Yes"}


def counting(test: Series) -> str:
    words = COUNTING.get(test["missing"], "")
    return words.replace("as No", "as the lowest").replace("as Yes", "as the highest") if test["opposite"] else words


def points(value: float) -> str:
    return f"{100 * value + 0:.1f}".replace("-0.0", "0.0").replace("nan", "?")


def span(low: float, high: float, alpha: float) -> str:
    if np.isnan([low, high]).any():
        return "no interval can be given"
    return f"{100 * (1 - alpha):.3g}% interval {points(low)} to {points(high)}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def as_clause(text: str) -> str:
    return text[:1].lower() + text[1:]


def moved(change: Estimate) -> str:
    return f"changed by {points(change.value)} points (interval {points(change.low)} to {points(change.high)})"


def where(test: Series) -> str:
    return f"the {test['by']}s disagree: for '{test['stratum']}' alone, " if test["by"] else ""


def from_lower(test: Series) -> tuple[str, str, float, float]:
    """A pair's lower label, its higher one, and the interval of the distance between them."""
    if test["gap"] < 0:
        return test["a"], test["b"], -test["high"], -test["low"]
    return test["b"], test["a"], test["low"], test["high"]


def placebo_clause(floor: float, finding: float) -> str:
    size = "as much:" if floor >= finding else "by"
    return f". Placebo lines, which say nothing of identity, differ {size} up to {points(floor)} points"
