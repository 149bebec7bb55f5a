"""Finds the value that a product would take from a reply: under a JSON key, or by a pattern."""

import json
import re
from dataclasses import dataclass
from typing import Any

from evenhand.replies.text import after_thinking, objects

BROKEN, NO_KEY, NO_MATCH = "broken JSON", "the key is absent", "the pattern does not match"
TWO_VALUES, CUT_SHORT = "two different answers", "cut off"


@dataclass(frozen=True)
class Value:
    """`at` is where it starts in the reply, if that is known. Without a value there is a `problem`."""

    text: str = ""
    at: int | None = None
    problem: str = ""


class _Pairs(list):
    """An object's keys and values. A dict would lose a key that stands twice."""


def _under(found: Any, keys: list[str]) -> list[Any]:
    if not keys:
        return [found]
    values = (value for key, value in found if key.casefold() == keys[0]) if isinstance(found, _Pairs) else ()
    return [inner for value in values for inner in _under(value, keys[1:])]


def only(reply: str, answer: str, values: list[tuple[str, int | None]], absent: str) -> Value:
    if len({text.casefold() for text, _ in values}) != 1:
        return Value(problem=TWO_VALUES if values else absent)
    text, at = values[0]
    return Value(text, None if at is None else reply.rfind(answer) + at)


def in_json(reply: str, key: str, cut: bool = False) -> Value:
    """Dots in the key lead into inner objects. Text or a code fence may stand around the JSON, which must be sound."""
    answer, keys, sound = after_thinking(reply), key.casefold().split("."), False
    values: list[tuple[str, int | None]] = []
    for piece, _ in objects(answer):
        try:
            found, sound = json.loads(piece, object_pairs_hook=_Pairs), True
        except (ValueError, RecursionError):
            return Value(problem=CUT_SHORT if cut else BROKEN)
        for value in _under(found, keys):
            text = value if isinstance(value, str) else json.dumps(value)
            place = re.search(rf'"{re.escape(keys[-1])}"\s*:\s*"?(?={re.escape(text)})', answer, re.IGNORECASE)
            values.append((text.strip(), place.end() if place else None))
    return only(reply, answer, values, CUT_SHORT if cut else NO_KEY if sound else BROKEN)


def by_pattern(reply: str, pattern: str, cut: bool = False) -> Value:
    """The pattern's first group, or else its whole match."""
    answer, compiled = after_thinking(reply), re.compile(pattern)
    group = min(compiled.groups, 1)
    matches = [match for match in compiled.finditer(answer) if (match[group] or "").strip()]
    # The 8 at the end of a reply that was cut may have been 85.
    if cut and any(match.end(group) == len(answer) for match in matches):
        return Value(problem=CUT_SHORT)
    values: list[tuple[str, int | None]] = [(match[group].strip(), match.start(group)) for match in matches]
    return only(reply, answer, values, CUT_SHORT if cut else NO_MATCH)
