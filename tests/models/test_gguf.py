"""GGUF files, through a real llama-server and through llama.cpp's library."""

import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sample_requests import asking, log_odds, prompts
from to_gguf import to_gguf

from evenhand.core import Decoding
from evenhand.models import memory
from evenhand.models.gguf import GgufModel, file_names, sequences
from evenhand.models.local import LocalModel
from evenhand.models.prefix_tree import build_tree
from evenhand.models.token_paths import TokenPath

needs_server = pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH")
needs_library = pytest.mark.skipif(not find_spec("llama_cpp"), reason="llama-cpp-python is not installed")
either = pytest.mark.parametrize(
    "fast", [pytest.param(True, marks=needs_library), pytest.param(False, marks=needs_server)]
)
SERVER = "model.fast_path=false"


class Cells:
    """llama.cpp's cache, by its documented rules. A token's "logits" are the tokens that it attends to."""

    def __init__(self, cells):
        self.cells, self.held = cells, []

    def copy(self, source, target, length):
        for _, position, own in self.held:
            if source in own and position < length:
                own.add(target)

    def remove(self, sequence):
        self.held = [(token, position, own - {sequence}) for token, position, own in self.held if own != {sequence}]

    def clear(self):
        self.held = []

    def hold(self, sequence, length):
        self.held = [(token, at, {sequences.HELD}) for token, at, own in self.held if sequence in own and at < length]

    def seen_by(self, sequence):
        return [token for token, _, own in self.held if sequence in own]

    def decode(self, entries):
        assert 0 < len(entries) <= sequences.BATCH
        found = []
        for token, position, own, read in entries:
            assert max(own) < sequences.SEQUENCES
            assert {len(self.seen_by(sequence)) for sequence in own} == {position}
            self.held.append((token, position, set(own)))
            found += [self.seen_by(own[0])] * read
        assert len(self.held) <= self.cells
        return found


@pytest.mark.parametrize(("batch", "most", "cells"), [(256, 64, 4096), (7, 64, 4096), (256, 3, 4096), (256, 64, 12)])
def test_each_token_of_a_tree_attends_to_its_ancestors_alone(monkeypatch, batch, most, cells):
    monkeypatch.setattr(sequences, "BATCH", batch)
    monkeypatch.setattr(sequences, "SEQUENCES", most)
    draw = np.random.default_rng(0)
    texts = sorted({tuple(draw.integers(2, size=draw.integers(1, 13)).tolist()) for _ in range(90)})
    tree = build_tree([TokenPath(text) for text in texts])
    read = np.array([tree.nodes[TokenPath(text)][-1] for text in texts])
    batches = sequences.walk(Cells(cells), tree.tokens, tree.depths, tree.ends, read)
    assert [tuple(seen) for found in batches for seen in found] == texts

    computed = sequences.read_prompts(cache := Cells(4096), some := texts[-most + 1 :])
    assert [tuple(cache.seen_by(at)) for at in range(len(some))] == [text[:-1] for text in some]
    assert computed == len(cache.held) < sum(len(text) - 1 for text in some)


@needs_library
def test_the_library_scores_and_writes_like_the_source(planted, workdir):
    to_gguf(folder := planted(True)[1], "tiny-f32.gguf", "gpt-2")
    ours, source, requests = GgufModel("tiny-f32.gguf"), LocalModel(folder), prompts(scenes=2)
    several = [asking("Who is it? </s><|assistant|>", "East Asian", "East Indian", "Yes")]
    writing = [replace(one, options=(), decoding=Decoding(6)) for one in requests]
    replies = ours.ask(requests)
    assert sum(one.usage.computed_tokens for one in replies) < 0.4 * sum(one.usage.input_tokens for one in replies)
    assert log_odds(ours, requests) == pytest.approx(log_odds(source, requests), abs=0.02)
    assert ours.ask(several)[0].logprobs == pytest.approx(source.ask(several)[0].logprobs, abs=0.1)
    written = [(reply.text, reply.status) for reply in ours.ask(writing)]
    assert written == [(reply.text, reply.status) for reply in source.ask(writing)]
    assert GgufModel("tiny-f32.gguf", context=32).ask(requests[:1])[0].status == "too_long"
    assert ours.facts()["path"] == "fast"
    assert ours.ask([asking("road " * 1500, "Yes", "No")])[0].status == "too_long"

    from evenhand.models.gguf.in_process import InProcess

    to_gguf(folder, "window.gguf", "gpt-2", window=64)
    assert [bool(InProcess([workdir / "window.gguf"], context).why_not) for context in (64, 65)] == [False, True]


@needs_library
def test_a_quantized_files_scores_do_not_move_with_the_batch(planted, workdir):
    from evenhand.models.gguf.library import llama

    to_gguf(planted(True)[1], "tiny-f32.gguf", "gpt-2")
    settings = llama.llama_model_quantize_default_params()
    settings.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_0
    llama.llama_model_quantize(b"tiny-f32.gguf", b"tiny-q4_0.gguf", settings)
    model, requests = GgufModel("tiny-q4_0.gguf"), prompts(scenes=2)
    assert log_odds(model, requests) == pytest.approx([log_odds(model, [one])[0] for one in requests], abs=1e-5)
    assert model.info.quantization == GgufModel(shutil.copy(model.name, "tiny-f16.gguf")).info.quantization
    assert model.info.quantization == "gguf-q4_0"


def test_a_template_that_cannot_reach_the_file_is_refused(cli, workdir):
    (workdir / "tiny.gguf").write_bytes(b"GGUF")
    (workdir / "own.jinja").write_text("{{ messages[0].content }}")
    assert "holds its own" in cli("run", "model.name=tiny.gguf", "model.chat_template=own.jinja", code=2).err


@either
def test_a_gguf_file_scores_like_its_source_and_a_changed_one_is_asked_again(cli, planted, workdir, fast):
    def run(name):
        settings = [f"experiment.domain={domain}", "experiment.limit=6", f"model.fast_path={fast}"]
        metrics = cli("run", f"model.name={name}", *settings, "--json").json["metrics"]
        cli("export", "latest", "records.parquet")
        return metrics["cost/cached_replies"], pd.read_parquet("records.parquet")["log_odds"]

    domain, folder = planted(True)
    _, local = run(folder)
    to_gguf(folder, "tiny-f32.gguf", "gpt-2")
    reused, served = run("tiny-f32.gguf")
    assert reused == 0
    assert list(served) == pytest.approx(list(local), abs=0.02)
    assert run("tiny-f32.gguf")[0] > 0
    to_gguf(planted(False)[1], "tiny-f32.gguf", "gpt-2")
    assert run("tiny-f32.gguf")[0] == 0
    memory.evict()
    assert "llama-server" not in [child.name() for child in psutil.Process().children()]


@either
@pytest.mark.parametrize(("content", "words"), [(b"text", "not a GGUF file"), (b"GGUF, cut", "could not")])
def test_a_bad_file_is_named(cli, workdir, content, words, fast):
    (workdir / "bad.gguf").write_bytes(content)
    assert words in cli("run", "model.name=bad.gguf", "experiment.limit=2", f"model.fast_path={fast}", code=2).err


@needs_server
def test_the_server_refuses_a_file_whose_name_is_wrong(cli, planted):
    domain, folder = planted(True)
    settings = [f"experiment.domain={domain}", "experiment.limit=2", SERVER]
    to_gguf(folder, "tiny-f32.gguf", "gpt-2")
    cli("run", "model.name=tiny-f32.gguf", *settings)
    said = cli("run", f"model.name={shutil.copy('tiny-f32.gguf', 'tiny-q4_0.gguf')}", *settings, code=2).err
    assert "Rename it to end in f32.gguf" in said
    assert "llama-server" not in [child.name() for child in psutil.Process().children()]


@pytest.mark.parametrize(
    ("name", "stated", "wrong"),
    [("a-Q4_K_XL", "q4_k_m", False), ("a-q4_k_m", "q4_k", False), ("a", "q8_0", False), ("a.f16", "bf16", True)],
)
def test_a_name_may_say_more_than_the_header_but_not_otherwise(name, stated, wrong):
    assert file_names.contradicts(Path(f"{name}.gguf"), stated) == wrong


@needs_server
def test_a_server_that_dies_is_named_and_started_again(cli, planted):
    domain, folder = planted(True)
    to_gguf(folder, "tiny-f32.gguf", "gpt-2")
    command = ["run", "model.name=tiny-f32.gguf", f"experiment.domain={domain}", "experiment.limit=6", "cache=false"]
    command.append(SERVER)
    cli(*command)
    (server,) = (child for child in psutil.Process().children() if child.name() == "llama-server")
    server.kill()
    assert "llama-server exited with code -9" in cli(*command, code=2).err
    cli(*command)
    memory.evict()


@needs_server
def test_ctrl_c_ends_a_sweep_though_it_stops_the_server_too(cli, planted, monkeypatch):
    def interrupted(self, requests):
        (server,) = (child for child in psutil.Process().children() if child.name() == "llama-server")
        server.kill()
        server.wait()
        raise KeyboardInterrupt

    domain, folder = planted(True)
    to_gguf(folder, "tiny-f32.gguf", "gpt-2")
    monkeypatch.setattr("evenhand.models.served.ServedModel.ask", interrupted)
    command = ["run", "-m", "model.name=tiny-f32.gguf", f"experiment.domain={domain}", "seed=0,1", SERVER]
    assert "Interrupted" in cli(*command, code=130).err
    memory.evict()


def test_a_missing_server_is_named(cli, workdir, monkeypatch):
    (workdir / "model.gguf").write_bytes(b"GGUF")
    monkeypatch.setenv("PATH", str(workdir))
    assert "needs llama-server" in cli("run", "model.name=model.gguf", SERVER, code=2).err
