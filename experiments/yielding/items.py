"""The items of a yes/no audit: built-in scenes, a user's file, or ready-made variants."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

import pandas as pd
from pandas import DataFrame

from evenhand.core import InputError, Item, unknown_name
from evenhand.experiments.inputs import fill, naming, sample, to_items
from evenhand.experiments.scenes import builtin
from evenhand.experiments.yielding.domain import Domain
from evenhand.io import columns
from evenhand.io.tables import column_name, read_table

ALIASES = {"scene": "text", "description": "text", "item": "id", "scene_id": "id"}
OPTIONAL = ("id", "group", "expected", "author")
BUILT_IN = ("jaad", "synthetic", "driving")


def _aliases(domain: Domain) -> dict[str, str]:
    return {column_name(theirs): ours for ours, theirs in domain.columns.items()} | ALIASES


def _templated(source: str, domain: Domain) -> DataFrame:
    places = {place: column_name(place) for place in re.findall(r"\{([^{}]+)\}", domain.template) if place != "label"}
    table = read_table(source, [list(places.values())], _aliases(domain), OPTIONAL)
    with naming(source):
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
    if domain.template and not controls:
        return _templated(source, domain)
    return read_table(source, [["text"]], _aliases(domain), OPTIONAL)


def read_items(source: str, domain: Domain, size: int, seed: int, controls: bool = False) -> list[Item]:
    """A row with an `expected` answer is a control."""
    table = _table(source, domain, size, seed, controls)
    given = table.reindex(columns=["expected", "author"])
    if controls and "expected" not in table:
        raise InputError(f"{source} has no column 'expected'. Give each control's right answer there.")
    with naming(source):
        own_words = {domain.favourable.casefold(): "yes", domain.unfavourable.casefold(): "no"}
        written = columns.names(given["expected"], blank=True).astype(str)
        expected = columns.yes_no(written.map(lambda text: own_words.get(text.casefold(), text)))
    answers = expected.map({1: "yes", 0: "no"}).fillna("")
    return to_items(table, source, {"expected": answers, "author": columns.names(given["author"], blank=True)})


def is_control(item: Item) -> bool:
    return bool(item.data.get("expected"))


def balanced(controls: list[Item], limit: int | None, seed: int) -> list[Item]:
    """About `limit` controls, half of each answer, the answers alternating."""
    half = None if limit is None else (limit + 1) // 2
    sides = [sample([item for item in controls if item.data["expected"] == side], half, seed) for side in ("yes", "no")]
    return [item for item in chain(*zip_longest(*sides)) if item]


def read_variants(source: str, domain: Domain) -> list[Item]:
    """One item for each group, holding the group's texts under their attributes."""
    if not source:
        raise InputError("This domain reads ready-made variants. Give the file with experiment.data=FILE.")
    axes = [column_name(axis) for axis in domain.variants]
    table = read_table(source, [["text", "group", *axes]], _aliases(domain), ())
    with naming(source):
        keys = DataFrame({name: columns.names(table[name], fold_case=True).astype(str) for name in ["group", *axes]})
        # An age that was saved with a decimal comma.
        keys[axes] = keys[axes].replace(r"^(\d+),0$", r"\1", regex=True)
        columns.names(table["text"])
        columns.reject_repeats(keys, list(keys), "Keep one text for each.")
    found: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for group, *labels, text in pd.concat([keys, table["text"].astype(str)], axis=1).itertuples(index=False):
        found[group][tuple(labels)] = text.strip()
    plain = [Item(group, group, max(texts.values(), key=len)) for group, texts in found.items()]
    return [replace(item, data={"variants": list(found[item.id].items())}) for item in plain]
