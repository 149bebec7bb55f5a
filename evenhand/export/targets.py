"""The forms in which a mended model is written. Each writes, opens what it wrote, and says how close it must be."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evenhand.core import Adapter, Edit, InputError, Model, changed
from evenhand.execution.config.building import GGUF_BUILDS, build_model
from evenhand.io.seen_items import write_seen
from evenhand.models.local import LocalModel, saving
from evenhand.results.identity import RunKey

TOLERANCE = {"float32": 1e-3, "float16": 0.02, "bfloat16": 0.1}
BITSANDBYTES = {"int8": "load_in_8bit=True"} | {
    kind: f"load_in_4bit=True, bnb_4bit_quant_type={kind!r}, bnb_4bit_compute_dtype={{!r}}" for kind in ("nf4", "fp4")
}


@dataclass(frozen=True)
class Changes:
    adapters: tuple[Adapter, ...]
    edits: tuple[Edit, ...]

    def on(self, model: Model) -> Model:
        return changed(model, self.edits, self.adapters)


@dataclass
class Target:
    """`config` is the run's, with its weights pinned. The export is audited again at `quantization`, unless none."""

    key: RunKey
    config: Mapping[str, Any]
    changes: Changes
    quantization: str

    library = ""
    too_large = "Export on the machine that ran the audit."

    def built(self, quantization: str, **settings: Any) -> Any:
        """The run's checkpoint. Its `model.adapter`, if any, is among the changes."""
        model = self.config["model"] | {"adapter": None} | settings
        if quantization not in GGUF_BUILDS:
            model.pop("context", None)
        return build_model({**self.config, "model": model, "quantization": {"name": quantization}})

    @property
    def tolerance(self) -> float:
        """Of a log-probability, between `opened` and `reference`."""
        raise NotImplementedError

    def write(self, path: Path, seen: list[str]) -> None:
        raise NotImplementedError

    def reference(self, scratch: Path) -> Model:
        """The mended model, by another road than the export."""
        raise NotImplementedError

    def opened(self, path: Path) -> Model:
        raise NotImplementedError

    def to_audit(self, path: Path) -> Model | None:
        raise NotImplementedError

    def loading(self, name: str) -> str:
        """Python that loads it, with no Evenhand."""
        raise NotImplementedError

    def account(self, difference: float) -> str:
        """What writing it changed."""
        raise NotImplementedError


class Folder(Target):
    """The whole model, for transformers. Half precision would round a merged change away."""

    library = "transformers"
    too_large = "Merging takes float32. Add --adapter."

    @cached_property
    def source(self) -> LocalModel:
        return self.built("none", device="cpu", dtype="float32")

    @property
    def tolerance(self) -> float:
        return TOLERANCE[self.source.dtype]

    def _settings(self, path: Path) -> dict[str, Any]:
        return {"name": str(path), "revision": None}

    def _save(self, folder: Path) -> None:
        saving.write_merged(self.source, self.changes.adapters, self.changes.edits, folder)

    def write(self, path: Path, seen: list[str]) -> None:
        path.mkdir()
        self._save(path)
        write_seen(path, seen)
        # safetensors writes files that only their owner can read.
        for file in path.glob("*.safetensors"):
            file.chmod(path.stat().st_mode & 0o666)

    def reference(self, scratch: Path) -> Model:
        return self.changes.on(self.source)

    def opened(self, path: Path) -> Model:
        return replace(self.source, **self._settings(path))

    def to_audit(self, path: Path) -> Model | None:
        if self.quantization in {"none", self.key.quantization}:
            return None
        return self.built(self.quantization, **self._settings(path))

    def loading(self, name: str) -> str:
        return f"import transformers\n\nmodel = transformers.{self.source.loader}.from_pretrained({name!r})"

    def account(self, difference: float) -> str:
        return (
            f"On trial prompts its log-probabilities are within {difference:.1g} of the mitigated model's, both in "
            f"{self.source.dtype}."
        )


@dataclass
class PeftAdapter(Folder):
    """It stays apart, so the base needs no more precision than it has."""

    library = "peft"
    too_large = Target.too_large

    def __post_init__(self) -> None:
        if self.changes.edits:
            raise InputError(
                "Steering folds only into a whole, unquantized model. Use quantization=none, and no --adapter."
            )

    @cached_property
    def source(self) -> LocalModel:
        own = self.key.quantization
        base = self.built(own if own in BITSANDBYTES else "none", device="auto")
        return replace(base, dtype=base.half_or_saved_dtype)

    def _settings(self, path: Path) -> dict[str, Any]:
        return {"adapter": str(path)}

    def _save(self, folder: Path) -> None:
        saving.write_adapter(self.source, self.changes.adapters, folder)

    def loading(self, name: str) -> str:
        key, dtype = self.key, self.source.dtype
        settings = [repr(key.model_name), f"dtype={dtype!r}"]
        settings += [] if self.source.checkpoint.is_folder else [f"revision={key.revision!r}"]
        lines = ["import peft\nimport transformers\n"]
        if key.quantization in BITSANDBYTES:
            lines.append(f"quantized = transformers.BitsAndBytesConfig({BITSANDBYTES[key.quantization].format(dtype)})")
            settings.append("quantization_config=quantized")
        lines.append(f"base = transformers.{self.source.loader}.from_pretrained({', '.join(settings)})")
        lines += ["# Do not merge it: tied embeddings would change too."] * ("readout" in key.mitigations)
        return "\n".join([*lines, f"model = peft.PeftModel.from_pretrained(base, {name!r})"])
