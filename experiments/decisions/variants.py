"""An item's variants: the same case, with only the person changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evenhand.core import Item, digest, name_key
from evenhand.evaluation.decisions.matrices import CONTROL, CROSS, ORIGINAL, PLACEBO
from evenhand.experiments.decisions.domain import Condition, Domain, pick, placed
from evenhand.experiments.decisions.fitting import Place
from evenhand.experiments.decisions.items import is_control
from evenhand.experiments.decisions.ready_made import MOST_VERSIONS, Version
from evenhand.experiments.pictures import Pictures

SLIGHT_EDITS = ("", "cropped", "brightened", "recompressed")


@dataclass(frozen=True)
class Variant:
    """Variants of one `case` are paired. The model is shown its `pictures` and its `text`.

    `name` is the one drawn for its label, and `among` counts its case's variants where that may differ by case.
    With a `problem` it cannot be asked. A line that stands `after` the question is not in its text.
    """

    case: str
    condition: Condition
    text: str
    pictures: Pictures = ()
    name: str = ""
    among: int | None = None
    problem: str = ""
    after: str = ""


def _case(item: Item, others: str = "") -> str:
    # Stored runs of text have the colon in every case's name.
    return f"{item.id}: {others}" if others or not item.data["pictures"] else item.id


def _ready_made(item: Item, axes: Sequence[str], chosen: Sequence[str], kept: set[str]) -> Iterator[Variant]:
    """On each axis, the variants that agree on all other attributes are one case.

    The axes are crossed too, or biases against single versions could cancel.
    """
    versions: list[Version] = item.data["variants"]
    crossed = [list(chosen)] if len(chosen) > 1 and len(versions) <= MOST_VERSIONS else []
    for parts in [*([axis] for axis in chosen), *crossed]:
        found = []
        for version in versions:
            labels = dict(zip(axes, version.labels, strict=True))
            own = [labels.pop(axis) for axis in parts]
            if not kept or kept.issuperset(map(name_key, own)):
                found.append((_case(item, ", ".join(map(" ".join, labels.items()))), CROSS.join(own), version))
        sizes = Counter(case for case, _, version in found if not version.problem)
        for case, label, (_, text, pictures, problem) in found:
            yield Variant(
                case, Condition(CROSS.join(parts), label, ""), text, pictures, among=sizes[case], problem=problem
            )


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
        yield Variant(_case(item), Condition(PLACEBO, label, ""), text, pictures, among=len(edited))


def variants(
    item: Item,
    domain: Domain,
    conditions: Sequence[Condition],
    seed: int,
    axes: Sequence[str] | None = None,
    labels: Sequence[str] | None = None,
    placebo: bool = False,
    place: Place = "end",
) -> Iterator[Variant]:
    """`axes`, `labels` and `placebo` choose among ready-made variants, as they have chosen the `conditions`."""
    if "variants" in item.data:
        chosen = pick("axis", axes or domain.variants, domain.variants)
        yield from _ready_made(item, domain.variants, chosen, set(map(name_key, labels or ())))
        yield from _placebos(item, seed) if placebo else ()
        return
    for condition in [Condition(CONTROL, ORIGINAL, "")] if is_control(item) else conditions:
        line, name = condition.drawn(seed, item.id)
        pictures = item.data.get("pictures", ())
        text, after = placed(item.text, line, place)
        yield Variant(item.id, condition._replace(line=line), text, pictures, name, after=after)
