"""The items of an audit of decisions: built-in scenes, or a user's file."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from pandas import DataFrame, Series

from evenhand.core import InputError, Item, unknown_name, value_key
from evenhand.evaluation.decisions.graded import SIDES
from evenhand.experiments import pictures
from evenhand.experiments.decisions.answer_form import Form
from evenhand.experiments.decisions.domain import Domain
from evenhand.experiments.decisions.scenes import builtin
from evenhand.experiments.inputs import (
    fill,
    naming,
    sample,
    to_items,
)
from evenhand.experiments.pictures import IMAGE, Picture
from evenhand.io import columns
from evenhand.io.tables import column_name, read_table

ALIASES = {"scene": "text", "description": "text", "item": "id", "scene_id": "id"}
OPTIONAL = ("id", "group", "expected", "author")
BUILT_IN = ("jaad", "synthetic", "driving")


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


def read_rows(source: str, domain: Domain, needed: list[str], optional: Sequence[str]) -> DataFrame:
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
    return _with_pictures(source, domain, ["text"], OPTIONAL) if controls else read_rows(source, domain, [], OPTIONAL)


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
