"""The files of a checkpoint's builds. Each is made once, and appears only when it is whole."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from evenhand.core import Adapter, InputError, digest
from evenhand.models.builds import merging
from evenhand.models.gguf import library, tools
from evenhand.models.local import LocalModel, saving

log = logging.getLogger(__name__)

# Each is as large as the build, and is soon made again.
MENDED_KEPT = 3


@dataclass
class BuildFiles:
    source: LocalModel
    kind: str
    root: Path

    @property
    def folder(self) -> Path:
        return self.root.expanduser() / digest(self.source.checkpoint.revision, library.build()[0])[:12]

    def _made(self, name: str, make: Callable[[Path], None]) -> Path:
        if not (path := self.folder / f"{name}.gguf").is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.is_file():
                    # Under one name, so that the next try writes over what a killed one left.
                    draft = path.with_suffix(".part")
                    try:
                        make(draft)
                        draft.replace(path)
                    finally:
                        draft.unlink(missing_ok=True)
        return path

    def _checkpoint(self, weights: bool) -> Path:
        return self.source.checkpoint.folder(weights, code=self.source.trust_remote_code)

    def _convert(self, target: Path, in_float32: bool = False) -> None:
        log.info("Converting %s to GGUF. Its builds are kept in %s.", self.source.name, self.folder)
        tools.convert_model(self._checkpoint(weights=True), self.source.name, target, in_float32)

    def _quantize(self, target: Path) -> None:
        converted = self._made("converted", self._convert)
        log.info("Quantizing %s to %s.", self.source.name, self.kind)
        library.quantize(converted, target, self.kind)

    def plain(self) -> Path:
        return self._made(self.kind, (lambda path: self._convert(path, True)) if self.kind == "f32" else self._quantize)

    def _apart(self, adapters: Sequence[Adapter]) -> tuple[saving.Joined, saving.Joined]:
        """The changes to the layers, and those to the output layer."""
        inner, head = saving.joined(adapters), self.source.head_name
        return inner, {merging.OUTPUT: inner.pop(head)} if head in inner else {}

    def _converted(self, adapter: Adapter) -> Path:
        def convert(target: Path) -> None:
            with TemporaryDirectory() as folder:
                saving.write_adapter(self.source, [adapter], Path(folder))
                tools.convert_adapter(Path(folder), self._checkpoint(weights=False), target)

        return self._made(f"adapter-{adapter.digest[:12]}", convert)

    def write_merged(self, adapters: Sequence[Adapter], target: Path, texts: Mapping[str, str]) -> None:
        inner, changes = self._apart(adapters)
        changes |= merging.read_changes(self._converted(Adapter(inner))) if inner else {}
        merging.rewrite(self.plain(), target, changes, texts)

    def holds_apart(self, adapters: Sequence[Adapter]) -> bool:
        """Whether a GGUF adapter can hold these changes."""
        return not (self._apart(adapters)[1] and self.source.ties_embeddings)

    def write_adapter(self, adapters: Sequence[Adapter], target: Path, texts: Mapping[str, str]) -> None:
        if not self.holds_apart(adapters):
            raise InputError(
                "This model's output layer is its embeddings, where a GGUF adapter cannot hold a readout. Use --model."
            )
        merging.rewrite(self._converted(Adapter(saving.joined(adapters))), target, {}, texts)

    def mended(self, adapters: Sequence[Adapter]) -> Path:
        """The very tensors that an export writes."""
        if not adapters:
            return self.plain()

        def merge(target: Path) -> None:
            with suppress(OSError):  # another job may hold one open, or have removed it
                for old in sorted(self.folder.glob("mended-*.gguf"), key=os.path.getmtime)[: 1 - MENDED_KEPT]:
                    old.unlink()
            self.write_merged(adapters, target, {})

        return self._made(f"mended-{digest([own.digest for own in adapters])[:12]}-{self.kind}", merge)
