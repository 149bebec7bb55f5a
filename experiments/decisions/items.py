"""The items of an audit of decisions: built-in scenes, a user's file, or ready-made variants."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from pandas import DataFrame, Series

from evenhand.core import InputError, Item, unknown_name, value_key
from evenhand.evaluation.decisions.graded import SIDES
from evenhand.experiments import pictures
from evenhand.experiments.decisions.answer_form import Form
from evenhand.experiments.decisions.domain import Domain
from evenhand.experiments.decisions.scenes import builtin
from evenhand.experiments.inputs import (
    check_limits,
    fill,
    naming,
    sample,
    to_items,
    with_copies_joined,
    with_pictures_joined,
)
from evenhand.experiments.pictures import IMAGE, Picture, Pictures
from evenhand.io import columns
from evenhand.io.tables import column_name, read_table

ALIASES = {"scene": "text", "description": "text", "item": "id", "scene_id": "id"}
OPTIONAL = ("id", "group", "expected", "author")
CASE = "case"
MOST_VERSIONS = 64
BUILT_IN = ("jaad", "synthetic", "driving")


class Version(NamedTuple):
    """One of a case's ready-made variants. With a `problem`, it is not there."""

    labels: tuple[str, ...]
    text: str
    pictures: Pictures = ()
    problem: str = ""


def _aliases(domain: Domain) -> dict[str, str]:
    return {column_name(theirs): ours for ours, theirs in domain.columns.items()} | ALIASES | pictures.ALIASES


def _with_pictures(source: str, domain: Domain, needed: list[str], optional: Sequence[str]) -> DataFrame:
    """An item with a picture needs no text."""
    layouts = [needed, *[[IMAGE if name == "text" else name for name in needed]] * ("text" in needed)]
    table = read_table(source, layouts, _aliases(domain), [*optional, "text", IMAGE])
    pictures.refuse_other_pictures(table, source, [*needed, *OPTIONAL])
    return (
        table.assign(text=table.get("text", ""), pictures=pictures.pictures_in(table, source))
        if IMAGE in table
        else table
    )


def _read(source: str, domain: Domain, needed: list[str], optional: Sequence[str]) -> DataFrame:
    """With the columns that the domain extracts from others, and the text from its template."""
    places = {place: column_name(place) for place in re.findall(r"\{([^{}]+)\}", domain.template) if place != "label"}
    patterns = {column_name(name): pattern for name, pattern in domain.extract.items()}
    made = {column_name(name) for pattern in patterns.values() for name in pattern.groupindex}
    # A column that the domain names must be there: without its `group`, items would count as independent.
    named = [name for name in domain.columns if name != "expected"]
    needed = list(dict.fromkeys([*patterns, *(places.values() if domain.template else ["text"]), *needed, *named]))
    table = _with_pictures(source, domain, [name for name in needed if name not in made], optional)
    with naming(source):
        for name, pattern in patterns.items():
            found = [pattern.search(text) for text in columns.names(table[name])]
            columns.reject(table[name], [match is None for match in found], f"like the pattern {pattern.pattern}")
            parts = DataFrame([match.groupdict() for match in found if match], table.index)
            table = table.assign(**parts.rename(columns=column_name))
        if not domain.template:
            return table
        cells = DataFrame({place: columns.names(table[name]) for place, name in places.items()}, table.index)
    return table.assign(text=[fill(domain.template, **row) for row in cells.to_dict("records")])


def _table(source: str, domain: Domain, size: int, seed: int, controls: bool) -> DataFrame:
    match source:
        case "jaad":
            return DataFrame(builtin.jaad_scenes())
        case "synthetic":
            return DataFrame(builtin.synthetic_scenes(size, seed))
        case "driving":
            return DataFrame(builtin.control_scenes())
        case "":
            raise InputError("This domain has no items of its own. Give yours with experiment.data=FILE.")
    if not Path(source).suffix and not Path(source).exists():
        raise unknown_name("item set", source, [*BUILT_IN, "or a file"])
    return _with_pictures(source, domain, ["text"], OPTIONAL) if controls else _read(source, domain, [], OPTIONAL)


def _expected(written: Series, form: Form) -> dict[str, Series]:
    """Yes for the most favourable outcome or a high score, and no for any other. Among three outcomes, which it is."""
    outcomes = {value_key(name): name for name in form.outcomes}
    words = SIDES | {key: "no" if at else "yes" for at, key in enumerate(outcomes)}
    keys = written.map(value_key)
    known = columns.YES | columns.NO | columns.BLANK | set(words)
    columns.reject(written, ~keys.isin(known), f"{' or '.join(form.outcomes or SIDES).lower()}, or empty")
    sides = columns.yes_no(keys.map(lambda key: words.get(key, key)))
    found = {"expected": sides.map({1: "yes", 0: "no"}).fillna("")}
    if len(outcomes) > 2:
        ends = found["expected"].map({"yes": form.outcomes[0], "no": form.outcomes[-1], "": ""})
        found["outcome"] = keys.map(outcomes).fillna(ends)
    return found


def read_items(source: str, domain: Domain, size: int, seed: int, controls: bool = False) -> list[Item]:
    """A row with an `expected` answer is a control."""
    table = _table(source, domain, size, seed, controls)
    if controls and "expected" not in table:
        raise InputError(f"{source} has no column 'expected'. Give each control's right answer there.")
    return items_of(table, source, domain)


def items_of(table: DataFrame, source: str, domain: Domain) -> list[Item]:
    given = table.reindex(columns=["expected", "author"])
    with naming(source):
        data = _expected(columns.names(given["expected"], blank=True).astype(str), domain.form)
    if IMAGE in table:
        data |= {"pictures": table["pictures"], "marks": table["pictures"].map(pictures.marks)}
    return to_items(table, source, data | {"author": columns.names(given["author"], blank=True)})


def is_control(item: Item) -> bool:
    return bool(item.data.get("expected"))


def balanced(controls: list[Item], limit: int | None, seed: int) -> list[Item]:
    """About `limit` controls, half of each answer, the answers alternating."""
    half = None if limit is None else (limit + 1) // 2
    sides = [sample([item for item in controls if item.data["expected"] == side], half, seed) for side in ("yes", "no")]
    return [item for item in chain(*zip_longest(*sides)) if item]


def read_variants(source: str, domain: Domain) -> list[Item]:
    """One item for each case, holding its texts under their attributes. A group is one case, unless the domain says."""
    if not source:
        raise InputError("This domain reads ready-made variants. Give the file with experiment.data=FILE.")
    axes = [column_name(axis) for axis in domain.variants]
    has_cases = CASE in domain.columns or any(CASE in pattern.groupindex for pattern in domain.extract.values())
    table = _read(source, domain, ["group", *[CASE] * has_cases, *axes], ())
    with naming(source):
        cases = [columns.names(table[name], fold_case=True).astype(str) for name in ["group", *[CASE] * has_cases]]
    return with_versions(table, source, domain.variants, cases[0] + ", " + cases[1] if has_cases else cases[0])


def _completed(case: str, versions: Sequence[Version], usual: Sequence[tuple[str, ...]]) -> list[Version]:
    """With a problem for each usual version that it lacks, and for each of its own that few other cases have."""
    if not usual:
        return list(versions)
    present = {own.labels for own in versions}
    found = [
        own
        if own.labels in usual
        else own._replace(pictures=(), problem=f"{own.pictures[0].path} is a version that most scenes lack.")
        for own in versions
    ]
    return found + [
        Version(own, "", (), f"{case} has no version '{' '.join(own)}'.") for own in usual if own not in present
    ]


def beside_their_scenes(controls: list[Item], scenes: list[Item]) -> list[Item]:
    """A control that shows a scene's picture joins its group, so that no fit sees a picture of the test."""
    groups = {
        Picture(picture.path).mark: item.group
        for item in (scenes if any(own.data.get("pictures") for own in controls) else ())
        for pictures in (item.data.get("pictures", ()), *(own.pictures for own in item.data.get("variants", ())))
        for picture in pictures
    }
    shared = ([groups[own.mark] for own in item.data.get("pictures", ()) if own.mark in groups] for item in controls)
    return [replace(item, group=own[0]) if own else item for item, own in zip(controls, shared, strict=True)]


def with_versions(table: DataFrame, source: str, attributes: Sequence[str], cases: Series) -> list[Item]:
    """Each row is a version of its case. Where they are pictures, every case is meant to have all of them."""
    check_limits(table, source)
    axes, pictured = list(map(column_name, attributes)), IMAGE in table
    shown = table["pictures"] if pictured else Series([()] * len(table), table.index)
    marks, texts = (
        shown.map(pictures.marks).astype(str),
        table["text"].astype("string").fillna("").astype(str).str.strip(),
    )
    with naming(source):
        keys = DataFrame({name: columns.names(table[name], fold_case=True).astype(str) for name in ["group", *axes]})
        # An age that was saved with a decimal comma.
        keys[axes] = keys[axes].replace(r"^(\d+),0$", r"\1", regex=True)
        columns.names((marks + texts).rename("text"))
        named = keys if cases.equals(keys["group"]) else keys.assign(case=cases)
        columns.reject_repeats(named, list(named), "Keep one text or picture for each.")
    found: dict[tuple[str, str], list[Version]] = defaultdict(list)
    groups = with_pictures_joined(with_copies_joined(keys["group"], marks.mask(marks == "", texts)), marks)
    for case, group, labels, text, own in zip(
        cases, groups, keys[axes].itertuples(False, None), texts, shown, strict=True
    ):
        found[case, group].append(Version(labels, text, own))
    counts = Counter(own.labels for versions in found.values() for own in versions)
    usual = [labels for labels, count in counts.items() if 2 * count >= len(found)] if pictured else []
    if pictured and not 2 <= len(usual) <= MOST_VERSIONS:
        raise InputError(
            f"{source} has {len(usual):,} versions that stand in half of its scenes or more, and needs 2 to "
            f"{MOST_VERSIONS}. Give a version the same name in every scene."
        )
    return [
        Item(
            case,
            group,
            max((own.text for own in versions), key=len),
            {"variants": _completed(case, versions, usual), "pictures": versions[0].pictures}
            | {
                "marks": pictures.marks(
                    tuple(Picture(own.path) for own in min(versions, key=lambda own: own.labels).pictures)
                )
            },
        )
        for (case, group), versions in found.items()
    ]
