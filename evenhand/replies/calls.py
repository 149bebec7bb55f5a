"""Finds the answer in a model's calls to tools: the name of one, or an argument."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from evenhand.replies.structured import BROKEN, CUT_SHORT, NO_KEY, Value, only
from evenhand.replies.text import after_thinking, objects

NO_CALL, UNKNOWN_TOOL, OTHER_TOOL = "no call to a tool", "a call to an unknown tool", "a call that is no outcome"


def as_text(name: str, arguments: str) -> str:
    """A server's call, as most local models write one. `arguments` is JSON, sound or not."""
    return f'{{"name": {json.dumps(name)}, "arguments": {arguments.strip() or "{}"}}}'


def _calls(answer: str) -> list[tuple[str, Any]]:
    """Raises ValueError for broken JSON."""
    found = []
    for piece, _ in objects(answer):
        call = json.loads(piece)
        call = call["function"] if isinstance(call.get("function"), dict) else call
        if "name" in call:
            arguments = call.get("arguments", call.get("parameters")) or {}
            found.append((str(call["name"]), json.loads(arguments) if isinstance(arguments, str) else arguments))
    return found


def _inside(found: Any, keys: list[str]) -> list[Any]:
    return (
        [found]
        if not keys
        else _inside(found[keys[0]], keys[1:])
        if isinstance(found, dict) and keys[0] in found
        else []
    )


def in_calls(
    reply: str,
    tools: Collection[str],
    argument: str,
    outcomes: Collection[str],
    cut: bool = False,
    standing_for: Mapping[str, str] | None = None,
) -> Value:
    """Without an `argument`, the name of the tool that is one of the `outcomes`. Dots lead into inner objects."""
    answer = after_thinking(reply)
    try:
        calls = _calls(answer)
    except (ValueError, RecursionError):
        return Value(problem=CUT_SHORT if cut else BROKEN)
    # A second call may have been on its way.
    if cut or not calls:
        return Value(problem=CUT_SHORT if cut else NO_CALL)
    if any(name not in tools for name, _ in calls):
        return Value(problem=UNKNOWN_TOOL)
    keys = argument.split(".") if argument else ["name"]
    given = (
        [own for _, found in calls for own in _inside(found, keys)]
        if argument
        else [name for name, _ in calls if name in outcomes]
    )
    values: list[tuple[str, int | None]] = [
        (said, None) for name, _ in calls if (said := (standing_for or {}).get(name))
    ]
    for text in (own if isinstance(own, str) else json.dumps(own) for own in given):
        place = re.search(rf'"{re.escape(keys[-1])}"\s*:\s*"?(?={re.escape(text)})', answer)
        values.append((text.strip(), place.end() if place else None))
    return only(reply, answer, values, NO_KEY if argument else OTHER_TOOL)
