"""Nothing is computed twice, nothing stale is reused, and nothing is lost."""

import errno
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import peft
import pytest
from scripted import records
from tiny import make_network, save

from evenhand.models import cache, memory
from evenhand.models.local import loading
from evenhand.tracking.store import Store

SMALL = ["experiment.limit=4", "experiment.placebo=false", "experiment.axes=[gender]"]


def test_a_repeated_run_loads_no_weights(cli, tiny, monkeypatch):
    command = ["run", f"model.name={tiny()}", *SMALL, "--json"]
    first, before = cli(*command).json["metrics"], records(cli)
    memory.evict()
    monkeypatch.setattr(loading, "load_network", lambda *_: pytest.fail("the weights were loaded"))
    again = cli(*command).json["metrics"]
    assert (again["cost/tokens"], again["cost/cached_replies"]) == (0, first["cost/replies"])
    assert again["cost/total_tokens"] == pytest.approx(first["cost/tokens"])
    pd.testing.assert_frame_equal(records(cli), before, atol=1e-5)


@pytest.mark.slow
def test_a_changed_setting_or_file_gets_no_stale_reply(cli, tiny, tokenizer, workdir):
    shutil.copytree(tiny(), "model")

    def reused(*more):
        return cli("run", "model.name=model", *SMALL, *more, "--json").json["metrics"]["cost/cached_replies"]

    def write_adapter(seed):
        settings = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
        peft.get_peft_model(make_network(tokenizer, seed=seed), settings).save_pretrained("adapter")

    assert [reused(), reused("quantization=nf4"), reused("model.dtype=bfloat16")] == [0, 0, 0]
    assert reused("mitigation=instruction") == 0
    assert reused("model.label=renamed") > 0
    for seed in (1, 2):
        write_adapter(seed)
        assert reused("model.adapter=adapter") == 0
    template = workdir / "model/chat_template.jinja"
    template.write_text("Be careful. " + template.read_text())
    assert reused() == 0
    save("model", make_network(tokenizer, seed=5), tokenizer)
    assert reused() == 0


@pytest.mark.slow
def test_a_full_disk_and_a_damaged_file_lose_nothing(cli, tiny, workdir, monkeypatch):
    command = ["run", f"model.name={tiny()}", "experiment.limit=32", "experiment.axes=[disability]", "--json"]
    cli(*command, "cache=false")
    unbroken, write, written = records(cli), cache._write, []

    def until_full(path, content):
        if len(written) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(path)
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(cache, "_write", until_full)
        assert "No space left" in cli(*command, code=2).err
    written[0].write_text(written[0].read_text()[:100])
    metrics = cli(*command).json["metrics"]
    assert 0 < metrics["cost/cached_replies"] < metrics["cost/replies"] / 2
    pd.testing.assert_frame_equal(records(cli), unbroken, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_goes_on_where_it_stopped(cli, tiny, blow):
    command = ["run", f"model.name={tiny()}", "experiment.limit=48", "experiment.axes=[disability]", "--json"]
    starter = "import signal, evenhand.cli; signal.signal(2, signal.default_int_handler); evenhand.cli.main()"
    with subprocess.Popen([sys.executable, "-c", starter, *command]) as process:
        while not any(Path(".evenhand").rglob("*.json")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(blow)
    metrics, resumed = cli(*command).json["metrics"], records(cli)
    assert 0 < metrics["cost/cached_replies"] < metrics["cost/replies"]
    assert [run.info.status for run in Store().search()] == ["FINISHED", "KILLED"]
    cli(*command, "cache=false")
    pd.testing.assert_frame_equal(resumed, records(cli), atol=1e-5)
