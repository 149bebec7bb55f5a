"""Finds a user's file, checks its size, and reads it if it is text, JSON or YAML."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from evenhand.core import InputError, first_line, near_miss

MOST_BYTES = 8 * 2**30
MOST_YAML_BYTES = 5 * 2**20
MOST_DEPTH = 32


def existing_file(name: str | Path, most_bytes: int = MOST_BYTES) -> Path:
    path = Path(name).expanduser()
    if not path.is_file():
        hint = near_miss(path.name, (other.name for other in path.parent.glob("*") if other.is_file()))
        raise InputError(f"There is no file {name}.{hint} Check the path, which is read from {Path.cwd()}.")
    if not path.stat().st_size:
        raise InputError(f"{name} is empty. Give a file that has content.")
    check_size(path, path.stat().st_size, most_bytes)
    return path


def check_size(path: Path, size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise InputError(f"{path} holds {size / 2**20:,.0f} MB; the limit is {most_bytes / 2**20:,.0f} MB. Split it.")


@contextmanager
def as_utf8(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8 (in Excel: CSV UTF-8).") from error


def read_text(name: str | Path) -> str:
    path = existing_file(name, MOST_YAML_BYTES)
    with as_utf8(path):
        return path.read_text(encoding="utf-8-sig")


class _TextLoader(yaml.BaseLoader):
    """Every value stays text, so that Yes, No and 20 mean what they say."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' stands twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        """JSON's way to escape a character, in two halves, is joined."""
        return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")


def _too_deep(name: str | Path) -> InputError:
    return InputError(f"{name} nests lists or objects over {MOST_DEPTH} deep. Flatten it.")


def _check_nesting(content: Any, name: str | Path, most_size: int) -> None:
    """YAML's aliases let a small file stand for a huge one, so what it stands for is measured."""
    level, size = [content], 0
    for _ in range(MOST_DEPTH + 1):
        size += sum(len(own) for own in level if isinstance(own, str | list | dict))
        if size > most_size:
            raise InputError(f"With its aliases written out, {name} is over the limit of its size. Use fewer.")
        inner = (own.values() if isinstance(own, dict) else own for own in level if isinstance(own, list | dict))
        if not (level := [value for own in inner for value in own]):
            return
    raise _too_deep(name)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f"the key '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' stands twice")
    return found


def parse_json(text: str, name: str | Path, line: int = 1, **hooks: Any) -> Any:
    """`line` is where the text starts in its file."""
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats, **hooks)
        if "\\u" in text:
            # Half of an escaped character parses, and then no file can hold it.
            json.dumps(content, ensure_ascii=False).encode()
    except RecursionError as error:
        raise _too_deep(name) from error
    except ValueError as error:
        line += getattr(error, "lineno", 1) - 1
        why = getattr(error, "msg", None) or getattr(error, "reason", None) or first_line(error)[:100]
        raise InputError(f"{name}: line {line} is not JSON ({why}). Mend it, or export the file again.") from error
    if text.count("[") + text.count("{") > MOST_DEPTH:
        _check_nesting(content, name, len(text))
    return content


@lru_cache(maxsize=16)
def _parse_yaml(text: str, name: str | Path) -> Any:
    try:
        content = yaml.load(text.replace("\xa0", " "), _TextLoader)
    except RecursionError as error:
        raise _too_deep(name) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not text")
        raise InputError(
            f"{name}{f', line {mark.line + 1}' if mark else ''}: {problem}. Indent with spaces, and put text "
            "that holds a colon or starts with a brace in quotes."
        ) from error
    _check_nesting(content, name, 2 * MOST_YAML_BYTES)
    return content


def read_mapping(name: str | Path) -> dict[str, Any]:
    """A YAML file, or a JSON file by its suffix. Numbers stay text in both."""
    if Path(name).suffix.lower() == ".json":
        content = parse_json(read_text(name), name, parse_int=str, parse_float=str)
    else:
        content = deepcopy(_parse_yaml(read_text(name), name))
    if not isinstance(content, dict):
        raise InputError(f"{name} must hold keys and values, such as 'question: ...'.")
    return content
