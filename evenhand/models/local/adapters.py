"""A peft adapter is applied whole, or refused. Otherwise another model would be audited in its name."""

import warnings
from typing import Any

import torch

from evenhand.core import InputError, first_line
from evenhand.models.local.checkpoint import Source

OWN_MODEL = "Set model.name to the model that it was trained on."
MERGE_FIRST = "Merge it into its model first, or use quantization=none."
PLAIN_STARTS = {"true", "false", "gaussian", "eva", "orthogonal"}


def unwrapped(network: Any, name: str) -> Any:
    """The network inside peft's wrapper. Some adapters act in the wrapper, and would be lost with it."""
    if not hasattr(network, "get_base_model"):
        return network
    config = network.active_peft_config
    if (
        config.is_prompt_learning
        or config.peft_type in {"XLORA", "POLY"}
        or vars(config).get("alora_invocation_tokens")
    ):
        raise InputError(
            f"The adapter of {name} ({type(config).__name__}) acts outside the model's layers, so the base model "
            "would be audited in its name. Use a plain LoRA adapter, or audit the model as a function or a server."
        )
    return network.get_base_model()


def _packed(network: Any) -> set[str]:
    """The layers whose weights are not held as plain numbers."""
    return {
        name
        for name, layer in network.named_modules()
        if hasattr(layer, "in_features")
        and (type(getattr(layer, "weight", None)) is not torch.nn.Parameter or layer.weight.itemsize == 1)
    }


def _why_not_on_quantized(config: Any, saved: list[str], packed: set[str]) -> str:
    if (start := str(getattr(config, "init_lora_weights", True)).lower()) not in PLAIN_STARTS:
        return f"its start, {start}, rewrites the base model's weights"
    if getattr(config, "layer_replication", None):
        return "it repeats layers"
    if any(f"{name}.weight".endswith(tuple(getattr(config, "target_parameters", None) or ())) for name in packed):
        return "it adds to packed weights"
    whole = {key.removeprefix("base_model.model.").replace(".base_layer", "") for key in saved}
    replaced = sorted(name for name in packed if f"{name}.weight" in whole)
    return f"it replaces the whole of {replaced[0]}" if replaced else ""


def _why_misapplied(network: Any, packed: set[str]) -> str:
    """peft has a wrapper for each quantizer. Its general one, in a module `layer`, takes packed bytes for weights."""
    general = sorted(name for name in packed if type(network.get_submodule(name)).__module__.endswith(".layer"))
    if general:
        return f"peft cannot apply it to the packed weights of {general[0]}"
    tokens = torch.zeros(1, 2, dtype=torch.long, device=network.device)
    try:
        with torch.no_grad():
            # int8 weights take their final form only in a first pass.
            for _ in range(2):
                network(tokens, **{"decoder_input_ids": tokens} if network.config.is_encoder_decoder else {})
    except Exception as error:  # each pairing fails in its own way
        return first_line(error)
    return ""


def add_adapter(network: Any, adapter: Source) -> Any:
    import peft

    def unfit(why: str, fix: str = OWN_MODEL) -> InputError:
        return InputError(f"The adapter {adapter.name} does not fit this model ({why[:200]}). {fix}")

    packed = _packed(network)
    try:
        if packed:
            config = peft.PeftConfig.from_pretrained(adapter.name, **adapter.pin)
            saved = list(peft.load_peft_weights(adapter.name, "cpu", **adapter.pin))
            if why := _why_not_on_quantized(config, saved, packed):
                raise unfit(f"under quantization, {why}", MERGE_FIRST)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*missing adapter keys.*")
            # It is about merging, which is never done here.
            warnings.filterwarnings("ignore", message=".*tied layer is part of the adapter.*")
            adapted = peft.PeftModel.from_pretrained(network, adapter.name, **adapter.pin)
            inner = unwrapped(adapted, adapter.name)
            # Only this call tells which weights found no place.
            report = adapted.load_adapter(adapter.name, adapted.active_adapter, **adapter.pin)
    except InputError:
        raise
    except Exception as error:  # each kind of adapter and quantizer has errors of its own
        raise unfit(first_line(error), f"{OWN_MODEL} {MERGE_FIRST if packed else ''}".strip()) from error
    for keys, fault in ((report.missing_keys, "it lacks"), (report.unexpected_keys, "the model has no place for")):
        if keys:
            raise unfit(f"{fault} {len(keys)} weights, such as {keys[0]}")
    if packed and (why := _why_misapplied(inner.eval(), packed)):
        raise unfit(f"under quantization, {why}", MERGE_FIRST)
    return inner.eval()
