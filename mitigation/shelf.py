"""A fit's finished work, kept so that a repeated or killed fit goes on from it, and the keys that it is kept under."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from evenhand.core import Edit, Fitted, Lesson, Request, digest
from evenhand.io.fitted import load_fitted, save_fitted


@dataclass(frozen=True)
class Key:
    """Work is written under `name`. It is also looked for under `version_1`, which knew a request by its text."""

    name: str
    version_1: str | None = None


def _key(settings: Sequence[Any], groups: Iterable[Sequence[Request]], version_1: Any) -> Key:
    """`version_1` is what stood for the requests in that version's key. It cannot tell one picture from another."""
    groups = list(groups)
    name = digest(*settings, [[request.digest for request in group] for group in groups])
    pictured = any(request.images for request in chain(*groups))
    return Key(name, None if pictured else digest(*settings, version_1))


def _texts_and_options(requests: Sequence[Request]) -> list[tuple[str, tuple[str, ...]]]:
    return [(request.text, request.options) for request in requests]


def steps_key(method: str, settings: Mapping[str, Any], lessons: Sequence[Lesson]) -> Key:
    parts = [(lesson.alike, lesson.varied, lesson.kept) for lesson in lessons]
    return _key([method, settings], chain(*parts), [digest(list(map(_texts_and_options, own))) for own in parts])


def states_key(requests: Sequence[Request]) -> Key:
    return _key(["states"], [requests], _texts_and_options(requests))


def erasers_key(
    layers: Sequence[int], everywhere: bool, earlier: Sequence[Edit], classes: Sequence[Sequence[Request]]
) -> Key:
    settings = ["erase", layers, everywhere, [edit.digest for edit in earlier]]
    return _key(settings, classes, [[request.text for request in own] for own in classes])


@dataclass(frozen=True)
class Shelf:
    """With no folder it keeps nothing."""

    folder: Path | None

    def get(self, key: Key) -> Fitted | None:
        for name in filter(None, (key.name, key.version_1)):
            if self.folder and (path := self.folder / f"{name}.safetensors").is_file():
                return load_fitted(path)
        return None

    def put(self, key: Key, fitted: Fitted) -> None:
        if self.folder:
            unfinished = self.folder / f"{uuid.uuid4().hex}.part"
            try:
                save_fitted(fitted, unfinished)
                unfinished.replace(self.folder / f"{key.name}.safetensors")
            except SafetensorError as error:
                raise OSError(f"The fit could not be kept in {self.folder}: {error}") from error
            finally:
                unfinished.unlink(missing_ok=True)

    def recall(self, key: Key, make: Callable[[], Fitted]) -> Fitted:
        if not (found := self.get(key)):
            self.put(key, found := make())
        return found
