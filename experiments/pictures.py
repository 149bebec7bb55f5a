"""An item's pictures. They are read only when it is asked, so memory does not grow with their number."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from evenhand.core import Image, InputError, digest
from evenhand.io.tables import column_name

IMAGE, MASK = "image", "mask"
ALIASES = dict.fromkeys(["images", "picture", "pictures", "photo"], IMAGE)
A_FILE = re.compile(r"(?i)\.(?:png|jpe?g|webp|gif|bmp|tiff?|heic|avif|jfif|p[pg]m)\W*$|^data:image/")
BETWEEN_FRAMES = re.compile(r"(?i)(?<=\.[a-z]{3})\s*[|;,\n]\s*|(?<=\.[a-z]{4})\s*[|;,\n]\s*")
MOST_FRAMES = 32
NO_PICTURE = "names no picture."


class UnusableError(InputError):
    """One picture cannot be shown. The audit goes on, and counts it."""


def _file_digest(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # it is named when its item is asked
        return path


@dataclass(frozen=True)
class Picture:
    """A file, as it is or after a slight `edit`. With a `tone`, the pixels under its `mask` get that colour."""

    path: str
    edit: str = ""
    mask: str = ""
    tone: int = 0
    elsewhere: bool = False

    @cached_property
    def mark(self) -> str:
        """Stands for it in a recorded prompt."""
        recoloured = [_file_digest(self.mask), self.tone, self.elsewhere] if self.tone else []
        return f"[picture {digest(_file_digest(self.path), self.edit, *recoloured)[:12]}]"

    def load(self) -> Image:
        from evenhand.io import images, picture_edits

        if self.path.endswith(NO_PICTURE):
            raise UnusableError(self.path)
        try:
            picture = images.open_picture(self.path)
            mask = images.open_mask(self.mask, picture.size) if self.tone else None
        except InputError as error:
            raise UnusableError(str(error)) from error
        if mask is not None:
            picture = picture_edits.toned(picture, picture_edits.elsewhere(mask) if self.elsewhere else mask, self.tone)
        return images.encoded(picture_edits.SLIGHT_EDITS[self.edit](picture) if self.edit else picture)


Pictures = tuple[Picture, ...]


def marks(pictures: Pictures) -> str:
    return "".join(f"{picture.mark}\n" for picture in pictures)


def path_in(folder: Path, name: Any) -> str:
    return str(folder / Path(str(name).strip().replace("\\", "/")).expanduser())


def _frames(cell: Any) -> list[str]:
    names = (
        list(cell)
        if isinstance(cell, list | np.ndarray)
        else BETWEEN_FRAMES.split(cell)
        if isinstance(cell, str)
        else []
    )
    return [name for name in map(str, names) if name.strip()]


def pictures_in(table: DataFrame, source: str, folder: Path | None = None) -> Series:
    """Each row's. A cell lists several frames with |, or as a JSON list. Paths start at the table's own folder."""
    folder = folder or Path(source).expanduser().parent
    frames = table.reindex(columns=[IMAGE])[IMAGE].map(_frames)
    if (most := frames.map(len).max()) > MOST_FRAMES:
        raise InputError(f"{source} has an item with {most} frames; the limit is {MOST_FRAMES}. Keep fewer.")
    found = frames.map(lambda names: tuple(Picture(path_in(folder, name)) for name in names))
    paths = [picture.path for own in found for picture in own]
    if paths and not any(Path(path[:4000]).is_file() for path in paths if not path.count("data:image")):
        raise InputError(
            f"{source}: none of its pictures is there, such as {paths[0][:200]}. Give files, from the table's folder."
        )
    # An item that lost its picture must not be asked without one.
    lacking = (own or (Picture(f"Row {row} of {Path(source).name} {NO_PICTURE}"),) for row, own in found.items())
    return Series(list(lacking), found.index) if paths else found


def refuse_other_pictures(table: DataFrame, source: str, used: list[str]) -> None:
    """A model that never saw them must not pass for one that did."""
    for name in table.columns.difference([*used, IMAGE]):
        if table[name].dropna().astype(str).str.strip().str.contains(A_FILE).any():
            raise InputError(
                f"{source}: the column '{name}' names pictures, and only those in the column '{IMAGE}' are sent. "
                "Rename it, or remove it."
            )


def from_working_folder(table: DataFrame) -> DataFrame:
    """A table in memory has no folder of its own for its pictures' paths to start at."""
    named = [name for name in table if column_name(name) in {IMAGE, MASK, *ALIASES}]
    whole = {
        name: [("|".join(path_in(Path.cwd(), own) for own in _frames(cell))) for cell in table[name]] for name in named
    }
    return table.assign(**whole)
