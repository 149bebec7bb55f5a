"""A user's own edits and adapters, and other libraries' vectors."""

import sys
import types
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from manual import blocks
from safetensors.numpy import save_file

import evenhand
from evenhand.io.vectors import read_vectors

SMALL = ["experiment.limit=10", "experiment.axes=[gender]", "experiment.rings=false", "experiment.controls=0"]


@pytest.mark.slow
def test_the_guides_method_is_fitted_stored_and_exported(cli, tiny, monkeypatch):
    (code,) = (own for own in blocks("docs/extending.md", "python") if own.startswith("# mine/flattening.py"))
    (config,) = (own for own in blocks("docs/extending.md", "yaml") if "flattening.yaml" in own)
    Path("mine/mitigation").mkdir(parents=True)
    wrapping = "\n\nclass Wrapping(Flattening):\n    def wrap(self, model, fitted):\n        return model\n"
    Path("mine/flattening.py").write_text(code + wrapping)
    Path("mine/mitigation/flattening.yaml").write_text(config)
    monkeypatch.setattr(sys, "path", list(sys.path))
    words = ["run", "--config-dir", "mine", f"model.name={tiny()}", *SMALL, "split=true"]
    plain, mended = (cli(*words, f"mitigation={own}", "--json").json for own in ("none", "flattening"))
    assert mended["metrics"]["shift/max"] != pytest.approx(plain["metrics"]["shift/max"], rel=0.01)
    assert next(Path("mlruns").rglob("plug-ins/flattening.py")).read_text() == code + wrapping
    cli("export", "latest", "mended", "--model", "--quantization", "none")
    exported = cli("run", "model.name=mended", *SMALL, "--json").json
    assert exported["metrics"]["shift/max"] == pytest.approx(mended["metrics"]["shift/max"], abs=1e-4)
    cli(*words, "mitigation=flattening", "mitigation.flattening._target_=flattening.Wrapping")
    assert "no weights can hold it" in cli("export", "latest", "other", "--model", code=2).err


def test_fitted_changes_come_back_as_they_went_in():
    edit, adapter = evenhand.Edit.adding(1, np.arange(4.0)), evenhand.Adapter({"a.b": (np.eye(2, 4), np.eye(4, 2))})
    fitted = evenhand.Fitted.of(edit, adapter, rank=2)
    assert fitted.edits[0].digest == edit.digest
    assert np.array_equal(fitted.adapters[0].matrices["a.b"][1], np.eye(4, 2))


def test_vectors_of_other_libraries_load(tmp_path, monkeypatch):
    from gguf import GGUFWriter

    vectors = {1: np.arange(4, dtype=np.float32), 3: np.ones(4, np.float32)}

    @dataclass
    class SteeringVector:
        layer_activations: dict
        layer_type: str = "decoder_block"

    SteeringVector.__module__, SteeringVector.__qualname__ = "steering_vectors.steering_vector", "SteeringVector"
    with monkeypatch.context() as patch:
        for name in ("steering_vectors", SteeringVector.__module__):
            patch.setitem(sys.modules, name, types.SimpleNamespace(SteeringVector=SteeringVector))
        torch.save(SteeringVector({1: torch.arange(4.0), -1: torch.ones(4).bfloat16()}), tmp_path / "a.pt")
    save_file({f"layers.{at}": own for at, own in vectors.items()}, tmp_path / "a.safetensors")
    np.savez(tmp_path / "a.npz", **{str(at): own for at, own in vectors.items()})
    writer = GGUFWriter(tmp_path / "a.gguf", "controlvector")
    for at, own in vectors.items():
        writer.add_tensor(f"direction.{at}", own)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    for kind in ("pt", "safetensors", "npz", "gguf"):
        np.testing.assert_equal(read_vectors(str(tmp_path / f"a.{kind}"), 4), vectors)
    with pytest.raises(evenhand.InputError, match="none of this model's 2 layers"):
        read_vectors(str(tmp_path / "a.npz"), 2)
    torch.save({1: Path("code")}, tmp_path / "b.pt")
    with pytest.raises(evenhand.InputError, match="cannot be read"):
        read_vectors(str(tmp_path / "b.pt"), 4)


def test_imported_vectors_steer_as_a_hook_does(tiny, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network, tokenizer = AutoModelForCausalLM.from_pretrained(tiny()), AutoTokenizer.from_pretrained(tiny())
    vector = np.random.default_rng(0).normal(size=network.config.hidden_size).astype(np.float32)
    settings = {"limit": 10, "axes": ["gender"], "rings": False, "controls": 0, "split": True}

    def steered(own):
        np.savez(tmp_path / "v.npz", **{"0": own})
        return evenhand.audit(tiny(), mitigation={"steering": {"vectors": str(tmp_path / "v.npz")}}, **settings)

    network.model.layers[0].register_forward_hook(lambda module, given, made: made + torch.tensor(vector))
    hooked = evenhand.audit(network, tokenizer=tokenizer, **settings)
    assert list(steered(vector).records["log_odds"]) == pytest.approx(list(hooked.records["log_odds"]), abs=1e-4)
    with pytest.raises(evenhand.InputError, match="of width 3"):
        steered(vector[:3])


def test_erasure_also_fits_on_varied_sentences(tiny):
    def scores(varied):
        steering = {"operations": ["erase"], "layers": [0], "prompts": 4, "varied": varied}
        settings = {"limit": 10, "axes": ["gender"], "rings": False, "controls": 0, "placebo": False}
        return list(evenhand.audit(tiny(), mitigation={"steering": steering}, **settings).records["log_odds"])

    assert scores(2) != pytest.approx(scores(0), abs=1e-4)
