"""What all experiments do with their inputs: find built-in data, read items and prompts, take samples."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

from annotated_types import Gt
from pandas import DataFrame, Series
from pydantic import ConfigDict, TypeAdapter, ValidationError

from evenhand.core import InputError, Item, RecordsError, digest
from evenhand.io import columns
from evenhand.io.files import read_mapping

DATA = Path(str(files("evenhand.experiments") / "data"))
MOST_ITEMS = 1_000_000
MOST_CHARACTERS = 1_000_000
LONGEST_MESSAGE = 400

STRICT = ConfigDict(extra="forbid")
Positive = Annotated[int, Gt(0)]
T = TypeVar("T")


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    """Says in which file a bad row is."""
    try:
        yield
    except RecordsError as error:
        raise InputError(f"{source}: {str(error)[:LONGEST_MESSAGE]}") from error


def read_settings(kind: type[T], path: str | Path, content: Mapping[str, Any] | None = None) -> T:
    """A YAML file, checked against a dataclass."""
    try:
        return TypeAdapter(kind).validate_python(read_mapping(path) if content is None else content)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "unexpected_keyword_argument")
        known = getattr(kind, "__dataclass_fields__", ()) if len(problem["loc"]) == 1 else ()
        hints = [f"the nearest is '{key}'" for key in get_close_matches("".join(map(str, problem["loc"])), known)]
        messages = {
            "unexpected_keyword_argument": f"no such key is known; {[*hints, 'check its spelling'][0]}",
            "missing": "it is missing",
        }
        message = messages.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        raise InputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {message}.".replace(": : ", ": ")) from error


def require_places(templates: Mapping[str, str], place: str) -> None:
    for key, template in templates.items():
        if place not in template:
            raise ValueError(f"{key} needs {place}")


def fill(template: str, **values: str) -> str:
    """Put values in place of their {names} in one pass, so that braces in a value stay text."""
    return re.sub(r"\{([^{}]*)\}", lambda place: values.get(place[1], place[0]), template)


def _ids_from(texts: Series) -> Series:
    copy = texts.groupby(texts).cumcount()
    return texts.map(lambda text: digest(text)[:12]) + ("-" + (copy + 1).astype(str)).where(copy > 0, "")


def with_copies_joined(groups: Series, texts: Series) -> Series:
    """Copies of a text are one piece of evidence, whatever their ids."""
    return columns.joined_groups(groups, [columns.names(texts, fold_case=True).astype(str)]).astype(str)


def with_pictures_joined(groups: Series, marks: Series) -> Series:
    """So are items that share a picture. `marks` has a line for each."""
    each = marks.reset_index(drop=True).str.split("\n").explode().fillna("") if (marks != "").any() else None
    if each is None:
        return groups
    joined = columns.joined_groups(groups.iloc[each.index].set_axis(each.index), [each]).astype(str)
    return joined.groupby(level=0).first().set_axis(groups.index)


def check_limits(table: DataFrame, source: str | Path, column: str = "text") -> None:
    if len(table) > MOST_ITEMS:
        raise InputError(f"{source} has {len(table):,} rows; the limit is {MOST_ITEMS:,}. Take a sample.")
    with naming(source):
        too_long = table[column].astype(str).str.len() > MOST_CHARACTERS
        columns.reject(table[column], too_long, f"under {MOST_CHARACTERS:,} characters")


def to_items(table: DataFrame, source: str | Path, data: Mapping[str, Iterable[Any]] | None = None) -> list[Item]:
    """Items from the columns `text` and, if they are there, `id` and `group`.

    Where `data` has `marks` for an item's pictures, it needs no text, and those say which items are copies.
    """
    check_limits(table, source)
    with naming(source):
        marks = Series(list((data or {}).get("marks", [""] * len(table))), table.index, dtype=str)
        plain = columns.names(table["text"], blank=True).astype(str)
        columns.reject(plain, marks + plain == "", "filled in")
        texts = table["text"].astype("string").fillna("").astype(str).str.replace("\xa0", " ").str.strip()
        ids = columns.names(table["id"]) if "id" in table else _ids_from(marks + plain)
        columns.reject_repeats(DataFrame({"id": ids}), ["id"], "Give each row its own id.")
        groups = columns.names(table["group"], blank=True) if "group" in table else ids
    extras = (
        [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)] if data else [{}] * len(table)
    )
    groups = with_copies_joined(groups.astype(str).mask(groups == "", ids.astype(str)), marks.mask(marks == "", plain))
    groups = with_pictures_joined(groups, marks)
    return [Item(*own) for own in zip(ids, groups, texts, extras, strict=True)]


def sample(items: list[Item], limit: int | None, seed: int) -> list[Item]:
    """A seeded sample, in the items' own order. A smaller one lies inside a larger one."""
    kept = {item.id for item in sorted(items, key=lambda item: digest(seed, item.id))[:limit]}
    return [item for item in items if item.id in kept]
