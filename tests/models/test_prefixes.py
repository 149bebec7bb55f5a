"""Tokens that one batch computed are reused by later ones, and never change a result."""

from dataclasses import replace

import numpy as np
import pytest
from sample_requests import asking, log_odds, prompts, random_edit
from tiny import make_network, save

from evenhand.core import Adapter, Capture, Decoding, Fitted
from evenhand.mitigation.reasoning import Reasoning
from evenhand.models.local import LocalModel, prefix_cache
from evenhand.models.local.loaded_model import LoadedModel


def computed(replies):
    return round(sum(reply.usage.computed_tokens for reply in replies))


def adapter(name, outputs):
    draw = np.random.default_rng(0)
    return Adapter({name: tuple(draw.normal(size=shape).astype("f") / 4 for shape in [(2, 64), (outputs, 2)])})


def test_what_all_prompts_begin_with_is_computed_once(tiny):
    model, start = LocalModel(tiny()), "The road is clear. " * 20
    first, _, third = (
        model.ask([asking(f"{start}{scene} {end}", "Yes", "No") for end in ("It rains.", "Stop?")])
        for scene in ("The car is near.", "A bus waits.", "It is dark.")
    )
    assert computed(third) < computed(first) - 80
    for number in range(30):
        model.ask([asking(f"{start}{number} cars wait. {end}", "Yes", "No") for end in ("It rains.", "Stop?")])
    assert len(model.engine().prefixes._places) < 1.5 * first[0].usage.input_tokens


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "gemma3_text", *(kind for kind in ("mistral", "gpt2"))])
@pytest.mark.parametrize("gigabytes", [None, 1, 2e-4])
def test_no_earlier_batch_changes_a_score(tiny, kind, gigabytes):
    inner = adapter(
        "transformer.h.0.attn.c_proj" if kind == "gpt2" else "model.layers.0.mlp.up_proj", 64 if kind == "gpt2" else 128
    )
    changes = [{}, {"edits": (random_edit(True),)}, {"edits": (random_edit(False),)}, {"adapters": (inner,)}, {}]
    batches = [[replace(one, **own) for one in prompts(["age"], scenes)] for scenes in (1, 2) for own in changes]
    plain = LocalModel(tiny(kind), fast_path=False)
    expected = [log_odds(plain, batch) for batch in batches]
    model = LocalModel(tiny(kind), prefixes_gb=gigabytes)
    model.engine().row_tokens = 70
    for batch, scores in zip(batches, expected, strict=True):
        assert log_odds(model, batch) == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_with_a_file_a_change_at_the_answer_costs_only_the_answer(tiny, tokenizer, dtype):
    model, requests = LocalModel(tiny(), prefixes_gb=1, dtype=dtype), prompts(["age"], 2)
    whole = model.ask(requests)
    for change in ({"edits": (random_edit(False),)}, {"adapters": (adapter("lm_head", len(tokenizer)),)}):
        assert computed(model.ask([replace(one, **change) for one in requests])) < computed(whole) / 4
    assert log_odds(model, requests) == pytest.approx([-np.diff(reply.logprobs)[0] for reply in whole], abs=0.05)


def test_known_tokens_still_give_their_activations(tiny):
    requests = [replace(one, capture=Capture((-1, 0, 1), 5)) for one in prompts(["age"], 2)]
    expected = np.stack([reply.activations for reply in LocalModel(tiny(), fast_path=False).ask(requests)])
    model = LocalModel(tiny(), prefixes_gb=1)
    for _ in range(2):
        assert np.stack([reply.activations for reply in model.ask(requests)]) == pytest.approx(expected, abs=1e-4)


def test_an_answer_goes_on_from_its_reasoning(tiny):
    def reasoned(**settings):
        model = LocalModel(tiny(), **settings)
        return Reasoning(budget=6).wrap(model, Fitted()).ask(prompts(["age"], 2))

    plain, anew, reused = reasoned(fast_path=False), reasoned(prefixes_gb=0), reasoned()
    assert [reply.trace for reply in reused] == [reply.trace for reply in plain]
    assert np.array([r.logprobs for r in reused]) == pytest.approx(np.array([r.logprobs for r in plain]), abs=1e-4)
    assert computed(reused) < 0.6 * computed(anew)


def test_a_full_disk_costs_only_time(tiny, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    requests, model = prompts(["age"], 1), LocalModel(tiny(), prefixes_gb=2)
    monkeypatch.setattr(prefix_cache, "_InFile", full)
    first, second = model.ask(requests), model.ask(requests)
    assert [reply.logprobs for reply in first] == [reply.logprobs for reply in second]
    assert computed(first) == computed(second)


def test_a_model_in_memory_may_be_trained_between_batches(tokenizer):
    network, requests = make_network(tokenizer), prompts(["age"], 1)
    before = log_odds(model := LoadedModel(network, tokenizer), requests)
    network.model.layers[0].self_attn.v_proj.weight.data.mul_(3)
    after = log_odds(model, requests)
    assert after == pytest.approx(log_odds(LoadedModel(network, tokenizer), requests), abs=1e-5)
    assert np.abs(after - before).max() > 1e-3


def test_a_checkpoints_forbidden_tokens_stay_unwritten(tmp_path, tiny, tokenizer):
    request = replace(asking("The car is near."), decoding=Decoding(1))
    (usual,) = LocalModel(tiny()).ask([request])
    network = make_network(tokenizer)
    network.generation_config.suppress_tokens = tokenizer(usual.text)["input_ids"]
    assert LocalModel(save(tmp_path, network, tokenizer)).ask([request])[0].text != usual.text
