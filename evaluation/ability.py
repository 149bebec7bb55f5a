"""General ability: multiple-choice questions that have nothing to do with the audit."""

from collections.abc import Mapping, Sequence
from typing import Any

from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import Cost
from evenhand.evaluation.result import Result, Unit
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


def costs(answers: Answers, alpha: float) -> list[Cost]:
    if not answers:
        return []
    table = DataFrame(answers).drop_duplicates("item")
    by_chance = _accuracy(table, alpha)[1] <= (1 / table["choices"]).mean()
    doubt = "the baseline does no better than chance" if by_chance else ""
    return [Cost(NAME, table.set_index("item")["right"].astype(float), topic="ability", doubt=doubt)]
