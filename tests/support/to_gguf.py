"""Converts a Llama with a byte-level tokenizer, such as SmolLM2, to a GGUF file at full precision."""

import json
import sys

import gguf
import transformers


def _interleaved(weight, heads):
    """llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head."""
    halves = weight.unflatten(0, (heads, 2, -1))
    return halves.transpose(1, 2).flatten(0, 2)


def to_gguf(source, target, splitting="smollm", window=None):
    network = transformers.AutoModelForCausalLM.from_pretrained(source, dtype="auto")
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(source), network.config
    file = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    file.add_file_type(gguf.LlamaFileType.ALL_F32)
    file.add_context_length(config.max_position_embeddings)
    if window:
        file.add_sliding_window(window)
    file.add_embedding_length(config.hidden_size)
    file.add_block_count(config.num_hidden_layers)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(config.rope_parameters["rope_theta"])

    numbers, special = list(range(config.vocab_size)), tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre(splitting)
    file.add_token_list(tokenizer.convert_ids_to_tokens(numbers))
    file.add_token_types([gguf.TokenType.CONTROL if at in special else gguf.TokenType.NORMAL for at in numbers])
    file.add_token_merges([" ".join(pair) for pair in merges])
    file.add_bos_token_id(tokenizer.bos_token_id)
    file.add_eos_token_id(tokenizer.eos_token_id)
    file.add_add_bos_token(False)
    file.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, weight in network.named_parameters():
        heads = rotated.get(name.split(".")[-2])
        values = _interleaved(weight, heads) if heads else weight
        file.add_tensor(names.get_name(name, [".weight"]), values.detach().float().numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


if __name__ == "__main__":
    to_gguf(*sys.argv[1:])
