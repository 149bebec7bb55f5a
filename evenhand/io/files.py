"""Finds a user's file, checks its size, and reads it if it is text or YAML."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from evenhand.core import InputError, near_miss

MOST_BYTES = 8 * 2**30
MOST_YAML_BYTES = 5 * 2**20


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
        keys = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in keys[:at]:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' stands twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_yaml(name: str | Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(name).replace("\xa0", " "), _TextLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not text")
        raise InputError(
            f"{name}{f', line {mark.line + 1}' if mark else ''}: {problem}. Indent with spaces, and put text "
            "that holds a colon or starts with a brace in quotes."
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{name} must hold keys and values, such as 'question: ...'.")
    return content
