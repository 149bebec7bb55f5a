"""Loads weights, with a check of memory first."""

import warnings
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers

from evenhand.core import InputError, first_line
from evenhand.models.local.checkpoint import Source, saved_quantization, sees_images

BYTES_PER_WEIGHT = {"int8": 1.0, "nf4": 0.57, "fp4": 0.57}
QUANTIZER_PACKAGES = {"gptq": "optimum gptqmodel", "awq": "gptqmodel"}


def choose_device(device: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        return next(name for name, there in present.items() if there)
    if not present.get(device.split(":")[0]):
        raise InputError(f"This machine has no device '{device}'. Use model.device=auto.")
    return device


def choose_dtype(dtype: str, device: str) -> str:
    if dtype != "auto":
        return dtype
    if device == "cpu":
        return "float32"
    return "bfloat16" if device == "mps" or torch.cuda.is_bf16_supported() else "float16"


def free_bytes(device: str) -> int:
    if device == "cuda":
        return sum(torch.cuda.mem_get_info(index)[0] for index in range(torch.cuda.device_count()))
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0]
    # psutil sees the host's memory, not a container's limit.
    limit = Path("/sys/fs/cgroup/memory.max")
    cap = limit.read_text().strip() if limit.is_file() else "max"
    available = psutil.virtual_memory().available
    return min(available, int(cap) - psutil.Process().memory_info().rss) if cap.isdigit() else available


def lacks_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "memory" in str(error)


def weights_bytes(network: Any) -> int:
    """With the scales of 4-bit weights, which transformers' own count leaves out."""
    states = (getattr(weight, "quant_state", None) for weight in network.parameters())
    return network.get_memory_footprint() + sum(state.absmax.nbytes for state in states if state is not None)


def auto_class(config: Any) -> Any:
    if sees_images(config):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM


def _check_memory(name: str, skeleton: Any, quantization: str, dtype: str, device: str) -> None:
    full = getattr(torch, dtype).itemsize
    embeddings = skeleton.get_input_embeddings().weight.numel()
    bits = next((int(bits) for bits in "2348" if quantization.endswith(f"{bits}bit")), 8 * full)
    need = embeddings * full + (skeleton.num_parameters() - embeddings) * BYTES_PER_WEIGHT.get(quantization, bits / 8)
    if need > (free := free_bytes(device)):
        raise InputError(
            f"{name} needs about {need / 2**30:.1f} GB for its weights and {free / 2**30:.1f} GB is free on "
            f"{device}. Use quantization=nf4, model.dtype=bfloat16 or a smaller model."
        )


def _bitsandbytes(quantization: str, dtype: str) -> Any:
    if quantization == "int8":
        return transformers.BitsAndBytesConfig(load_in_8bit=True)
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type=quantization, bnb_4bit_compute_dtype=getattr(torch, dtype)
    )


def load_network(source: Source, config: Any, quantization: str, dtype: str, device: str, trust: bool) -> Any:
    extra: dict[str, Any] = dict(source.pin)
    if quantization != "none" and not saved_quantization(config):
        extra["quantization_config"] = _bitsandbytes(quantization, dtype)
    try:
        with torch.device("meta"):
            skeleton = auto_class(config).from_config(config, trust_remote_code=trust)
        _check_memory(source.name, skeleton, quantization, dtype, device)
        network, report = auto_class(config).from_pretrained(
            source.name,
            dtype=getattr(torch, dtype),
            device_map="auto" if device == "cuda" else device,
            trust_remote_code=trust,
            output_loading_info=True,
            **extra,
        )
    except InputError:
        raise
    except ImportError as error:
        packages = QUANTIZER_PACKAGES.get(quantization.split("-")[0])
        fix = f"Run: pip install {packages}" if packages else first_line(error)
        raise InputError(f"{source.name} ({quantization}) needs a package that is missing. {fix}") from error
    except Exception as error:  # each weight format and quantizer has errors of its own
        raise InputError(
            f"{source.name} did not load as a language model ({first_line(error)}). Check model.name and its files."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{source.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random. "
            "Use a complete causal or encoder-decoder checkpoint."
        )
    return network.eval()


def add_adapter(network: Any, adapter: Source) -> Any:
    from peft import PeftModel

    try:
        with warnings.catch_warnings():
            # Only a warning in peft, and the base model would be audited in the adapter's name.
            warnings.filterwarnings("error", message=".*missing adapter keys.*")
            # It is about merging, which is never done here.
            warnings.filterwarnings("ignore", message=".*tied layer is part of the adapter.*")
            adapted = PeftModel.from_pretrained(network, adapter.name, **adapter.pin)
    except (RuntimeError, ValueError, OSError, UserWarning) as error:
        raise InputError(
            f"The adapter {adapter.name} does not fit this model ({first_line(error)[:200]}). "
            "Set model.name to the model that it was trained on."
        ) from error
    if adapted.active_peft_config.is_prompt_learning:
        raise InputError(f"{adapter.name} is a prompt-learning adapter. model.adapter takes LoRA adapters.")
    return adapted.get_base_model().eval()
