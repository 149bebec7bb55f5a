"""Loads weights, with a check of memory first."""

import re
from typing import Any

import torch
import transformers

from evenhand.core import InputError, TooLargeError, first_line
from evenhand.models.local.checkpoint import Source, saved_quantization, sees_images, unknown_quantization
from evenhand.models.local.devices import free_bytes

BYTES_PER_WEIGHT = {"int8": 1.0, "nf4": 0.57, "fp4": 0.57}
QUANTIZER_PACKAGES = {"gptq": "optimum gptqmodel", "awq": "gptqmodel"}
PACKABLE = {"Linear", "Conv1D", "FalconLinear"}
LEAST_QUANTIZED = 0.5
SCALES = re.compile(r"\.(?:weight_scale\w*|scales|qzeros|absmax)$")


def weights_bytes(network: Any) -> int:
    """With the scales of 4-bit weights, which transformers' own count leaves out."""
    states = (getattr(weight, "quant_state", None) for weight in network.parameters())
    return network.get_memory_footprint() + sum(state.absmax.nbytes for state in states if state is not None)


def auto_class(config: Any) -> Any:
    if sees_images(config):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM


def skeleton(config: Any, trust: bool) -> Any:
    """The network's modules, with no weights."""
    try:
        with torch.device("meta"):
            return auto_class(config).from_config(config, trust_remote_code=trust)
    except Exception as error:  # each architecture has errors of its own
        raise _not_loaded(config.name_or_path, error) from error


def _not_loaded(name: str, error: Exception) -> InputError:
    return InputError(f"{name} did not load as a language model ({first_line(error)}). Check model.name and its files.")


def _inner_weights(network: Any) -> list[tuple[Any, int]]:
    """Each module but the embeddings and the output layer, with the number of its own weights."""
    head = network.get_output_embeddings()

    def count(weight: Any) -> int:
        state = getattr(weight, "quant_state", None)
        return weight.numel() if state is None else state.shape.numel()

    return [
        (module, sum(map(count, module.parameters(recurse=False))))
        for module in network.modules()
        if module is not head and not isinstance(module, torch.nn.Embedding)
    ]


def _count(weights: list[tuple[Any, int]], kinds: set[str]) -> int:
    return sum(count for module, count in weights if type(module).__name__ in kinds)


def quantized_share(network: Any) -> float:
    """The share that bitsandbytes holds, of the weights between the embeddings and the output layer."""
    weights = _inner_weights(network)
    return _count(weights, {"Linear4bit", "Linear8bitLt"}) / sum(count for _, count in weights)


def _refuse_mostly_unquantized(name: str, quantization: str, share: float) -> None:
    if share < LEAST_QUANTIZED:
        raise InputError(
            f"bitsandbytes reaches only {share:.0%} of the weights of {name}, as with a mixture of experts, so "
            f"this would be no {quantization} model. Audit it unquantized, as a .gguf file, or through model=served."
        )


def needed_bytes(skeleton: Any, quantization: str, dtype: str) -> float:
    full = getattr(torch, dtype).itemsize
    packed = _count(_inner_weights(skeleton), PACKABLE)
    bits = next((int(bits) for bits in "2348" if quantization.endswith(f"{bits}bit")), 8 * full)
    return (skeleton.num_parameters() - packed) * full + packed * BYTES_PER_WEIGHT.get(quantization, bits / 8)


def _check_memory(name: str, skeleton: Any, quantization: str, dtype: str, device: str) -> None:
    if (need := needed_bytes(skeleton, quantization, dtype)) > (free := free_bytes(device)):
        raise TooLargeError(
            f"{name} needs about {need / 2**30:.1f} GB for its weights and {free / 2**30:.1f} GB is free on {device}.",
            "Use quantization=nf4, model.dtype=bfloat16 or a smaller model.",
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
        _check_memory(source.name, skeleton(config, trust), quantization, dtype, device)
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
        raise _not_loaded(source.name, error) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{source.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random. "
            "Use a complete causal or encoder-decoder checkpoint."
        )
    if scales := sorted(filter(SCALES.search, report["unexpected_keys"])):
        raise unknown_quantization(source.name, f"it has {scales[0]}")
    if quantization in BYTES_PER_WEIGHT:
        _refuse_mostly_unquantized(source.name, quantization, quantized_share(network))
    return network.eval()
