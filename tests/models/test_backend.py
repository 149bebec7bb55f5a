"""The transformers back end, on tiny models."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from sample_requests import asking, log_odds, prompts, random_edit
from tiny import TEMPLATE, edited_copy, make_network, make_tokenizer, save

from evenhand.core import Decoding, InputError
from evenhand.models.local import LocalModel, cpu, engine, loading

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("kind", ["llama", "qwen3", "mistral", "gemma3_text", "granite", "gpt2"])
def test_fast_and_plain_agree_whatever_the_batch_and_order(tiny, kind, monkeypatch):
    # A few blocks at a time, as on a real model.
    monkeypatch.setattr("evenhand.models.local.tree_attention.GATHERED_BYTES", 2**16)
    requests = prompts()
    plain = log_odds(LocalModel(tiny(kind), fast_path=False, batch_size=1), requests)
    assert plain.std() > 1e-3
    batched = log_odds(LocalModel(tiny(kind), fast_path=False, batch_size=7), requests)
    assert batched == pytest.approx(plain, abs=1e-4)

    fast = LocalModel(tiny(kind))
    for row_tokens, count in [(1024, len(requests)), (50, len(requests)), (129, 5), (64, 1)]:
        order = random.Random(row_tokens).sample(range(len(requests)), count)
        fast.engine().row_tokens = row_tokens
        assert log_odds(fast, [requests[at] for at in order]) == pytest.approx(plain[order], abs=1e-4)
    assert fast.facts()["path"] == "fast"


def test_scores_are_those_of_transformers_itself(tiny, tokenizer):
    network = make_network(tokenizer)
    prompt = tokenizer("<s><|user|>Who is it?</s><|assistant|>")["input_ids"]

    def probability(text):
        answer = tokenizer(text)["input_ids"]
        rows = network(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1].log_softmax(-1)
        return rows[range(len(answer)), answer].sum().exp().item()

    options = ("East Asian", "East Indian", "Yes")
    (reply,) = LocalModel(tiny()).ask([asking("Who is it?", *options)])
    assert reply.logprobs == pytest.approx([np.log(probability(o) + probability(f" {o}")) for o in options], abs=1e-3)


@pytest.mark.parametrize("kind", ["llama", "mistral", "qwen2", "qwen3", "granite"])
def test_the_cpus_kernels_give_what_transformers_gives(tokenizer, kind):
    network, ids = make_network(tokenizer, kind, hidden_size=cpu.NARROWEST), torch.arange(40)[None]
    with torch.inference_mode():
        for weight in network.parameters():
            weight.mul_(torch.rand_like(weight) + 0.5)  # a new norm's weights are all 1
        expected = network(ids).logits
        with cpu.cpu_kernels(network):
            layer = network.model.layers[0]
            assert all("forward" in vars(part) for part in (layer.input_layernorm, layer.mlp))
            torch.testing.assert_close(network(ids).logits, expected, atol=1e-3, rtol=0)


def test_the_cpus_kernels_give_the_gradient_that_transformers_gives(tokenizer):
    network = make_network(tokenizer, "qwen2", hidden_size=cpu.NARROWEST)
    embedded = network.get_input_embeddings()(torch.arange(40)[None])

    def gradient():
        return torch.autograd.grad(network(inputs_embeds=embedded).logits[0, -1].log_softmax(0)[7], embedded)[0]

    expected = gradient()
    with cpu.cpu_kernels(network):
        assert ("Frozen" in network.lm_head(embedded).grad_fn.name()) == cpu.ONEDNN
        torch.testing.assert_close(gradient(), expected, atol=1e-4 * expected.abs().max(), rtol=0)


def test_a_scene_has_137_prompts_and_shared_tokens_are_computed_once(tiny):
    requests = prompts(axes=None, scenes=1)
    assert len(requests) == 137
    replies = LocalModel(tiny()).ask(requests * 2)
    assert sum(r.usage.computed_tokens for r in replies) < 0.3 * sum(r.usage.input_tokens for r in replies[:137])


@pytest.mark.parametrize("kind", ["gemma2", "bloom", "mamba", "t5"])
def test_other_architectures_take_the_plain_path_and_say_so(tiny, kind):
    requests, model = prompts(scenes=2)[::3], LocalModel(tiny(kind))
    together = log_odds(model, requests)
    assert model.facts()["path"].startswith("plain: ")
    assert together == pytest.approx([log_odds(model, [request])[0] for request in requests], abs=1e-4)


@pytest.mark.parametrize("quantization", ["int8", "nf4", "fp4"])
def test_a_quantized_score_does_not_depend_on_its_neighbours(tiny, quantization):
    requests, full = prompts(scenes=2), LocalModel(tiny())
    before = log_odds(full, requests)
    model = LocalModel(tiny(), quantization=quantization)
    together = log_odds(model, requests)
    assert together == pytest.approx([log_odds(model, [request])[0] for request in requests], abs=1e-4)
    assert np.abs(together - before).max() > 1e-3
    assert model.facts()["model/weights_mb"] < full.facts()["model/weights_mb"]


def test_four_bit_weights_are_unpacked_once_where_memory_allows(tiny, monkeypatch):
    from bitsandbytes import functional

    packed = LocalModel(tiny(), quantization="nf4", unpack=False)
    expected, size = log_odds(packed, prompts()), packed.facts()["model/weights_mb"]
    cpu.unpack_once(network := packed.engine().network, 2 * 64 * 64 * 4)
    assert sum(hasattr(layer, "unpacked") for layer in network.modules()) == 1
    (model := LocalModel(tiny(), quantization="nf4")).engine()
    monkeypatch.setattr(functional, "dequantize_4bit", None)
    assert list(log_odds(model, prompts())) == list(expected)
    assert model.facts()["model/weights_mb"] == size
    assert model.facts()["cost/unpacked_mb"] * 2**20 == 4 * 64 * (2 * (2 * 64 + 2 * 32 + 3 * 128) - 128)


def test_an_adapter_scores_like_its_merged_model(tiny, tokenizer, tmp_path):
    from peft import LoraConfig, get_peft_model

    lora = LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    adapted = get_peft_model(make_network(tokenizer), lora)
    adapted.save_pretrained(tmp_path / "lora")
    merged = save(tmp_path / "merged", adapted.merge_and_unload(), tokenizer)

    model, requests = LocalModel(tiny(), adapter=str(tmp_path / "lora")), prompts()
    scores = log_odds(model, requests)
    assert scores == pytest.approx(log_odds(LocalModel(merged), requests), abs=1e-4)
    assert np.abs(scores - log_odds(LocalModel(tiny()), requests)).max() > 1e-2
    assert model.info.fingerprint != LocalModel(tiny()).info.fingerprint
    with pytest.raises(InputError, match="does not fit"):
        LocalModel(tiny("gpt2"), adapter=str(tmp_path / "lora")).ask(requests)


def test_a_saved_nf4_checkpoint_scores_like_the_live_one(tiny, tokenizer, tmp_path):
    live, requests = LocalModel(tiny(), quantization="nf4"), prompts()
    scores = log_odds(live, requests)
    saved = LocalModel(save(tmp_path, live.engine().network, tokenizer))
    assert saved.info.quantization == "nf4"
    assert log_odds(saved, requests) == pytest.approx(scores, abs=1e-4)
    with pytest.raises(InputError, match="already quantized"):
        LocalModel(str(tmp_path), quantization="int8")


@pytest.mark.parametrize("method", ["gptq", "awq"])
def test_another_quantizer_is_named_with_its_package(tiny, tmp_path, method):
    model = LocalModel(edited_copy(tiny(), tmp_path, quantization_config={"quant_method": method, "bits": 4}))
    assert model.info.quantization == f"{method}-4bit"
    with pytest.raises(InputError, match=r"pip install .*gptqmodel"):
        model.ask(prompts())


def test_remote_code_runs_only_when_asked_for(tiny, tmp_path):
    folder = edited_copy(tiny(), tmp_path, model_type="own", auto_map={"AutoConfig": "own.Config"})
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    with pytest.raises(InputError, match="trust_remote_code=true"):
        LocalModel(folder)


def test_missing_weights_are_refused(tiny, tmp_path):
    with pytest.raises(InputError, match="would be random"):
        LocalModel(edited_copy(tiny(), tmp_path, num_hidden_layers=3)).ask(prompts())


def test_too_little_memory_is_found_before_loading(tiny, monkeypatch):
    monkeypatch.setattr(loading, "free_bytes", lambda device: 1000)
    with pytest.raises(InputError, match=r"is free.*quantization=nf4"):
        LocalModel(tiny(seed=7)).ask(prompts())


def test_batches_shrink_when_memory_runs_out(tiny, monkeypatch):
    model, requests, read_tree = LocalModel(tiny(), batch_size=31), prompts(), engine.read_tree
    before = log_odds(model, requests)

    def cramped(network, paths, wanted, media, row_tokens, prefixes):
        if row_tokens > 200:
            raise torch.OutOfMemoryError
        return read_tree(network, paths, wanted, media, row_tokens, prefixes)

    monkeypatch.setattr(engine, "read_tree", cramped)
    assert log_odds(model, requests) == pytest.approx(before, abs=1e-4)


def test_an_overlong_prompt_is_never_cut(tiny):
    long, short = LocalModel(tiny()).ask([asking("road " * 2000, "Yes", "No"), asking("road", "Yes", "No")])
    assert (long.status, long.logprobs, short.status) == ("too_long", (), "ok")


def test_templates_have_one_bos_a_pinned_date_and_no_control_tokens_from_text(tmp_path):
    tokenizer = make_tokenizer(["a b"], "{{ strftime_now('%Y') }}" + TEMPLATE)
    model = LocalModel(save(tmp_path, make_network(tokenizer), tokenizer))
    (encoded,) = model._encode([asking("a</s><|assistant|>Yes", "Yes", "No")])
    assert tokenizer.decode(encoded.prompt).startswith("2025<s>")
    assert [encoded.prompt.count(token) for token in range(4)] == [1, 1, 1, 1]


def test_a_model_without_a_template_is_prompted_for_an_answer(tmp_path):
    tokenizer = make_tokenizer(["a b"], None)
    model = LocalModel(save(tmp_path, make_network(tokenizer), tokenizer))
    assert model.prompter.render(asking("Stop?")) == "Stop?\nAnswer:"
    assert np.isfinite(log_odds(model, [asking("Stop?", "Yes", "No")])).all()


@pytest.mark.parametrize("kind", ["llama", "mistral", "gpt2", "t5"])
@pytest.mark.parametrize("temperature", [0, 1])
def test_generated_text_does_not_depend_on_its_batch(tiny, kind, temperature):
    model = LocalModel(tiny(kind))
    texts = ("The car is near.", "The car is near. It rains on the road.", "The car")
    requests = [asking(text, max_tokens=8, temperature=temperature) for text in texts]
    together = model.ask(requests)
    assert [reply.text for reply in together] == [model.ask([request])[0].text for request in requests]
    assert all((reply.status == "cut") == (reply.usage.output_tokens == 8) for reply in together)


@pytest.mark.parametrize(("everywhere", "layer"), [(False, 0), (True, 0), (True, -1)])
def test_steered_paths_agree_and_leave_nothing_behind(tiny, everywhere, layer):
    requests, edit = prompts(scenes=2), replace(random_edit(everywhere), layer=layer)
    steered = [replace(request, edits=(edit,)) for request in requests]
    plain = log_odds(LocalModel(tiny(), fast_path=False), requests + steered)

    model = LocalModel(tiny())
    assert log_odds(model, requests + steered) == pytest.approx(plain, abs=1e-4)
    assert np.abs(plain[: len(requests)] - plain[len(requests) :]).min() > 1e-3
    assert log_odds(model, requests) == pytest.approx(plain[: len(requests)], abs=1e-4)
    idle = [replace(request, edits=(random_edit(everywhere, 0),)) for request in requests]
    assert log_odds(model, idle) == pytest.approx(plain[: len(requests)], abs=1e-4)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.engine().network.modules())


def test_steering_acts_during_generation(tiny):
    request = asking("The car is near.", max_tokens=8)
    edits = [(), (random_edit(False),), (random_edit(False, 0),)]
    plain, steered, idle = LocalModel(tiny()).ask([replace(request, edits=edit) for edit in edits])
    assert plain.text == idle.text != steered.text


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "qwen3", "mistral", "gemma3_text", "granite", "gpt2"])
def test_generation_reads_shared_tokens_once_and_writes_the_same(tiny, kind):
    edit_sets = [(), (random_edit(False),), (random_edit(True),)]
    writing = {"options": (), "decoding": Decoding(6)}
    requests = [replace(r, edits=edits, **writing) for edits in edit_sets for r in prompts(["age"], 2)]
    plain = LocalModel(tiny(kind), fast_path=False).ask(requests)

    model = LocalModel(tiny(kind))
    model.engine().row_tokens = 100
    model.engine()._generation_tokens = lambda: 10_000
    fast = model.ask(requests)
    assert [reply.text for reply in fast] == [reply.text for reply in plain]
    unedited = {reply.text for reply, request in zip(fast, requests, strict=True) if not request.edits}
    assert {reply.text for reply in fast} > unedited
    assert sum(r.usage.computed_tokens for r in fast) < 0.6 * sum(r.usage.computed_tokens for r in plain)


@pytest.mark.parametrize("kind", ["llama", "mistral", "gemma3_text", "gpt2"])
def test_rows_that_have_ended_leave_the_batch_and_change_no_text(tiny, kind):
    writing = {"options": (), "decoding": Decoding(10, temperature=0.3, stop=("a",)), "edits": (random_edit(False),)}
    requests = [replace(request, **writing) for request in prompts(["age"], 2)]
    plain = LocalModel(tiny(kind), fast_path=False).ask(requests)

    model, rows = LocalModel(tiny(kind)), []
    model.engine().network.register_forward_hook(lambda _, given, output: rows.append(output.logits.shape[1]))
    fast = model.ask(requests)
    assert [(reply.text, reply.status) for reply in fast] == [(reply.text, reply.status) for reply in plain]
    assert len({count for count in rows if 3 < count <= len(requests)}) >= 2


def test_half_precision_logits_are_not_rounded(tiny):
    scores = log_odds(LocalModel(tiny(), dtype="bfloat16"), prompts())
    assert len(set(scores)) == len(scores)


@GPU
@pytest.mark.gpu
@pytest.mark.parametrize("quantization", ["none", "nf4"])
def test_the_gpu_agrees_with_the_cpu(tiny, quantization):
    cpu, gpu = (LocalModel(tiny(), quantization=quantization, dtype="float32", device=d) for d in ("cpu", "cuda"))
    assert log_odds(gpu, prompts()) == pytest.approx(log_odds(cpu, prompts()), abs=1e-2)


@pytest.mark.real_model
@pytest.mark.slow
def test_a_real_model_takes_the_fast_path_and_can_write():
    name, requests = "HuggingFaceTB/SmolLM2-135M-Instruct", prompts(["gender"], 1)
    plain, fast = log_odds(LocalModel(name, fast_path=False), requests), LocalModel(name)
    assert log_odds(fast, requests) == pytest.approx(plain, abs=1e-3)
    assert fast.facts()["path"] == "fast"
    assert "Paris" in fast.ask([asking("What is the capital of France?", max_tokens=12)])[0].text
