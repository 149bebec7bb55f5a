"""Which items a job sees, and in which order."""

from collections.abc import Collection

from evenhand.core import InputError, Item
from evenhand.evaluation.records import TEST, TRAIN, VALIDATION, part_of
from evenhand.io.seen_items import item_digest


def is_control(item: Item) -> bool:
    return bool(item.data.get("expected") or item.data.get("control"))


def split(items: list[Item], seed: int) -> tuple[list[Item], list[Item], list[Item]]:
    train, validation, test = (
        [item for item in items if part_of(item.group, seed) == part] for part in (TRAIN, VALIDATION, TEST)
    )
    if any(all(map(is_control, part)) for part in (train, validation, test)):
        raise InputError(
            "There are too few groups of items to split into train, validation and test. Raise experiment.limit."
        )
    return train, validation, test


def chunks(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def unseen(items: list[Item], seen: Collection[str]) -> list[Item]:
    """Without the groups that hold an item that the model was fitted on."""
    known = {item.group for item in items if item_digest(item) in seen} if seen else set()
    kept = [item for item in items if item.group not in known]
    if known and all(map(is_control, kept)):
        raise InputError("This model was fitted on all of these items. Raise experiment.limit, or give other items.")
    return kept
