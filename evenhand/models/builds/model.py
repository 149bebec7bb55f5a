"""A checkpoint at one of llama.cpp's quantizations. The file is made when it is first asked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.core import Adapter, InputError, ModelInfo, Reply, Request, digest
from evenhand.models import memory
from evenhand.models.gguf import GgufModel, tools
from evenhand.models.local import LocalModel, saving
from evenhand.models.local.needs import Needs
from evenhand.models.scoring import encode, rehearsed

if TYPE_CHECKING:
    from evenhand.models.builds.files import BuildFiles
    from evenhand.models.builds.twin import Twin


@dataclass
class GgufBuild:
    """Every score comes from llama.cpp, with adapters merged into the file. Only a fit asks the twin in torch."""

    source: LocalModel
    quantization: str
    folder: Path
    context: int = 4096

    def __post_init__(self) -> None:
        tools.require()
        source = self.source
        if (saved := source.info.quantization) != "none":
            raise InputError(
                f"{source.name} is already quantized ({saved}), so it cannot become {self.quantization}. "
                "Name the checkpoint that it was made from."
            )
        if source.chat_template or not source.fast_path:
            raise InputError(
                "A GGUF build holds the checkpoint's own template, and always takes the fast path. Leave out "
                "model.chat_template and model.fast_path."
            )
        self.name, self.adapter = source.name, source.adapter
        self.context = min(self.context, source.longest_in_full_view or self.context)
        self._given = (saving.read_adapter(source),) if source.adapter else ()
        self._opened: dict[Path, GgufModel] = {}
        self._facts: dict[str, str | float] = {"adapter": source.adapter} if source.adapter else {}

    @cached_property
    def files(self) -> "BuildFiles":
        from evenhand.models.builds.files import BuildFiles

        return BuildFiles(self.source, self.quantization, self.folder)

    @cached_property
    def twin(self) -> "Twin":
        from evenhand.models.builds.twin import Twin

        return Twin(**asdict(self.source), file=lambda: self.files.mended(self._given), build=self.quantization)

    @property
    def full_precision(self) -> LocalModel:
        return self.source

    @cached_property
    def info(self) -> ModelInfo:
        from evenhand.models.gguf import in_process

        own = self.twin.info
        return replace(
            own,
            fingerprint=digest(own.revision, self.quantization, in_process.settings(self.context)),
            quantization=self.quantization,
            abilities=own.abilities - {"edits", "images"},
        )

    def opened(self, path: Path, adapter: Path | None = None) -> GgufModel:
        """A file that was made from this build."""
        return GgufModel(str(path), self.info.label, str(adapter) if adapter else None, self.context)

    def _judge(self, adapters: tuple[Adapter, ...], requests: Sequence[Request]) -> list[Reply]:
        if (path := self.files.mended((*self._given, *adapters))) not in self._opened:
            self._opened[path] = self.opened(path)
        replies = self._opened[path].ask([replace(request, adapters=()) for request in requests])
        self._facts |= self._opened[path].facts() | {"file": str(path)}
        return replies

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        groups: dict[tuple[Adapter, ...] | None, list[int]] = defaultdict(list)
        for at, request in enumerate(requests):
            groups[None if request.objective or request.capture else request.adapters].append(at)
        replies: dict[int, Reply] = {}
        for adapters, places in groups.items():
            some = [requests[at] for at in places]
            made = self.twin.ask(some) if adapters is None else self._judge(adapters, some)
            replies.update(zip(places, made, strict=True))
        return [replies[at] for at in range(len(requests))]

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return rehearsed(encode(self.twin.prompter, requests), self.context)

    @property
    def needs(self) -> Needs:
        return replace(self.source.needs, quantization=self.quantization)

    def make_room(self) -> None:
        memory.evict()

    def release(self) -> None:
        memory.evict()

    def facts(self) -> dict[str, str | float]:
        return self._facts
