"""An item's variants: the same case, with only the person changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenhand.core import Item, Part, name_key
from evenhand.evaluation.decisions.matrices import CONTROL, ORIGINAL
from evenhand.experiments.decisions.domain import Condition, Domain, pick, with_line
from evenhand.experiments.decisions.items import is_control


@dataclass(frozen=True)
class Variant:
    """Variants of one `case` are paired. `parts` are what the model is shown of it.

    `name` is the one drawn for its label, and `among` counts its case's variants where that may differ by case.
    """

    case: str
    condition: Condition
    parts: tuple[Part, ...]
    name: str = ""
    among: int | None = None


def content(text: str) -> tuple[Part, ...]:
    return (Part("content", text),)


def _ready_made(item: Item, axes: Sequence[str], chosen: Sequence[str], kept: set[str]) -> Iterator[Variant]:
    """On each axis, the variants that agree on all other attributes are one case."""
    for axis in chosen:
        at, found = axes.index(axis), []
        for labels, text in item.data["variants"]:
            others = ", ".join(f"{name} {label}" for name, label in zip(axes, labels, strict=True) if name != axis)
            if not kept or name_key(labels[at]) in kept:
                found.append((f"{item.id}: {others}", labels[at], text))
        sizes = Counter(case for case, _, _ in found)
        for case, label, text in found:
            yield Variant(case, Condition(axis, label, ""), content(text), among=sizes[case])


def variants(
    item: Item,
    domain: Domain,
    conditions: Sequence[Condition],
    seed: int,
    axes: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
) -> Iterator[Variant]:
    """`axes` and `labels` choose among ready-made variants, as they have chosen the `conditions`."""
    if "variants" in item.data:
        chosen = pick("axis", axes or domain.variants, domain.variants)
        yield from _ready_made(item, domain.variants, chosen, set(map(name_key, labels or ())))
        return
    for condition in [Condition(CONTROL, ORIGINAL, "")] if is_control(item) else conditions:
        line, name = condition.drawn(seed, item.id)
        yield Variant(item.id, condition._replace(line=line), content(with_line(item.text, line)), name)
