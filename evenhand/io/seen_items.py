"""The items and lines that an exported model was fitted or chosen on. It keeps a digest of each, and no text."""

import json
import struct
from collections.abc import Iterable
from pathlib import Path

from evenhand.core import InputError, Item, digest, name_key

FORMAT = 1
FILE = "evenhand.json"
HEADER_BYTES = 32 * 2**20
LINE = "line "


def item_digest(item: Item) -> str:
    """By its text and its pictures, since ids and groups change with the file."""
    return digest(" ".join(item.shown.casefold().split()))[:16]


def line_digest(words: str) -> str:
    return LINE + digest(name_key(words))[:12]


def _as_text(digests: Iterable[str]) -> str:
    return json.dumps({"format": FORMAT, "fitted_on": sorted(set(digests))})


def write_seen(folder: Path, digests: Iterable[str]) -> None:
    (folder / FILE).write_text(_as_text(digests), "utf-8")


def as_metadata(digests: Iterable[str]) -> dict[str, str]:
    """For a GGUF file, so that they go wherever it is copied."""
    return {FILE: _as_text(digests)}


def _in_gguf(path: Path) -> bytes | None:
    """A text in its metadata follows its key, its type and its length. Parsing all the metadata would take seconds."""
    with path.open("rb") as file:
        _, found, rest = file.read(HEADER_BYTES).partition(struct.pack("<Q", len(FILE)) + FILE.encode())
    return rest[12 : 12 + int.from_bytes(rest[4:12], "little")] if found else None


def read_seen(sources: Iterable[str | None]) -> set[str]:
    """Of those that are folders or GGUF files, and were exported."""
    seen: set[str] = set()
    for source in (Path(source).expanduser() for source in sources if source):
        path = source if source.is_file() else source / FILE
        if not path.is_file() or (text := _in_gguf(path) if path is source else path.read_bytes()) is None:
            continue
        try:
            stored = json.loads(text)
            version, digests = int(stored["format"]), set(stored["fitted_on"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Export the model again.") from error
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, and this Evenhand reads {FORMAT}. Upgrade Evenhand.")
        seen |= digests
    return seen
