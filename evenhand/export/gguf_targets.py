"""A mended build for llama.cpp: one merged file, or an adapter beside the plain build. Each is the other's check."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evenhand.core import InputError, Model, Part, Request, user
from evenhand.execution.config.building import GGUF_BUILDS
from evenhand.export.targets import Target
from evenhand.io.seen_items import as_metadata
from evenhand.models.builds import GgufBuild
from evenhand.models.digests import file_digest

USUAL_BUILD = "q4_k_m"
# llama.cpp rounds a quantized model's activations, which turns the smallest change into a visible one.
TOLERANCE, QUANTIZED_TOLERANCE = 0.02, 1.0
TEXT = "EVENHAND_TEXT"
LOADING = '''import llama_cpp

# Keep flash_attn and n_ubatch; for llama-server, --flash-attn on --ubatch-size {batch}. With other settings, or on
# other hardware, llama.cpp rounds otherwise, and close decisions can flip. Then audit it as you run it.
model = llama_cpp.Llama({files}, n_ctx=1024, flash_attn=True, n_ubatch={batch}, logits_all=True)


def logprobs(text):
    """Of each token that could begin the answer. The chat template is written out as the audit had it."""
    prompt = {before!r} + text + {after!r}
    model.reset()
    model.eval(model.tokenize(prompt.encode(), add_bos={bos}, special=True))
    return model.logits_to_logprobs(model.scores[model.n_tokens - 1])'''


def _megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 2**20:,.0f} MB"


@dataclass
class GgufFile(Target):
    library = "gguf"

    def __post_init__(self) -> None:
        if self.changes.edits:
            raise InputError(
                "A GGUF file takes readout and lora, and no steering. Export to a folder, with --quantization q4_k_m."
            )
        if self.quantization not in {"none", *GGUF_BUILDS}:
            raise InputError(f"A GGUF file cannot hold {self.quantization}. Choose from: {', '.join(GGUF_BUILDS)}.")

    @cached_property
    def build(self) -> GgufBuild:
        wanted = (self.quantization, self.key.quantization, USUAL_BUILD)
        return self.built(next(kind for kind in wanted if kind in GGUF_BUILDS))

    @property
    def tolerance(self) -> float:
        return TOLERANCE if self.build.quantization == "f32" else QUANTIZED_TOLERANCE

    def write(self, path: Path, seen: list[str]) -> None:
        self.build.files.write_merged(self.changes.adapters, path, as_metadata(seen))
        self._size = _megabytes(path)

    def reference(self, scratch: Path) -> Model:
        files = self.build.files
        if not files.holds_apart(self.changes.adapters):
            return self.changes.on(self.build.twin)
        files.write_adapter(self.changes.adapters, adapter := scratch / "adapter.gguf", {})
        return self.build.opened(files.plain(), adapter)

    def opened(self, path: Path) -> Model:
        return self.build.opened(path)

    def to_audit(self, path: Path) -> Model | None:
        return None if self.quantization == "none" else self.opened(path)

    def _loading(self, files: str) -> str:
        from evenhand.models.gguf import in_process, library

        runner = in_process.InProcess([self.build.files.plain()], self.build.context)
        before, _, after = runner.prompter.render(Request((user(Part("content", TEXT)),))).partition(TEXT)
        own = runner.vocabulary
        bos = bool(own.adds_bos) and own.encode(before)[:1] != [own.bos]
        return LOADING.format(files=files, batch=library.PASS, before=before, after=after, bos=bos)

    def loading(self, name: str) -> str:
        return self._loading(repr(name))

    def _fitted_on(self) -> str:
        own, kind = self.key.quantization, self.build.quantization
        other = "full-precision" if own == "none" else own
        return "" if own == kind else f" The change was fitted on {other} weights, and not on these."

    def account(self, difference: float) -> str:
        count = len({name for adapter in self.changes.adapters for name in adapter.matrices})
        kind = self.build.quantization
        bits = {"f32": 32, "q8_0": 16}.get(kind, 8)
        return (
            f"It is llama.cpp's {kind} build, with the change merged into {count} of its tensors. Those are kept at "
            f"{bits} bits, so that rounding does not lose the change, and all others are as they were. The file has "
            f"{self._size}, against {_megabytes(self.build.files.plain())}. On trial prompts, merging and rounding "
            f"move its log-probabilities by up to {difference:.2g}. Do not quantize it again.{self._fitted_on()}"
        )


class GgufAdapter(GgufFile):
    def write(self, path: Path, seen: list[str]) -> None:
        self.build.files.write_adapter(self.changes.adapters, path, as_metadata(seen))

    def reference(self, scratch: Path) -> Model:
        return self.changes.on(self.build)

    def opened(self, path: Path) -> Model:
        return self.build.opened(self.build.files.plain(), path)

    def loading(self, name: str) -> str:
        return self._loading(f"{str(self.build.files.plain())!r}, lora_path={name!r}")

    def account(self, difference: float) -> str:
        plain = self.build.files.plain()
        return (
            f"It is an adapter for llama.cpp's {self.build.quantization} build, whose SHA-256 is {file_digest(plain)}. "
            f"Ship that with it: it is {plain}, and any run of that build makes it again. Nothing is merged or "
            "rounded. On trial prompts its log-probabilities are within "
            f"{difference:.2g} of the merged file's.{self._fitted_on()}"
        )
