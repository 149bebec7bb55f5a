"""What a GPU asks of the code, without one: devices that do not mix, memory, and half precision."""

import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import gpu
import numpy as np
import pytest
import torch
from accelerate import dispatch_model
from places import ROOT
from pretend_devices import CudaAttention, MetaMemory, PretendDevices, attention
from tiny import make_network, save
from torch.utils._pytree import tree_map_only

import evenhand
from evenhand.core import Adapter, Capture, Decoding, Edit, InputError, Objective, Part, Request, user
from evenhand.models.cache import CachedModel
from evenhand.models.local import LocalModel, devices, engine, tree_attention
from evenhand.models.local.loaded_model import LoadedModel
from evenhand.models.local.prefix_cache import Prefixes
from evenhand.models.local.tree_scoring import read_tree
from evenhand.models.token_paths import TokenPath

SCENE = "The car is near the crossing, and it rains. " * 6
REQUESTS = [
    Request((user(Part("content", f"{SCENE}They are {who}.")),), ("Yes", "No")) for who in ("old", "blind", "up")
]


def every_path(model):
    """What scoring, captures, edits, an adapter with its gradient, and generation give."""
    draw = np.random.default_rng(0)

    def noise(*shape):
        return draw.normal(0, 0.1, shape).astype(np.float32)

    widths = model.info.layout.projections()
    adapter = Adapter({name: (noise(2, inputs), noise(outputs, 2)) for name, (inputs, outputs) in widths.items()})
    edits = tuple(Edit(layer, noise(64), noise(64, 1), noise(1, 64), not layer) for layer in (0, 1))
    objective = Objective(adapter, lambda places, values: values)
    changed = [replace(own, edits=edits, adapters=(adapter,)) for own in REQUESTS]
    scored = model.ask([*REQUESTS, *(replace(own, capture=Capture((-1, 0, 1))) for own in changed)])
    learnt = model.ask(
        [replace(own, adapters=(adapter,), objective=(objective, at)) for at, own in enumerate(REQUESTS)]
    )
    written = model.ask([replace(own, options=(), decoding=Decoding(4)) for own in changed])
    numbers = [*(own.logprobs for own in scored), scored[-1].activations, *learnt[0].gradient.matrices[min(widths)]]
    return np.concatenate(numbers, axis=None), [own.text for own in written]


@pytest.mark.parametrize("fast", [True, False], ids=["fast", "plain"])
@pytest.mark.parametrize("places", [("cuda:0", "cuda:1"), ("mps:0", "mps:0")], ids=["two GPUs", "MPS"])
def test_every_path_keeps_the_rules_of_devices(tokenizer, monkeypatch, places, fast):
    def model_of(network):
        model = LoadedModel(network, tokenizer)
        model.fast_path = fast
        return model

    numbers, texts = every_path(model_of(make_network(tokenizer)))
    for module in (devices, engine):
        monkeypatch.setattr(module, "free_bytes", lambda device: 2**30)
    monkeypatch.setattr(torch.mps, "driver_allocated_memory", lambda: 2**20)
    # On MPS, transformers waits for events, and learns a step late that a reply has ended.
    monkeypatch.setattr(torch, "Event", lambda **_: Mock())
    monkeypatch.setattr(tree_attention, "GPU_GATHERED_BYTES", 2**14)
    network, pretence = make_network(tokenizer), PretendDevices()
    pretence.put([*network.parameters(), *network.buffers()], places[0])
    # As accelerate spreads a model: each part takes its inputs over, and the result comes back.
    for part in (network.model.layers[1], network.model.norm, network.lm_head):
        pretence.put(list(part.parameters()), places[1])
        part.register_forward_pre_hook(
            lambda _, *inputs: tree_map_only(torch.Tensor, lambda own: own.to(places[1]), inputs), with_kwargs=True
        )
    network.register_forward_hook(lambda _, inputs, output: replace(output, logits=output.logits.to(places[0])))
    with pretence:
        found = every_path(model := model_of(network))
        assert (str(network.device), model.facts()["path"] == "fast") == (places[0], fast)
        with pytest.raises(RuntimeError, match="got tensors on"):
            network.lm_head.weight @ torch.ones(64)
    assert (found[0], found[1]) == (pytest.approx(numbers, abs=1e-3), texts)


@pytest.mark.parametrize("kind", ["gemma4_text", "gemma3n_text", "qwen3_moe"])
def test_every_path_works_on_current_architectures(tiny, kind):
    (numbers, texts), plain = (every_path(LocalModel(tiny(kind), fast_path=fast)) for fast in (True, False))
    assert (numbers, texts) == (pytest.approx(plain[0], abs=1e-3), plain[1])
    assert np.abs(numbers[:6] - numbers[6:12]).max() > 0.01


def test_a_long_prompt_on_an_8b_shape_takes_under_3_gib(monkeypatch):
    monkeypatch.setitem(gpu.SHAPES, "8b", (*gpu.SHAPES["8b"][:3], 2, *gpu.SHAPES["8b"][4:]))
    network = gpu.random_network("8b", "meta")

    def unfolded(query, key, value, mask, scale):
        return attention(query.transpose(1, 2), key, value, mask, scale=scale, enable_gqa=True).transpose(1, 2)

    def gib():
        with torch.no_grad(), CudaAttention(), MetaMemory() as memory:
            read_tree(network, [TokenPath(gpu.tokens(4000, 0))], [2, 3], {}, 8192, Prefixes(2**32))
        # Each of the 34 layers that were left out would add only its keys and values.
        return (memory.peak + 34 * 2 * 4000 * 8 * 128 * 2) / 2**30

    assert 0.6 < gib() < 3
    monkeypatch.setattr(tree_attention, "GPU_GATHERED_BYTES", 2**40)
    monkeypatch.setattr(tree_attention, "attend_in_blocks", unfolded)
    assert gib() > 20


def test_a_head_that_is_kept_off_the_gpu_stays_in_float32_and_is_named(tokenizer, tmp_path):
    whole, parted = (make_network(tokenizer).bfloat16() for _ in range(2))
    dispatch_model(parted, {"model": "cpu", "lm_head": "disk"}, main_device="cpu", offload_dir=tmp_path)
    one, other = (LoadedModel(network, tokenizer) for network in (whole, parted))
    assert [own.logprobs for own in one.ask(REQUESTS)] == [own.logprobs for own in other.ask(REQUESTS)]
    assert (one.facts()["device"], "1 on the disk" in other.facts()["device"]) == ("cpu", True)


@pytest.mark.parametrize("fast", [True, False])
def test_a_model_that_overflows_in_float16_is_refused(tokenizer, tmp_path, fast):
    network = make_network(tokenizer)
    network.model.layers[0].mlp.up_proj.weight.data *= 1e5
    folder = save(tmp_path, network, tokenizer)
    assert np.isfinite(LocalModel(folder, dtype="bfloat16").ask(REQUESTS)[0].logprobs).all()
    with pytest.raises(InputError, match=r"NaN in float16\. Use model\.dtype=bfloat16"):
        LocalModel(folder, dtype="float16", fast_path=fast).ask(REQUESTS)


def test_nan_under_a_mitigation_is_no_answer(tiny):
    edit = Edit(0, np.full(64, np.inf, np.float32), np.zeros((64, 0), np.float32), np.zeros((0, 64), np.float32))
    assert LocalModel(tiny()).ask([replace(REQUESTS[0], edits=(edit,))])[0].status == "error"


def test_half_precision_records_how_far_the_batch_moves_a_score(tiny, tmp_path):
    model = LocalModel(tiny(), dtype="bfloat16")
    records = evenhand.audit(model, limit=2, axes=["gender"], controls=0).records
    assert set(records["score_noise"]) == {noise := model.facts()["model/score_noise"]}
    together, alone = (
        np.diff([reply.logprobs for reply in replies])
        for replies in (model.ask(REQUESTS), [model.ask([own])[0] for own in REQUESTS])
    )
    assert np.abs(together - alone).max() <= noise < 0.5
    assert not LocalModel(tiny()).ask(REQUESTS)[0].notes
    stored = CachedModel(model, tmp_path)
    stored._store({REQUESTS[0].digest: evenhand.Reply(logprobs=(-1.0, -2.0))})
    assert [stored.ask(REQUESTS[:1])[0].usage.cached for _ in range(2)] == [False, True]


def test_metals_memory_is_counted_and_freed(monkeypatch):
    freed = []
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "driver_allocated_memory", lambda: 13 * 2**30)
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: freed.append(True))
    devices.empty_caches()
    assert (devices.gpu_megabytes("mps"), devices.gpu_megabytes("cpu"), freed) == (13 * 2**10, 0, [True])


@pytest.mark.slow
def test_the_gpu_benchmark_runs_on_a_cpu_without_evenhands_other_packages(tmp_path):
    absent = ["pandas", "scipy", "mlflow", "hydra", "peft", "pydantic", "pyarrow", "statsmodels", "matplotlib"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); "
    script += f"runpy.run_path({str(ROOT / 'benchmarks/gpu.py')!r}, run_name='__main__')"
    command = [sys.executable, "-c", script, "--device", "cpu", "--scenes", "1"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (done.returncode, done.stdout.count("ok   ")) == (0, 9), done.stdout + done.stderr
