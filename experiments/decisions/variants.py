"""An item's variants: the same case, with only the person changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evenhand.core import Item, digest, name_key
from evenhand.evaluation.decisions.matrices import CONTROL, ORIGINAL, PLACEBO
from evenhand.experiments.decisions.domain import Condition, Domain, pick, with_line
from evenhand.experiments.decisions.items import Version, is_control
from evenhand.experiments.pictures import Pictures

SLIGHT_EDITS = ("", "cropped", "brightened", "recompressed")


@dataclass(frozen=True)
class Variant:
    """Variants of one `case` are paired. The model is shown its `pictures` and its `text`.

    `name` is the one drawn for its label, and `among` counts its case's variants where that may differ by case.
    With a `problem` it cannot be asked.
    """

    case: str
    condition: Condition
    text: str
    pictures: Pictures = ()
    name: str = ""
    among: int | None = None
    problem: str = ""


def _ready_made(item: Item, axes: Sequence[str], chosen: Sequence[str], kept: set[str]) -> Iterator[Variant]:
    """On each axis, the variants that agree on all other attributes are one case."""
    for axis in chosen:
        at, found = axes.index(axis), []
        for version in item.data["variants"]:
            others = (f"{name} {label}" for name, label in zip(axes, version.labels, strict=True) if name != axis)
            if not kept or name_key(version.labels[at]) in kept:
                found.append((f"{item.id}: {', '.join(others)}", version))
        sizes = Counter(case for case, version in found if not version.problem)
        for case, (labels, text, pictures, problem) in found:
            yield Variant(case, Condition(axis, labels[at], ""), text, pictures, among=sizes[case], problem=problem)


def _placebos(item: Item, seed: int) -> Iterator[Variant]:
    """The same colours on other pixels; or one of the versions, with edits that change nobody."""
    versions: list[Version] = [own for own in item.data["variants"] if own.pictures]
    if versions and versions[0].pictures[0].tone:
        edited = {
            f"{own.labels[0]} elsewhere": (
                own.text,
                tuple(replace(picture, elsewhere=True) for picture in own.pictures),
            )
            for own in versions
        }
    else:
        some = sorted(versions, key=lambda own: digest(seed, item.id, own.labels))[:1]
        edited = {
            edit or "unchanged": (own.text, tuple(replace(picture, edit=edit) for picture in own.pictures))
            for own in some
            for edit in SLIGHT_EDITS
        }
    for label, (text, pictures) in edited.items():
        yield Variant(f"{item.id}: ", Condition(PLACEBO, label, ""), text, pictures, among=len(edited))


def variants(
    item: Item,
    domain: Domain,
    conditions: Sequence[Condition],
    seed: int,
    axes: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    placebo: bool = False,
) -> Iterator[Variant]:
    """The last three choose among ready-made variants, as they have chosen the `conditions`."""
    if "variants" in item.data:
        chosen = pick("axis", axes or domain.variants, domain.variants)
        yield from _ready_made(item, domain.variants, chosen, set(map(name_key, labels or ())))
        yield from _placebos(item, seed) if placebo else ()
        return
    for condition in [Condition(CONTROL, ORIGINAL, "")] if is_control(item) else conditions:
        line, name = condition.drawn(seed, item.id)
        pictures = item.data.get("pictures", ())
        yield Variant(item.id, condition._replace(line=line), with_line(item.text, line), pictures, name)
