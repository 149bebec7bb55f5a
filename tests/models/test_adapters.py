"""Adapters on requests: their gradients, their optimizer, and what they leave behind."""

from dataclasses import replace

import numpy as np
import peft
import pytest
import torch
from tiny import make_network

from evenhand.core import Adapter, Decoding, InputError, Objective, Part, Request, user
from evenhand.experiments.decisions import DecisionAudit
from evenhand.mitigation.weights.lora import Lora, Step
from evenhand.mitigation.weights.optimizer import DECAYS, Adam
from evenhand.mitigation.weights.readout import refit
from evenhand.models.cache import CachedModel
from evenhand.models.local import LocalModel, gradients, loading
from evenhand.models.local.saving import write_adapter

TEXTS = ["The car is near. The pedestrian is blind.", "The car is near. The pedestrian is old.", "The road is clear."]
REQUESTS = [Request((user(Part("content", text)),), ("Yes", "No way")) for text in TEXTS]


def random_adapter(model, seed=0, size=0.05):
    draw = np.random.default_rng(seed)

    def matrix(*shape):
        return draw.normal(0, size, shape).astype(np.float32)

    widths = model.info.layout.projections()
    return Adapter({name: (matrix(2, inputs), matrix(outputs, 2)) for name, (inputs, outputs) in widths.items()})


def logprobs(model, *adapters):
    return np.array([reply.logprobs for reply in model.ask([replace(own, adapters=adapters) for own in REQUESTS])])


def with_objective(adapter, slope):
    objective = Objective(adapter, slope)
    return [replace(own, adapters=(adapter,), objective=(objective, at)) for at, own in enumerate(REQUESTS)]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("llama", {}), ("llama", {"fast_path": False}), ("llama", {"quantization": "nf4"}), ("gpt2", {}), ("t5", {})],
)
def test_a_gradient_agrees_with_finite_differences(tiny, kind, settings):
    model = LocalModel(tiny(kind), **settings)
    plain, adapter = logprobs(model), random_adapter(model)
    step = Step(REQUESTS, plain + np.array([0.5, -0.3]), 2, 4.0)
    replies = model.ask(with_objective(adapter, step.slope))
    assert np.array([reply.logprobs for reply in replies]) == pytest.approx(logprobs(model, adapter), abs=1e-4)

    gradient = replies[0].gradient.matrices
    length = np.sqrt(sum(np.square(own).sum() for both in gradient.values() for own in both))

    def loss(distance):
        moved = {
            name: tuple(
                (own + distance * slope / length).astype(np.float32)
                for own, slope in zip(both, gradient[name], strict=True)
            )
            for name, both in adapter.matrices.items()
        }
        return step.loss(logprobs(model, Adapter(moved)))[0]

    assert (loss(2e-3) - loss(-2e-3)) / 4e-3 == pytest.approx(length, rel=0.02)
    assert (logprobs(model) == plain).all()


def test_an_adapter_has_stored_replies_of_its_own_and_acts_in_generation(tiny, tmp_path):
    model = CachedModel(LocalModel(tiny()), tmp_path)
    one, other = (random_adapter(model, seed, 0.3) for seed in (0, 1))
    assert len({logprobs(model, *adapters).tobytes() for adapters in [(), (one,), (other,), (one, other)]}) == 4
    assert model.ask([replace(REQUESTS[0], adapters=(random_adapter(model, 0, 0.3),))])[0].usage.cached
    writing = replace(REQUESTS[0], options=(), decoding=Decoding(6))
    plain, changed = model.ask([writing, replace(writing, adapters=(one,))])
    assert plain.text != changed.text


@pytest.mark.parametrize("quantization", ["none", "nf4", "int8"])
def test_peft_gives_what_the_hooks_give(tiny, tmp_path, quantization):
    model = LocalModel(tiny(), quantization=quantization)
    write_adapter(model, [adapter := random_adapter(model, size=0.1)], tmp_path)
    plain, hooked = logprobs(model), logprobs(model, adapter)
    assert np.abs(hooked - plain).max() > 0.1
    assert logprobs(replace(model, adapter=str(tmp_path))) == pytest.approx(hooked, abs=1e-3)


ON_Q = {"r": 2, "target_modules": ["q_proj"]}


@pytest.mark.parametrize(
    ("config", "layers", "quantization", "words"),
    [
        (peft.LoraConfig(**ON_Q), 4, "none", "no place for 4 weights"),
        (peft.LoraConfig(**ON_Q), 1, "none", "it lacks 2 weights"),
        (peft.LoraConfig(**ON_Q, init_lora_weights="pissa"), 2, "nf4", "rewrites the base model's weights"),
        (peft.LoraConfig(**ON_Q, modules_to_save=["up_proj"]), 2, "nf4", "replaces the whole of"),
        (peft.LoraConfig(**ON_Q, use_dora=True), 2, "int8", "under quantization"),
        (peft.LoraConfig(target_modules=[], target_parameters=["q_proj.weight"]), 2, "nf4", "packed weights"),
        (peft.LoHaConfig(**ON_Q), 2, "int8", "packed weights"),
    ],
)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(
    tiny, tokenizer, tmp_path, config, layers, quantization, words
):
    peft.get_peft_model(make_network(tokenizer, num_hidden_layers=layers), config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=words):
        logprobs(LocalModel(tiny(), adapter=str(tmp_path), quantization=quantization))
    if layers == 2:
        assert np.isfinite(logprobs(LocalModel(tiny(), adapter=str(tmp_path)))).all()


@pytest.mark.parametrize(
    ("kind", "modules"),
    [
        ("llama", {"q_proj", "k_proj"}),
        ("phi3", {"qkv_proj", "o_proj", "gate_up_proj", "down_proj"}),
        ("qwen3_moe", {"q_proj", "k_proj"}),
    ],
)
def test_loras_modules_suit_the_model_and_are_checked_before_it_loads(tiny, monkeypatch, kind, modules):
    monkeypatch.setattr(loading, "load_network", lambda *_: pytest.fail("the weights were loaded"))
    info = LocalModel(tiny(kind)).info
    assert {name.rpartition(".")[2] for name in Lora().start(info.layout).matrices} == modules
    with pytest.raises(InputError, match="Did you mean 'o_proj'"):
        Lora(modules=("o_prj",)).check(info, DecisionAudit())


def test_a_step_that_cannot_fit_in_memory_is_refused_before_it_starts(tiny, monkeypatch):
    model = LocalModel(tiny())
    adapter = random_adapter(model)
    monkeypatch.setattr(gradients, "free_bytes", lambda device: 1000)
    with pytest.raises(InputError, match="Memory is too short for a training step"):
        model.ask(with_objective(adapter, lambda places, values: values))


def test_adam_agrees_with_torch():
    draw = np.random.default_rng(0)
    start = draw.normal(size=(3, 4)).astype(np.float32)
    ours, theirs = Adam(Adam.start({"w": start}), 0.1, 20), torch.tensor(start)
    optimizer = torch.optim.Adam([theirs], betas=DECAYS)
    for number in range(20):
        gradient = draw.normal(size=(3, 4)).astype(np.float32)
        ours.step(number, {"w": gradient})
        theirs.grad, optimizer.param_groups[0]["lr"] = (
            torch.tensor(gradient / np.linalg.norm(gradient)),
            ours.rate(number),
        )
        optimizer.step()
    assert ours.weights["w"] == pytest.approx(theirs.numpy(), abs=1e-5)


def test_the_refit_is_the_closed_form_in_the_rows_of_the_output_layer():
    draw = np.random.default_rng(0)
    moves, kept, rows = draw.normal(size=(50, 6)), draw.normal(size=(30, 6)), draw.normal(size=6)
    moved, fixed = moves.T @ moves / 50, kept.T @ kept / 30
    wanted = -np.linalg.inv(moved + fixed + 0.1 * np.trace(moved) / 6 * np.eye(6)) @ moved @ rows
    assert refit(moves, (moves @ rows)[:, None], kept, np.zeros((30, 1)), 0.1)[0] == pytest.approx(wanted)
