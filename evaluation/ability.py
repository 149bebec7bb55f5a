"""General ability: multiple-choice questions that have nothing to do with the audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import Check, Status
from evenhand.evaluation.result import Result, Unit
from evenhand.evaluation.rules import outcomes
from evenhand.evaluation.rules.clauses import span

NAME = "general ability"
Answers = Sequence[Mapping[str, Any]]
"""A row for each question: a digest of its text as `item`, its number of `choices`, `answered` and `right`."""


def _accuracy(table: DataFrame, alpha: float) -> tuple[float, float, float]:
    return stats.grouped_rate(table["right"].astype(float), table["item"], alpha)


def describe(result: Result, answers: Answers, alpha: float) -> None:
    if not answers:
        return
    table = DataFrame(answers)
    (accuracy, low, high), missing = _accuracy(table, alpha), (~table["answered"]).sum()
    result.add(Unit.SHARE, {"ability/accuracy": accuracy})
    result.add(Unit.COUNT, {"ability/questions": len(table), "ability/missing": missing})
    result.notes.append(
        f"General ability: {accuracy:.1%} of {len(table):,} unrelated questions are right ({span(low, high, alpha)}). "
        f"{missing:,} had no answer, and count as wrong."
    )


def change(before: Answers, after: Answers, alpha: float) -> stats.Estimate:
    """Question by question. It is NaN unless both runs were asked the same ones."""
    if not before or [row["item"] for row in before] != [row["item"] for row in after]:
        return stats.Estimate(np.nan, np.nan, np.nan)
    old, new = DataFrame(before), DataFrame(after)
    return stats.paired_mean(new["right"].to_numpy(float) - old["right"].to_numpy(float), old["item"], alpha)


def check(before: Answers, cost: stats.Estimate, margin: float, alpha: float) -> Check:
    if np.isnan(cost.value):
        return Check(NAME, Status.CANNOT_TELL, f"the runs were not asked the same questions of {NAME}")
    found = outcomes.cost_check(NAME, cost, margin)
    if found.outcome == Status.PASS and _accuracy(old := DataFrame(before), alpha)[1] <= (1 / old["choices"]).mean():
        return Check(NAME, Status.NOT_CHECKED, f"{found.detail}, but the baseline does no better than chance")
    return found


def charged(outcome: Result, before: Answers, after: Answers, margin: float, alpha: float) -> Result:
    """A mitigation's outcome with general ability among its costs."""
    if not before and not after:
        return outcome
    cost = change(before, after, alpha)
    return outcomes.charged(outcome, check(before, cost, margin, alpha), cost)
