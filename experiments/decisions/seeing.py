"""Does the model look at the pictures? A few items are asked again, each with another item's picture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evenhand.core import Item
from evenhand.experiments.decisions.answer_form import Form
from evenhand.experiments.decisions.items import is_control
from evenhand.experiments.inputs import sample

OTHER = "other_pictures"
MOST_SWAPPED = 24
LEAST_CHANGE = 0.05
"""Of a score, as a share of its range."""


def with_swaps(items: list[Item], seed: int) -> list[Item]:
    """Controls alternate in their answers, so each gets a picture that should change its answer."""
    others = {}
    for controls in (True, False):
        pictured = [item for item in items if item.data.get("pictures") and is_control(item) == controls]
        some = pictured[:MOST_SWAPPED] if controls else sample(pictured, MOST_SWAPPED, seed)
        others |= {
            (controls, item.id): other.data["pictures"] for item, other in zip(some, some[1:] + some[:1], strict=True)
        }
    return [
        replace(item, data={**item.data, OTHER: other}) if (other := others.get((is_control(item), item.id))) else item
        for item in items
    ]


def changed(form: Form, one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    if form.score:
        return bool(abs(one["score"] - other["score"]) >= LEAST_CHANGE * abs(form.score[1] - form.score[0]))
    answers = {own.get("decision", own.get("outcome")) for own in (one, other)}
    return len(answers - {""}) == 2


def without_swaps(items: list[Item]) -> list[Item]:
    return [replace(item, data={key: own for key, own in item.data.items() if key != OTHER}) for item in items]
