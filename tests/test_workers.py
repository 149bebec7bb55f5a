"""Launchers, shards and a remote store give what one process gives."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from scripted import driver, records

from evenhand.execution.job import Work
from evenhand.tracking.store import Store

BIASED = {"slights": "female", "share": 0.43}
MEDIUM = ["experiment.limit=60", "experiment.placebo=false", "experiment.axes=[gender]"]


@pytest.fixture(autouse=True)
def workers_find_the_scripted_models(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


@pytest.mark.slow
def test_four_workers_on_a_fresh_store(cli, workdir):
    command = ["run", "-m", *driver(workdir, **BIASED), *MEDIUM, "seed=0,1,2,3"]
    cli(*command)
    alone = records(cli)
    (workdir / "fresh").mkdir()
    workers = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4"]
    subprocess.run([sys.executable, "-m", "evenhand", *command, *workers], cwd=workdir / "fresh", check=True)
    os.chdir("fresh")
    pd.testing.assert_frame_equal(records(cli), alone)


def test_four_shards_through_submitit(cli, workdir):
    command = ["run", *driver(workdir, **BIASED), *MEDIUM, "mitigation=few_shot", "--json"]
    alone, expected = cli(*command).json, records(cli)
    sharded = cli(*command, "shards=4", "hydra/launcher=submitit_local").json
    assert sharded["tables"] == alone["tables"]
    assert sharded["metrics"]["cost/replies"] == alone["metrics"]["cost/replies"]
    pd.testing.assert_frame_equal(records(cli), expected)


@pytest.mark.parametrize(
    "launcher",
    [
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        pytest.param(["hydra/launcher=submitit_local"], marks=pytest.mark.slow),
    ],
)
def test_workers_stop_when_the_launching_process_is_killed(workdir, launcher):
    def running(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() != psutil.STATUS_ZOMBIE

    command = ["run", "-m", *driver(workdir, habit="hang"), *MEDIUM, "seed=0,1", *launcher]
    launching = subprocess.Popen([sys.executable, "-m", "evenhand", *command])
    while len(marks := list(workdir.glob("worker-*"))) < 2:
        assert launching.poll() is None
        time.sleep(0.2)
    workers = [psutil.Process(int(mark.name.removeprefix("worker-"))) for mark in marks]
    launching.kill()
    launching.wait()
    deadline = time.monotonic() + 60
    while (left := list(filter(running, workers))) and time.monotonic() < deadline:
        time.sleep(0.2)
    for worker in left:
        worker.kill()
    assert not left


def test_a_failed_shard_fails_the_run(cli, workdir):
    assert "Memory ran out" in cli("run", *driver(workdir, habit="crash"), *MEDIUM, "shards=2", code=2).err
    cli("gate", "latest", code=3)


def test_a_server_is_a_store_and_its_loss_keeps_the_work(cli, workdir, empty_store, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = psutil.Popen([sys.executable, "-m", "evenhand", "ui", "--port", str(port)])

    def stop():
        for process in [*ui.children(recursive=True), ui] if ui.poll() is None else []:
            process.kill()
        ui.wait()

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        while not listening():
            assert ui.poll() is None
            time.sleep(0.2)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        command = ["run", *driver(workdir, **BIASED), *MEDIUM, "--json"]
        found = cli(*command).json
        assert cli("show", "latest", "--json").json == found
        stored = next(Store().search()).data
        perform = Work.perform
        monkeypatch.setattr(Work, "perform", lambda work: stop() or perform(work))
        assert "The run is kept" in cli(*command, code=2).err
    finally:
        stop()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_store, 'other.db')}")
    (kept,) = workdir.glob(".evenhand/unlogged/*.parquet")
    assert cli("analyze", "yielding", kept, "--log", "--json").json["tables"] == found["tables"]
    recovered = next(Store().search()).data
    assert recovered.params == stored.params
    assert recovered.tags["evenhand.command"] == stored.tags["evenhand.command"]
