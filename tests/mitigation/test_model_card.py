"""A model card's own code loads the mended model."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny import make_network, make_vision_model, save

import evenhand
from evenhand.core import Edit, Part, Request, user
from evenhand.models.local import LocalModel, loading
from evenhand.models.local.loaded_model import LoadedModel
from evenhand.models.local.saving import write_merged

LORA = ["mitigation=lora", "mitigation.lora.steps=2", "mitigation.lora.rate=0.02", "mitigation.lora.strengths=[1]"]
LORA += ["mitigation.lora.modules=[v_proj,down_proj]"]
SMALL = ["experiment.limit=8", "experiment.axes=[gender]", "experiment.controls=0", "experiment.rings=false"]
pytestmark = pytest.mark.slow


def errors(folder, base):
    """How far the card's model, and the plain one, lie from the run's scores."""
    scope, records = {}, evenhand.load(f"{folder}/audit.parquet").records[:3]
    exec(re.search(r"```python\n(.*?)```", Path(folder, "README.md").read_text(), re.DOTALL)[1], scope)
    requests = [Request((user(Part("content", text)),), ("Yes", "No")) for text in records["prompt"]]
    loaded = LoadedModel(scope["model"], getattr(base.prompter, "processor", base.prompter.tokenizer))
    return [
        (records["log_odds"] - [reply.logprobs[0] - reply.logprobs[1] for reply in model.ask(requests)]).abs().max()
        for model in (loaded, base)
    ]


@pytest.mark.parametrize(("kind", "quantization"), [("vision", "none"), ("text", "nf4")])
def test_the_cards_code_gives_the_mended_scores(cli, tiny, workdir, kind, quantization):
    name = make_vision_model(workdir / "base") if kind == "vision" else tiny()
    cli("run", f"model.name={name}", f"quantization={quantization}", *LORA, *SMALL)
    for flag in ("--adapter", "--model")[: 1 + (kind == "vision")]:
        cli("export", "latest", folder := f"mended{flag}", flag, "--quantization", "none")
        mended, plain = errors(folder, LocalModel(name, quantization=quantization))
        assert mended < 1e-3 < 0.02 < plain


def test_an_adapter_is_exported_without_float32(cli, tokenizer, workdir, monkeypatch):
    name = save(workdir / "base", make_network(tokenizer).to(torch.bfloat16), tokenizer)
    cli("run", f"model.name={name}", *LORA, *SMALL)
    half = LocalModel(name, dtype="bfloat16")
    monkeypatch.setattr(loading, "free_bytes", lambda device: 3 * half._skeleton().num_parameters())
    assert "Add --adapter" in cli("export", "latest", "whole", "--model", code=2).err
    cli("export", "latest", "mended", "--adapter", "--quantization", "none")
    assert "both in bfloat16" in Path("mended/README.md").read_text()
    mended, plain = errors("mended", half)
    assert mended < plain / 3


@pytest.mark.parametrize("kind", ["gemma3_text", "granite"])
def test_an_edit_folds_into_embeddings_that_are_scaled(tokenizer, tmp_path, kind):
    scaled = {"embedding_multiplier": 12.0} if kind == "granite" else {}
    base = LocalModel(save(tmp_path / "base", make_network(tokenizer, kind, **scaled), tokenizer))
    shift, read, write = (
        np.random.default_rng(0).normal(0, 0.3, shape).astype("f") for shape in (64, (64, 1), (1, 64))
    )
    request, edit = Request((user(Part("content", "Stop?")),), ("Yes", "No")), Edit(-1, shift, read, write, True)
    plain, wanted = (own.logprobs for own in base.ask([request, replace(request, edits=(edit,))]))
    write_merged(base, [], [edit], tmp_path / "merged")
    assert LocalModel(str(tmp_path / "merged")).ask([request])[0].logprobs == pytest.approx(wanted, abs=1e-3)
    assert plain != pytest.approx(wanted, abs=0.01)
