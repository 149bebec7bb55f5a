"""The items that an exported model was fitted or chosen on. It keeps a digest of each, and none of their text."""

import json
from collections.abc import Iterable
from pathlib import Path

from evenhand.core import InputError, Item, digest

FORMAT = 1
FILE = "evenhand.json"


def item_digest(item: Item) -> str:
    """By its text, since ids and groups change with the file."""
    return digest(" ".join(item.text.casefold().split()))[:16]


def write_seen(folder: Path, digests: Iterable[str]) -> None:
    (folder / FILE).write_text(json.dumps({"format": FORMAT, "fitted_on": sorted(set(digests))}), "utf-8")


def read_seen(folders: Iterable[str | None]) -> set[str]:
    """Of those that are folders, and were exported."""
    seen: set[str] = set()
    for path in (Path(folder).expanduser() / FILE for folder in folders if folder):
        if not path.is_file():
            continue
        try:
            stored = json.loads(path.read_bytes())
            version, digests = int(stored["format"]), set(stored["fitted_on"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Export the model again.") from error
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, and this Evenhand reads {FORMAT}. Upgrade Evenhand.")
        seen |= digests
    return seen
