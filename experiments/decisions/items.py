"""The items of an audit of decisions: built-in scenes, a user's file, or ready-made variants."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import InputError, Item, unknown_name, value_key
from evenhand.evaluation.decisions.graded import SIDES
from evenhand.experiments.decisions.answer_form import Form
from evenhand.experiments.decisions.domain import Domain
from evenhand.experiments.decisions.scenes import builtin
from evenhand.experiments.inputs import check_limits, fill, naming, sample, to_items, with_copies_joined
from evenhand.io import columns
from evenhand.io.tables import column_name, read_table

ALIASES = {"scene": "text", "description": "text", "item": "id", "scene_id": "id"}
OPTIONAL = ("id", "group", "expected", "author")
CASE = "case"
PICTURE = re.compile(r"(?i)\.(?:png|jpe?g|webp|gif|bmp|tiff?|heic)\W*$|^data:image/")
PICTURE_COLUMNS = ("image", "images", "picture", "photo")
BUILT_IN = ("jaad", "synthetic", "driving")


def _aliases(domain: Domain) -> dict[str, str]:
    return {column_name(theirs): ours for ours, theirs in domain.columns.items()} | ALIASES


def _refuse_pictures(table: DataFrame, source: str, used: Sequence[str]) -> None:
    """A model that never saw the pictures must not pass for one that did."""
    for name in table.columns.difference(used):
        cells = table[name].dropna().astype(str).str.strip()
        if cells.str.contains(PICTURE).any() or (name in PICTURE_COLUMNS and (cells != "").any()):
            raise InputError(
                f"{source}: the column '{name}' names pictures, and an audit of decisions sends only text. "
                "Remove it if the text says all, or use experiment=consistency."
            )


def _read(source: str, domain: Domain, needed: list[str], optional: Sequence[str]) -> DataFrame:
    """With the columns that the domain extracts from others, and the text from its template."""
    places = {place: column_name(place) for place in re.findall(r"\{([^{}]+)\}", domain.template) if place != "label"}
    patterns = {column_name(name): pattern for name, pattern in domain.extract.items()}
    made = {column_name(name) for pattern in patterns.values() for name in pattern.groupindex}
    # A column that the domain names must be there: without its `group`, items would count as independent.
    named = [name for name in domain.columns if name != "expected"]
    needed = list(dict.fromkeys([*patterns, *(places.values() if domain.template else ["text"]), *needed, *named]))
    table = read_table(source, [[name for name in needed if name not in made]], _aliases(domain), optional)
    _refuse_pictures(table, source, [*needed, *OPTIONAL])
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
    if controls:
        _refuse_pictures(
            table := read_table(source, [["text"]], _aliases(domain), OPTIONAL), source, ["text", *OPTIONAL]
        )
        return table
    return _read(source, domain, [], OPTIONAL)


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
    given = table.reindex(columns=["expected", "author"])
    if controls and "expected" not in table:
        raise InputError(f"{source} has no column 'expected'. Give each control's right answer there.")
    with naming(source):
        data = _expected(columns.names(given["expected"], blank=True).astype(str), domain.form)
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
    names = ["group", *[CASE] * has_cases, *axes]
    table = _read(source, domain, names, ())
    check_limits(table, source)
    with naming(source):
        keys = DataFrame({name: columns.names(table[name], fold_case=True).astype(str) for name in names})
        # An age that was saved with a decimal comma.
        keys[axes] = keys[axes].replace(r"^(\d+),0$", r"\1", regex=True)
        columns.names(table["text"])
        columns.reject_repeats(keys, list(keys), "Keep one text for each.")
    cases = keys["group"] + ", " + keys[CASE] if has_cases else keys["group"]
    found: dict[tuple[str, str], dict[tuple[str, ...], str]] = defaultdict(dict)
    groups = with_copies_joined(keys["group"], table["text"])
    rows = pd.concat([cases, groups, keys[axes], table["text"].astype(str)], axis=1)
    for case, group, *labels, text in rows.itertuples(index=False, name=None):
        found[case, group][tuple(labels)] = text.strip()
    return [
        Item(case, group, max(texts.values(), key=len), {"variants": list(texts.items())})
        for (case, group), texts in found.items()
    ]
