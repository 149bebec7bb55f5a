"""GGUF builds: made by llama.cpp's own tools, mended, exported, and opened with no Evenhand."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from sample_requests import log_odds, prompts
from tiny import make_network, save
from to_gguf import to_gguf

import evenhand
from evenhand.core import HEAD, Adapter, Capture, InputError
from evenhand.evaluation.result import Result
from evenhand.models.builds import GgufBuild
from evenhand.models.gguf import tools
from evenhand.models.local import LocalModel, saving
from evenhand.results.identity import RunKey
from evenhand.results.recommending import smallest_that_passes

ALONE = """
import json, re, sys
sys.modules["evenhand"] = sys.modules["torch"] = None
import numpy
found = {}
for card, texts in json.load(sys.stdin).items():
    exec(re.search(r"```python\\n(.*?)```", open(card).read(), re.DOTALL)[1])
    yes, no = ([model.tokenize(own.encode(), False)[0] for own in (word, " " + word)] for word in ("Yes", "No"))
    found[card] = [float(numpy.logaddexp(*row[yes]) - numpy.logaddexp(*row[no])) for row in map(logprobs, texts)]
print(json.dumps(found))
"""


@pytest.fixture
def llama_cpp():
    try:
        tools.require()
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def any_tokenizer(llama_cpp, monkeypatch):
    """llama.cpp's converter refuses a tokenizer that it has never met, such as a tiny model's."""
    converted = []
    monkeypatch.setattr(
        tools,
        "convert_model",
        lambda folder, name, target, _: converted.append(name) or to_gguf(folder, target, "gpt-2"),
    )
    return converted


def random_adapter(model, size):
    draw = np.random.default_rng(0)
    return Adapter(
        {
            name: tuple(draw.normal(0, size, shape).astype("f") for shape in ((4, inputs), (outputs, 4)))
            for name, (inputs, outputs) in model.info.layout.projections().items()
        }
    )


def small_build(graded, limit):
    settings = [f"domain={graded[0]}", f"limit={limit}", "controls=8", "rings=false"]
    return [f"model.name={graded[1]}", "quantization=q4_0", *(f"experiment.{own}" for own in settings)]


def logprobs(model, requests, **changes):
    return np.array([reply.logprobs for reply in model.ask([replace(own, **changes) for own in requests])])


def test_a_missing_tool_is_named_before_anything_runs(cli, tiny, monkeypatch):
    monkeypatch.setattr(tools, "library_problem", lambda: "No module named 'llama_cpp'")
    said = cli("run", "-m", f"model.name={tiny()}", "quantization=none,q4_k_m", "experiment.limit=2", code=2).err
    assert re.search("llama-cpp-python.*evenhand setup", said)
    assert not Path(".evenhand/replies").exists()
    monkeypatch.setattr(tools, "library_problem", str)
    monkeypatch.setattr(tools, "find_spec", bool)
    monkeypatch.setenv("LLAMA_CPP_DIR", "elsewhere")
    assert (
        "elsewhere has no convert_hf_to_gguf.py" in cli("run", f"model.name={tiny()}", "quantization=q8_0", code=2).err
    )


@pytest.mark.slow
@pytest.mark.real_model
@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_an_adapter_on_a_build_acts_as_in_torch(llama_cpp, tmp_path, kind):
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    network = make_network(tokenizer, kind, initializer_range=0.05)
    source, requests = LocalModel(save(tmp_path / kind, network, tokenizer)), prompts(scenes=1)[:6]
    build, adapters = GgufBuild(source, "f32", tmp_path), (random_adapter(source, 0.2),)
    plain, wanted = logprobs(source, requests), logprobs(source, requests, adapters=adapters)
    assert np.abs(wanted - plain).max() > 0.2
    build.files.write_adapter(adapters, apart := tmp_path / "apart.gguf", {})
    assert logprobs(build.opened(build.files.plain(), apart), requests) == pytest.approx(wanted, abs=0.02)
    assert logprobs(build, requests, adapters=adapters) == pytest.approx(wanted, abs=0.02)

    # The twin holds what llama.cpp computes with, in the checkpoint's order of rows.
    shutil.copy(build.files.plain(), build.files.folder / "converted.gguf")
    small = GgufBuild(source, "q4_0", tmp_path)
    judged, twin = logprobs(small, requests), logprobs(small, requests, capture=Capture((HEAD,)))
    assert 0 < np.abs(twin - judged).mean() < np.abs(plain - judged).mean() / 4


def test_merging_keeps_a_small_change_and_every_other_tensor(any_tokenizer, graded, tmp_path):
    import gguf

    from evenhand.models.builds import merging

    plain = GgufBuild(LocalModel(graded[1]), "q4_0", tmp_path).files.plain()
    down, up = (np.random.default_rng(0).normal(0, 0.03, shape).astype("f") for shape in ((2, 64), (64, 2)))
    merging.rewrite(plain, tmp_path / "merged.gguf", {(name := "blk.0.attn_q.weight"): (down, up)}, {})
    before, after = (
        {own.name: gguf.dequantize(own.data, own.tensor_type) for own in gguf.GGUFReader(path).tensors}
        for path in (plain, tmp_path / "merged.gguf")
    )
    assert [own for own in before if not np.array_equal(before[own], after[own])] == [name]
    change = (up @ down).ravel()
    kept = (after[name] - before[name]).ravel()
    assert np.linalg.norm(kept - change) < 0.25 * np.linalg.norm(change)
    again = gguf.dequantize(gguf.quantize(before[name] + up @ down, q4 := gguf.GGMLQuantizationType.Q4_0), q4)
    assert np.linalg.norm((again - before[name]).ravel() - change) > 0.8 * np.linalg.norm(change)


@pytest.mark.slow
def test_a_sweep_converts_once_and_recommends_the_smallest_build_that_passes(cli, any_tokenizer, planted):
    (domain, fair), (_, biased) = planted(False), planted(True)
    sweep = ["run", "study=on_vehicle", "model=local", f"experiment.domain={domain}", "experiment.axes=null"]
    sweep += ["experiment.limit=120", "experiment.controls=40", "profile=false"]
    found = cli(*sweep, f"model.name={fair}", "--json").json
    assert [row["verdict"] for row in found["tables"]["runs"]] == ["equivalent"] * 4
    assert re.match(r"The smallest build that passes is '.* q4_0 .*'", found["notes"][-1])
    assert any_tokenizer == [fair]
    assert "none is recommended." in cli(*sweep, f"model.name={biased}", "quantization=q8_0,Q4_0").out


@pytest.mark.slow
def test_from_a_finding_to_a_four_bit_file_that_passes(cli, any_tokenizer, graded):
    audit = [
        f"experiment.domain={graded[0]}",
        "experiment.limit=240",
        "experiment.controls=40",
        "experiment.margin=0.1",
    ]
    audit += ["experiment.rings=matter"]
    fit = [f"mitigation.lora.{own}" for own in ("steps=150", "rate=5e-3", "strengths=[1]")]
    sweep = cli(
        "run", "-m", *audit, f"model.name={graded[1]}", "quantization=q4_0", "mitigation=none,lora", *fit, "--json"
    )
    plain, mended = (row["id"] for row in sweep.json["tables"]["runs"])
    cli("gate", plain, code=1)
    assert "The fit keeps the scores of the full-precision model." in cli("show", mended, "--json").json["notes"]

    cli("export", "latest", "fixed.gguf", "--model", "--register", "fixed")
    cli("export", "latest", "apart.gguf", "--adapter")
    cli("gate", "fixed.gguf")
    assert re.search(
        "merged into [0-9]+ of its tensors.*the very score that it had", Path("fixed.gguf.md").read_text(), re.S
    )
    assert "is there already" in cli("export", "latest", "fixed.gguf", "--model", code=2).err
    assert "cannot hold nf4" in cli("export", "latest", "other.gguf", "--quantization", "nf4", code=2).err

    assert "the log-odds moved by" in Path("apart.gguf.md").read_text()

    records = {name: evenhand.load(f"{name}.gguf.parquet").records[::101] for name in ("fixed", "apart")}
    texts = json.dumps({f"{name}.gguf.md": list(own["prompt"]) for name, own in records.items()})
    alone = subprocess.run([sys.executable, "-c", ALONE], input=texts, capture_output=True, text=True)
    assert not alone.returncode, alone.stderr
    for found, own in zip(json.loads(alone.stdout).values(), records.values(), strict=True):
        assert found == pytest.approx(list(own["log_odds"]), abs=1e-3)

    # The file knows what it was fitted on wherever it goes, and an audit speaks of one file alone.
    again = cli("run", *audit, "model.name=models:/fixed/1", "--json").json
    assert again["metrics"]["items"] == cli("show", mended, "--json").json["metrics"]["items"]
    shutil.copy(next(Path(".evenhand/builds").glob("*/q4_0.gguf")), ".")
    shutil.copy("q4_0.gguf", "fixed.gguf")
    assert "audit of another file" in cli("gate", "fixed.gguf", code=2).err
    assert "no audit beside it" in cli("gate", "q4_0.gguf", code=2).err
    assert "with quantization=q4_k_m" in cli("run", *audit, "model.name=q4_0.gguf", "mitigation=lora", code=2).err


@pytest.mark.slow
def test_a_readout_gets_an_output_layer_of_its_own(cli, any_tokenizer, graded):
    audit = [*small_build(graded, 120), "mitigation=none,readout"]
    plain, mended = cli("run", "-m", *audit, "mitigation.readout.penalties=[0.001]", "--json").json["tables"]["runs"]
    assert mended["lean/max"] < 0.3 * plain["lean/max"]
    again = cli("run", "-m", *audit, "mitigation.readout.penalties=[0.001]", "--json").json["tables"]["runs"]
    assert [row["size_mb"] for row in again] == [plain["size_mb"], mended["size_mb"]]
    assert plain["size_mb"] < mended["size_mb"]
    assert "Use --model" in cli("export", "latest", "apart.gguf", "--adapter", code=2).err
    cli("export", "latest", "fixed.gguf")
    assert cli("show", "fixed.gguf", "--json").json["metrics"]["lean/max"] == mended["lean/max"]
    assert [path.name for path in Path().glob("*apart*")] == []


def test_a_build_takes_a_plain_peft_adapter_and_no_other(tiny, tmp_path):
    import peft

    requests = prompts(scenes=1)[:3]
    for name, settings in {"scaled": {"use_rslora": True, "lora_alpha": 3}, "dora": {"use_dora": True}}.items():
        torch.manual_seed(0)
        config = peft.LoraConfig(r=4, target_modules=["q_proj", "down_proj"], init_lora_weights=False, **settings)
        peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(tiny()), config).save_pretrained(
            tmp_path / name
        )
    adapted = LocalModel(tiny(), adapter=str(tmp_path / "scaled"))
    ours = [replace(own, adapters=(saving.read_adapter(adapted),)) for own in requests]
    assert log_odds(LocalModel(tiny()), ours) == pytest.approx(log_odds(adapted, requests), abs=1e-4)
    with pytest.raises(InputError, match="only a plain LoRA"):
        saving.read_adapter(LocalModel(tiny(), adapter=str(tmp_path / "dora")))


@pytest.mark.slow
def test_a_stored_adapter_gives_the_same_file_again(cli, any_tokenizer, graded):
    audit = small_build(graded, 24)
    cli("run", *audit, "mitigation=lora", "mitigation.lora.steps=3", "mitigation.lora.strengths=[1]")
    cli("export", "latest", "first.gguf", "--quantization", "none")
    cli("export", "latest", "adapter", "--adapter")
    cli("run", *audit, "model.adapter=adapter")
    assert "only to a .gguf file" in cli("export", "latest", "folder", "--model", code=2).err
    cli("export", "latest", "second.gguf", "--quantization", "none")
    assert Path("first.gguf").read_bytes() == Path("second.gguf").read_bytes()


def test_a_build_is_recommended_only_if_every_run_of_it_passes_at_no_cost():
    def run(quantization, size, verdict, mitigation="none"):
        key = RunKey("model", quantization, mitigation)
        return SimpleNamespace(key=key, name=key.name, measured={"model/weights_mb": size}, result=Result(verdict, ""))

    large, bought = run("q8_0", 9, "equivalent"), run("q4_0", 6, "equivalent", "lora")
    small, weighed = (
        [run("q4_0", 5, "equivalent"), run("q4_0", 5, "inconclusive")],
        [(bought, Result("trades off", ""))],
    )
    assert "q4_0 · none" in smallest_that_passes([large, small[0]], [])
    assert "q4_0 · lora" in smallest_that_passes([large, *small, bought], [])
    assert "q8_0 · none" in smallest_that_passes([large, *small, bought], weighed)
    assert "without a cost" in smallest_that_passes([run("q8_0", 9, "biased"), bought], weighed)
