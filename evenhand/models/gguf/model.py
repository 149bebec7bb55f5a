"""A GGUF file: what it is, and whether llama.cpp's library or its server runs it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from annotated_types import Gt

from evenhand.core import InputError, ModelInfo, Reply, Request, digest, first_line
from evenhand.io.files import existing_file
from evenhand.models import memory
from evenhand.models.digests import file_digest
from evenhand.models.gguf import file_names

if TYPE_CHECKING:
    from evenhand.models.gguf.in_process import InProcess
    from evenhand.models.gguf.server import ByServer


OLDEST_LIBRARY = (0, 3, 38)


def library_problem() -> str:
    try:
        import llama_cpp
    except (ImportError, OSError, RuntimeError) as error:  # the last two, where its compiled part does not load
        return first_line(error)
    recent = tuple(map(int, re.findall(r"\d+", llama_cpp.__version__))) >= OLDEST_LIBRARY
    return "" if recent else f"version {llama_cpp.__version__} is too old"


@dataclass
class GgufModel:
    """`adapter` is a LoRA in GGUF form, and `arguments` go to llama-server."""

    name: str
    label: str | None = None
    adapter: str | None = None
    context: Annotated[int, Gt(0)] = 4096
    arguments: tuple[str, ...] = ()
    fast_path: bool = True

    def __post_init__(self) -> None:
        self._files = [existing_file(name, 2**42).absolute() for name in (self.name, self.adapter) if name]
        with self._files[0].open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{self.name} is not a GGUF file. Download or convert it again.")
        self._facts: dict[str, str | float] = {
            "model/weights_mb": sum(path.stat().st_size for path in self._files) / 2**20
        }
        self._stated_quantization = ""
        self._runner = self._choose_runner()
        self.store_every = self._runner.store_every

    def _choose_runner(self) -> "ByServer | InProcess":
        if not self.fast_path or self.arguments:
            why = "model.arguments are llama-server's" if self.fast_path else "model.fast_path is false"
        elif problem := library_problem():
            why = (
                f"llama.cpp's library did not load ({problem}), and llama-server asks one prompt at a time. "
                "For the fast path: evenhand setup"
            )
        else:
            from evenhand.models.gguf.in_process import InProcess

            runner = InProcess(self._files, self.context)
            self._stated_quantization = runner.vocabulary.quantization
            if not (why := runner.why_not):
                self._facts["path"] = "fast"
                return runner
        from evenhand.models.gguf.server import ByServer

        self._facts["path"] = f"plain: {why}"
        return ByServer(self.name, self._files, self.context, self.arguments)

    @cached_property
    def info(self) -> ModelInfo:
        path = self._files[0]
        # A model in several parts is named by its first, and arguments may name files too.
        parts = sorted(path.parent.glob(re.sub(r"-\d{5}-of-", "-*-of-", path.name))) if "-of-" in path.name else []
        named = [Path(argument) for argument in self.arguments if Path(argument).is_file()]
        revision = digest([file_digest(file) for file in (*self._files, *parts, *named)])
        label, kind = file_names.split(path)
        kind = self._stated_quantization if file_names.contradicts(path, self._stated_quantization) else kind
        return ModelInfo(
            self.name,
            self.label or label,
            revision,
            digest(revision, *self._runner.settings()),
            f"gguf-{kind}" if kind else "gguf",
            self._runner.abilities,
        )

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self._runner.ask(self.info, requests)
        self._facts["cost/loaded_weights"] = 1.0
        return replies

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return self._runner.rehearse(requests)

    def make_room(self) -> None:
        memory.evict(keep=self.info.fingerprint)

    def release(self) -> None:
        memory.evict()

    def facts(self) -> dict[str, str | float]:
        return self._facts | self._runner.facts
