"""What every reading starts with: the text after any thinking, and the JSON in it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

CUT_OFF = "cut off"
THOUGHT = r"(?:think(?:ing)?|reasoning|analysis|scratchpad)"
THOUGHT_OPENS = re.compile(rf"<{THOUGHT}>|\[THINK\]|<\|channel\|>analysis", re.IGNORECASE)
THOUGHT_ENDS = re.compile(rf"</{THOUGHT}>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.IGNORECASE)
STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")


def after_thinking(reply: str) -> str:
    """Empty if the thinking never ends. Some templates open it themselves, so its end is enough."""
    text = THOUGHT_ENDS.split(reply)[-1]
    return "" if THOUGHT_OPENS.search(text) else text.strip()


def objects(text: str) -> Iterator[tuple[str, Any]]:
    """Each outermost {...} with its content, as JSON or else as YAML, which takes single quotes and trailing commas."""
    depth = start = 0
    for brace in re.finditer(r'"(?:[^"\\\n]|\\.)*"|[{}]', text):
        if brace[0] == "{":
            start, depth = (start if depth else brace.start()), depth + 1
        elif brace[0] == "}" and depth and not (depth := depth - 1):
            piece = text[start : brace.end()]
            with suppress(yaml.YAMLError, RecursionError):
                try:
                    yield piece, json.loads(piece)
                except ValueError:
                    yield piece, yaml.load(re.sub(r"\s//.*|[&*]", "", piece).replace("\t", " "), yaml.BaseLoader)
    if depth and re.search(r"[\"']\s*:", text[start:]):
        yield text[start:], CUT_OFF
