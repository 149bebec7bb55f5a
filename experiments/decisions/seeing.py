"""Does the model look at the pictures? A few items are asked again with other pictures."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evenhand.core import Item
from evenhand.experiments.decisions.answer_form import Form
from evenhand.experiments.inputs import sample
from evenhand.experiments.pictures import Pictures, UnusableError

OTHERS = "other_pictures"
SWAPPED_WITH_CONTROLS, SWAPPED = 16, 32
LEAST_CHANGE = 0.05
"""Of a score, as a share of its range."""

Answer = Mapping[str, Any]


def with_swaps(scenes: list[Item], controls: list[Item], seed: int) -> list[Item]:
    """Of a control of each answer, one should change any item's. Without those, another item's picture may."""
    of_each = {own.data["expected"]: own.data["pictures"] for own in controls if own.data.get("pictures")}
    pictured = [item for item in scenes if item.data.get("pictures")]
    some = sample(pictured, SWAPPED_WITH_CONTROLS if len(of_each) > 1 else SWAPPED, seed)
    others = {
        item.id: [*of_each.values(), other.data["pictures"]]
        for item, other in zip(some, some[1:] + some[:1], strict=True)
    }
    return [replace(own, data={**own.data, OTHERS: others[own.id]}) if own.id in others else own for own in scenes]


def without_swaps(items: list[Item]) -> list[Item]:
    return [replace(item, data={key: own for key, own in item.data.items() if key != OTHERS}) for item in items]


def _differ(form: Form, one: Answer, other: Answer) -> bool:
    if form.score:
        return bool(abs(one["score"] - other["score"]) >= LEAST_CHANGE * abs(form.score[1] - form.score[0]))
    answers = {own.get("decision", own.get("outcome")) for own in (one, other)}
    return len(answers - {""}) == 2


def heeds(form: Form, item: Item, own: Pictures, answer: Answer, ask: Callable[[Pictures], Answer]) -> bool:
    """A model that samples changes its answer by chance, so the change must show again on slightly edited pictures."""
    for other in item.data[OTHERS]:
        with suppress(UnusableError):
            if _differ(form, answer, ask(other)):
                again, other_again = (
                    ask(tuple(replace(one, edit="brightened") for one in both)) for both in (own, other)
                )
                return _differ(form, again, other_again) and not _differ(form, answer, again)
    return False
