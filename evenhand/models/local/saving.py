"""Writes a mended model, or its adapter, so that plain transformers or peft loads it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftConfig, load_peft_weights
from safetensors.numpy import save_file

from evenhand.core import EMBEDDINGS, Adapter, Edit, InputError
from evenhand.models.local.adapters import OWN_MODEL, PLAIN_STARTS
from evenhand.models.local.hooks import decoder_layers
from evenhand.models.local.model import LocalModel

LORA_VARIANTS = ("rank_pattern", "alpha_pattern", "layer_replication", "alora_invocation_tokens")
EDITS_FOLD = (
    "Only two kinds of steering fold into weights, both with positions=all: any operation at the embeddings "
    "(layers=[-1]), and add at a layer. Otherwise use mitigation=lora."
)


Joined = dict[str, tuple[np.ndarray, np.ndarray]]


def joined(adapters: Sequence[Adapter]) -> Joined:
    """Changes to one module add up, so their matrices stand side by side."""
    names = dict.fromkeys(name for adapter in adapters for name in adapter.matrices)
    parts = {name: [own.matrices[name] for own in adapters if name in own.matrices] for name in names}
    return {
        name: (np.vstack([down for down, _ in own]), np.hstack([up for _, up in own])) for name, own in parts.items()
    }


def write_adapter(model: LocalModel, adapters: Sequence[Adapter], folder: Path) -> None:
    matrices = joined(adapters)
    rank, tensors = max(len(down) for down, _ in matrices.values()), {}
    for name, (down, up) in matrices.items():
        tensors[f"base_model.model.{name}.lora_A.weight"] = np.pad(down, ((0, rank - len(down)), (0, 0)))
        tensors[f"base_model.model.{name}.lora_B.weight"] = np.pad(up, ((0, 0), (0, rank - len(down))))
    base = {"base_model_name_or_path": model.name, "revision": model.revision}
    LoraConfig(r=rank, lora_alpha=rank, target_modules=list(matrices), **base).save_pretrained(folder)
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})


def read_adapter(model: LocalModel) -> Adapter:
    """Its `adapter`, which must be a plain LoRA on its linear modules."""
    source, layout = model.adapter_source, model.info.layout
    assert source and layout
    if source.has("tokenizer_config.json", "chat_template.jinja") and (
        model.prompter.template != replace(model, adapter=None).prompter.template
    ):
        raise InputError(f"{source.name} brings a chat template, which a GGUF build would lose. Merge it first.")
    config = PeftConfig.from_pretrained(source.name, **source.pin)
    saved = load_peft_weights(source.name, "cpu", **source.pin)
    tensors = {key.removeprefix("base_model.model."): own.float().numpy() for key, own in saved.items()}
    widths = layout.projections()
    pairs = {
        name: (tensors[f"{name}.lora_A.weight"], tensors[f"{name}.lora_B.weight"])
        for name in [*widths, model.head_name]
        if {f"{name}.lora_A.weight", f"{name}.lora_B.weight"} <= set(tensors)
    }
    plain = config.peft_type == "LORA" and str(config.init_lora_weights).lower() in PLAIN_STARTS
    if not plain or 2 * len(pairs) != len(tensors) or any(vars(config).get(key) for key in LORA_VARIANTS):
        raise InputError(
            f"A GGUF build takes only a plain LoRA on this model's linear layers, which {source.name} is not. "
            "Merge it into its model first."
        )
    for name, (down, up) in pairs.items():
        if widths.get(name, own := (down.shape[1], len(up))) != own:
            raise InputError(f"The adapter {source.name} does not fit this model (at {name}). {OWN_MODEL}")
    scale = np.float32(config.lora_alpha / (config.r**0.5 if config.use_rslora else config.r))
    return Adapter({name: (down, up * scale) for name, (down, up) in pairs.items()})


def refuse_unfoldable(edits: Sequence[Edit]) -> None:
    for edit in edits:
        if not edit.everywhere:
            raise InputError(f"This steering acts from the answer on, and weights act at every position. {EDITS_FOLD}")
        if edit.layer != EMBEDDINGS and edit.read.size:
            raise InputError(
                f"This steering rewrites the sum of all layers up to {edit.layer}, which passes through no weight "
                f"before the next norm. {EDITS_FOLD}"
            )


def _untie(network: Any) -> None:
    """Or a change to the output layer would change the embeddings too."""
    head = network.get_output_embeddings()
    if head.weight is network.get_input_embeddings().weight:
        if network.config.is_encoder_decoder:
            raise InputError("This model scales its output by whether its embeddings are tied. Add --adapter.")
        head.weight = torch.nn.Parameter(head.weight.clone())
        network.config.tie_word_embeddings = network.config.get_text_config().tie_word_embeddings = False


def _fold_adapter(network: Any, name: str, down: np.ndarray, up: np.ndarray) -> None:
    if (module := network.get_submodule(name)) is network.get_output_embeddings():
        _untie(network)
    change = torch.from_numpy(up) @ torch.from_numpy(down)
    module.weight += change.T if type(module).__name__ == "Conv1D" else change


def _mlp_bias(network: Any, layer: int) -> torch.Tensor:
    """The bias of what the layer adds last. Where its config allows one, the MLPs get biases of zero."""
    layers, config = decoder_layers(network), network.config.get_text_config()
    if not hasattr(config, "mlp_bias") or not hasattr(getattr(layers[layer], "mlp", None), "down_proj"):
        raise InputError("This architecture has no bias at the end of a layer to hold the vector. Use mitigation=lora.")
    config.mlp_bias = True
    for module in (module for own in layers for module in own.mlp.children()):
        if isinstance(module, torch.nn.Linear) and module.bias is None:
            module.bias = torch.nn.Parameter(module.weight.new_zeros(module.out_features))
    return layers[layer].mlp.down_proj.bias


def _fold_edit(network: Any, edit: Edit) -> None:
    shift, read, write = map(torch.from_numpy, (edit.shift, edit.read, edit.write))
    if edit.layer == EMBEDDINGS:
        _untie(network)
        embeddings, config = network.get_input_embeddings(), network.config.get_text_config()
        # Gemma and Granite scale an embedding before their first layer gets it.
        scale = float(getattr(embeddings, "embed_scale", getattr(config, "embedding_multiplier", 1)))
        rows = embeddings.weight
        rows += shift / scale - rows @ read @ write
    else:
        _mlp_bias(network, edit.layer).add_(shift)


def write_merged(model: LocalModel, adapters: Sequence[Adapter], edits: Sequence[Edit], folder: Path) -> None:
    """`model` must be in float32 on the CPU: half precision would round a small change away."""
    network = model.engine().network
    try:
        with torch.no_grad():
            for name, (down, up) in joined(adapters).items():
                _fold_adapter(network, name, down, up)
            for edit in edits:
                _fold_edit(network, edit)
        network.save_pretrained(folder)
        getattr(model.prompter, "processor", model.prompter.tokenizer).save_pretrained(folder)
    finally:
        # Its weights are no longer those that its fingerprint names.
        model.release()
