"""What can be known of a checkpoint without loading its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from transformers import AutoConfig
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING
from transformers.utils import has_file

from evenhand.core import InputError, digest, first_line
from evenhand.models.digests import file_digest

MODEL_FILES = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja", ".py", ".tiktoken"}


@dataclass(frozen=True)
class Source:
    """A hub repository at one commit, or a folder with the digest of its files."""

    name: str
    revision: str
    is_folder: bool

    @property
    def pin(self) -> dict[str, str]:
        return {} if self.is_folder else {"revision": self.revision}

    def has(self, *names: str) -> bool:
        """Whether any of these files is there."""
        return any(has_file(self.name, name, **self.pin) for name in names)

    def folder(self, weights: bool, code: bool) -> Path:
        """Its files on this machine, for a program that does not know the hub, and might run any code among them."""
        if self.is_folder:
            return Path(self.name)
        form = ".safetensors" if self.has("model.safetensors", "model.safetensors.index.json") else ".bin"
        kinds = [*MODEL_FILES - {".safetensors", ".bin", ".py"}, *[form] * weights, *[".py"] * code]
        wanted, others = [f"*{kind}" for kind in kinds], ["*/*", "training_args.bin"]
        return Path(snapshot_download(self.name, revision=self.revision, allow_patterns=wanted, ignore_patterns=others))

    def read(self, name: str) -> str:
        path = Path(self.name, name) if self.is_folder else hf_hub_download(self.name, name, revision=self.revision)
        return Path(path).read_text("utf-8")


def locate(name: str, revision: str | None, marker: str, key: str) -> Source:
    """Find a model or adapter, which is known by its `marker` file and was named by config `key`."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / marker).is_file():
            raise InputError(f"The folder {name} has no {marker}. Point {key} at a save_pretrained folder.")
        files = sorted(path for path in folder.iterdir() if path.is_file() and path.suffix in MODEL_FILES)
        return Source(str(folder), digest([(path.name, file_digest(path)) for path in files]), True)
    try:
        snapshot = Path(hf_hub_download(name, marker, revision=revision)).parent
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise InputError(
            f"{key}={name} is not a folder, and the Hugging Face Hub did not give it "
            f"({type(error).__name__}). Check the spelling; for a gated or private model, run `hf auth login`."
        ) from error
    return Source(name, snapshot.name, False)


def read_config(source: Source, trust_remote_code: bool) -> Any:
    try:
        return AutoConfig.from_pretrained(source.name, trust_remote_code=trust_remote_code, **source.pin)
    except (OSError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{source.name} runs its own code. Read it, then add model.trust_remote_code=true."
            ) from error
        raise InputError(f"transformers cannot read the config of {source.name}: {first_line(error)}") from error


def unknown_quantization(name: str, sign: str) -> InputError:
    return InputError(
        f"{name} is quantized in a way that transformers does not know ({sign}), so its weights would be misread. "
        "Serve it with the program that it was made for, and use model=served."
    )


def saved_quantization(config: Any) -> str | None:
    """The name of the quantization that the checkpoint already has."""
    saved = getattr(config, "quantization_config", None)
    if not saved:
        return None
    settings = saved if isinstance(saved, dict) else saved.to_dict()
    if settings.get("load_in_8bit"):
        return "int8"
    if settings.get("load_in_4bit"):
        return settings.get("bnb_4bit_quant_type", "fp4")
    method = settings.get("quant_method", "quantized")
    method = getattr(method, "value", method)
    if method not in AUTO_QUANTIZER_MAPPING:
        raise unknown_quantization(config.name_or_path, f"'{method}'")
    return f"{method}-{settings['bits']}bit" if "bits" in settings else method


def sees_images(config: Any) -> bool:
    return getattr(config, "vision_config", None) is not None


def context_length(config: Any) -> int | None:
    text = config.get_text_config()
    lengths = (getattr(text, key, None) for key in ("max_position_embeddings", "n_positions", "max_seq_len"))
    return next((length for length in lengths if length and length > 0), None)
