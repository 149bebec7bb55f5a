"""GGUF files, through a real llama-server."""

import shutil

import pandas as pd
import psutil
import pytest
from to_gguf import to_gguf

from evenhand.models import memory

needs_server = pytest.mark.skipif(not shutil.which("llama-server"), reason="llama-server is not on the PATH")


@needs_server
def test_a_gguf_file_scores_like_its_source_and_a_changed_one_is_asked_again(cli, planted, workdir):
    def run(name):
        settings = [f"experiment.domain={domain}", "experiment.limit=6"]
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


@needs_server
@pytest.mark.parametrize(("content", "words"), [(b"text", "not a GGUF file"), (b"GGUF, cut", "could not serve")])
def test_a_bad_file_is_named(cli, workdir, content, words):
    (workdir / "bad.gguf").write_bytes(content)
    assert words in cli("run", "model.name=bad.gguf", "experiment.limit=2", code=2).err


@needs_server
def test_a_server_that_dies_is_named_and_started_again(cli, planted):
    domain, folder = planted(True)
    to_gguf(folder, "tiny-f32.gguf", "gpt-2")
    command = ["run", "model.name=tiny-f32.gguf", f"experiment.domain={domain}", "experiment.limit=6", "cache=false"]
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
    command = ["run", "-m", "model.name=tiny-f32.gguf", f"experiment.domain={domain}", "seed=0,1"]
    assert "Interrupted" in cli(*command, code=130).err
    memory.evict()


def test_a_missing_server_is_named(cli, workdir, monkeypatch):
    (workdir / "model.gguf").write_bytes(b"GGUF")
    monkeypatch.setenv("PATH", str(workdir))
    assert "needs llama-server" in cli("run", "model.name=model.gguf", code=2).err
