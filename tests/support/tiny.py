"""Tiny real transformers and pictures, built on the spot."""

import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from evenhand.experiments.decisions.scenes.builtin import jaad_scenes
from evenhand.experiments.inputs import DATA

TEMPLATE = (
    "<s>{% for m in messages %}<|{{ m.role }}|>{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
SPECIAL = ["<s>", "</s>", "<|user|>", "<|assistant|>"]
SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.1,
}
GEMMA = SIZES | {"head_dim": 16, "sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}
GEMMA |= {"vocab_size_per_layer_input": 1200, "hidden_size_per_layer_input": 8}
ARCHITECTURES = {
    "llama": SIZES,
    "qwen2": SIZES,
    "qwen3": SIZES | {"head_dim": 16},
    "mistral": SIZES | {"sliding_window": 12},
    "gemma3_text": SIZES
    | {"head_dim": 16, "sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]},
    "granite": SIZES | {"logits_scaling": 4.0, "attention_multiplier": 0.1},
    "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 4, "initializer_range": 0.1},
    "gemma2": SIZES | {"head_dim": 16},
    "gemma4_text": GEMMA | {"global_head_dim": 32},
    "gemma3n_text": GEMMA | {"num_kv_shared_layers": 0, "laurel_rank": 4, "activation_sparsity_pattern": [0.0, 0.0]},
    "phi3": SIZES,
    "qwen3_moe": SIZES | {"num_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
    "bloom": {"hidden_size": 64, "n_layer": 2, "n_head": 4},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "t5": {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0},
}


def make_tokenizer(texts=None, template=TEMPLATE, size=1200):
    texts = (
        texts or [scene["text"] for scene in jaad_scenes()[:150]] + [(DATA / "domains/driving.yaml").read_text()] * 5
    )
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator([*texts, *["Yes\nNo\n Yes No"] * 500], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def make_network(tokenizer, kind="llama", seed=0, **settings):
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = transformers.AutoConfig.for_model(kind, **ARCHITECTURES[kind] | ids | settings)
    torch.manual_seed(seed)
    family = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    return family.from_config(config).eval()


def save(folder, network, tokenizer):
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def edited_copy(source, target, **settings):
    shutil.copytree(source, target, dirs_exist_ok=True)
    config = Path(target) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    return str(target)


def make_vision_model(folder, tokenizer=None, sizes=()):
    """The folder of a tiny model built like SmolVLM."""
    template = TEMPLATE.replace(
        "{{ m.content }}", "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}"
    )
    pixels = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": 32}, max_image_size={"longest_edge": 32}, do_image_splitting=False
    )
    processor = transformers.Idefics3Processor(
        pixels, tokenizer or make_tokenizer(), image_seq_len=4, chat_template=template
    )
    config = transformers.Idefics3Config(
        text_config=SIZES
        | dict(sizes)
        | {"vocab_size": len(processor.tokenizer), "pad_token_id": 1, "eos_token_id": 1},
        vision_config=SIZES | dict(sizes) | {"image_size": 32, "patch_size": 8},
        image_token_id=processor.tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=1,
    )
    torch.manual_seed(0)
    return save(folder, transformers.AutoModelForImageTextToText.from_config(config), processor)


def noise(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 60, 3), np.uint8)).save(path)
    return path
