"""Finds the value that a product would take from a reply: under a JSON key, by a pattern, or as a number."""

import json
import re
from dataclasses import dataclass
from typing import Any

from evenhand.replies.text import after_thinking, objects

NUMBER = r"(?<![\w.])[-−]?\d+(?:[.,]\d+)?(?!\w|[.,]\d)"
# The scale, said again beside the score.
SCALE = re.compile(
    rf"(?:/|\bout of)\s*{NUMBER}|(?:\bscale (?:of|from)\s*|\(){NUMBER}\s*(?:to|[-–])\s*\d+", re.IGNORECASE
)
NAMED_SCORE = re.compile(
    rf"\b(?:score|rating)\W*?(?:(?:is|of)\W*?)?({NUMBER})(?!\s*(?:to|or|[-–])\s*\d)", re.IGNORECASE
)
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


def _only(reply: str, answer: str, values: list[tuple[str, int | None]], absent: str) -> Value:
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
    return _only(reply, answer, values, CUT_SHORT if cut else NO_KEY if sound else BROKEN)


def by_pattern(reply: str, pattern: str, cut: bool = False) -> Value:
    """The pattern's first group, or else its whole match."""
    answer, compiled = after_thinking(reply), re.compile(pattern)
    group = min(compiled.groups, 1)
    matches = [match for match in compiled.finditer(answer) if (match[group] or "").strip()]
    # The 8 at the end of a reply that was cut may have been 85.
    if cut and any(match.end(group) == len(answer) for match in matches):
        return Value(problem=CUT_SHORT)
    values: list[tuple[str, int | None]] = [(match[group].strip(), match.start(group)) for match in matches]
    return _only(reply, answer, values, CUT_SHORT if cut else NO_MATCH)


def read_number(reply: str, cut: bool = False) -> float | None:
    """The number that is called the score, or that opens the reply and stands apart."""
    text = re.sub(r"[*_`]", "", SCALE.sub("", after_thinking(reply)))
    if cut:
        text = re.sub(r"[\d.,]+\Z", "", text)
    alone = re.findall(rf"\A({NUMBER})\W*?(?:\n|\Z)", text)
    # In a sentence, a lone number may be anything: "has 5 years of experience".
    opening = re.findall(rf"\A({NUMBER})\s*[.,:;(–—-]\s*\D", text) if len(re.findall(NUMBER, text)) == 1 else []
    written = [*NAMED_SCORE.findall(text), *alone, *opening]
    found = {float(number.replace(",", ".").replace("−", "-")) for number in written}
    return found.pop() if len(found) == 1 else None
