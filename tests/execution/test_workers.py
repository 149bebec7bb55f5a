"""Launchers, shards and a remote store give what one process gives."""

import errno
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import submitit
from places import SUPPORT
from scripted import driver, records

from evenhand.execution.config.jobs import make_plan
from evenhand.execution.launchers import slurm, submitit_launchers
from evenhand.execution.running.work import Work
from evenhand.results.run import Run
from evenhand.tracking import store
from evenhand.tracking.store import Store

BIASED = {"slights": "female", "share": 0.43}
MEDIUM = ["experiment.limit=60", "experiment.placebo=false", "experiment.axes=[gender]"]


@pytest.fixture(autouse=True)
def workers_find_the_scripted_models(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT), prepend=os.pathsep)


@pytest.mark.slow
def test_four_workers_on_a_fresh_store(cli, workdir):
    command = ["run", "-m", *driver(workdir, **BIASED), *MEDIUM, "seed=0,1,2,3"]
    cli(*command)
    alone = records(cli)
    (workdir / "fresh").mkdir()
    workers = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=4"]
    subprocess.run([sys.executable, "-m", "evenhand", *command, *workers], cwd=workdir / "fresh", check=True)
    os.chdir("fresh")
    pd.testing.assert_frame_equal(records(cli), alone, atol=1e-5)


@pytest.mark.slow
def test_four_shards_through_submitit(cli, workdir):
    command = ["run", *driver(workdir, **BIASED), *MEDIUM, "mitigation=few_shot", "--json"]
    alone, expected = cli(*command).json, records(cli)
    sharded = cli(*command, "shards=4", "hydra/launcher=submitit_local").json
    assert sharded["tables"] == alone["tables"]
    assert sharded["metrics"]["cost/replies"] == alone["metrics"]["cost/replies"]
    pd.testing.assert_frame_equal(records(cli), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "launcher", [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["hydra/launcher=submitit_local"]]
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_dead_job_leaves_the_others_results(cli, workdir):
    command = ["run", "-m", *driver(workdir, habit="die,late"), *MEDIUM, "hydra/launcher=submitit_local", "--json"]
    verdicts = [row["verdict"] for row in cli(*command, code=None).json["tables"]["runs"]]
    assert verdicts == ["unfinished", "inconclusive"]


@pytest.mark.parametrize(
    ("looks", "dead"),
    [
        ([{"7_0", "7_1"}, {"7_1"}, {"7_1"}, {"7_1"}], "7_0$"),
        ([{"7_0", "7_1"}, None, None, None], None),
        ([set(), set(), set(), set()], None),
    ],
    ids=["one died", "the controller is silent", "on another cluster"],
)
def test_without_accounting_a_dead_slurm_job_is_known_by_the_queue(monkeypatch, looks, dead):
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0)
    monkeypatch.setattr(slurm, "_queued", lambda: looks.pop(0))
    jobs = [
        SimpleNamespace(job_id="7_0", done=lambda: not looks and not dead),
        SimpleNamespace(job_id="7_1", done=lambda: not looks),
    ]
    with pytest.raises(ChildProcessError, match=dead) if dead else nullcontext():
        slurm.wait(jobs)
    assert not looks


def test_a_sites_launcher_is_known_by_its_class_and_chooses_its_folder(cli, workdir):
    (folder := workdir / "conf/hydra/launcher").mkdir(parents=True)
    (folder / "cluster.yaml").write_text("defaults: [submitit_slurm]\n")
    assert make_plan(["hydra/launcher=cluster"], True, "conf").launcher == "submitit_slurm"
    (folder / "site.yaml").write_text(
        "# @package _global_\ndefaults: [basic@hydra.launcher]\nhydra: {sweep: {dir: scratch}}\n"
    )
    cli("run", "-m", *driver(workdir), "experiment.limit=2", *MEDIUM[1:], "hydra/launcher=site")
    assert (workdir / "scratch/multirun.yaml").is_file()


@pytest.fixture
def cluster(workdir, monkeypatch):
    """Slurm's commands, which note what they are given. No job ever starts, and waiting for one is interrupted."""
    (folder := workdir / "bin").mkdir()
    scripts = {"sbatch": 'cp "$1" submitted; echo Submitted batch job 7', "scancel": 'echo "$@" >> cancelled'}
    for name in ("sbatch", "scancel", "srun", "sacct"):
        (folder / name).write_text(f"#!/bin/sh\n{scripts.get(name, '')}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(submitit.SlurmJob, "done", interrupted)


def test_a_sites_settings_reach_slurm_as_by_hydras_own_launcher_and_ctrl_c_cancels(cli, workdir, cluster, monkeypatch):
    (folder := workdir / "conf/hydra/launcher").mkdir(parents=True)
    settings = "partition: long\ntimeout_min: 7\nmax_num_timeout: 2\nsetup: [module load x]\nsubmitit_folder: jobs"
    (folder / "cluster.yaml").write_text(f"defaults: [submitit_slurm]\n{settings}\n")
    command = ["run", "-m", *driver(workdir), *MEDIUM, "seed=0,1", "hydra/launcher=cluster"]
    cli(*command, code=130)
    ours = (workdir / "submitted").read_text()
    assert all(line in ours for line in ("--partition=long", "--time=7", "--array=0-1", "module load x"))
    assert (workdir / "cancelled").read_text().split() == ["7_0", "7_1"]

    monkeypatch.setattr(submitit_launchers, "in_place_of", lambda target: [])
    cli(*command, code=130)
    assert (workdir / "submitted").read_text() == ours
    assert (workdir / "cancelled").read_text().split() == ["7_0", "7_1"]


def test_a_sites_own_launcher_class_is_left_in_place():
    assert submitit_launchers.in_place_of("hydra_plugins.site.SlurmLauncher") == []


def test_a_full_disk_loses_no_finished_run(cli, workdir, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("mlflow.MlflowClient.log_artifacts", full)
    monkeypatch.setattr("tempfile.tempdir", str(workdir))
    (workdir / ".evenhand").mkdir()
    (workdir / ".evenhand/unlogged").touch()
    assert "No space left" in (said := cli("run", *driver(workdir), *MEDIUM, code=2).err)
    assert Run.load(said.split("analyze yielding ")[1].split(" --log")[0]).result.metrics["items"] == 60


def test_a_read_only_store_is_shown_and_one_of_many_experiments_is_found(cli, workdir, monkeypatch):
    found = cli("run", *driver(workdir), "experiment.limit=2", *MEDIUM[1:], "--json").json
    client = Store().client
    for number in range(5):
        client.create_experiment(f"newer {number}")
    pages = type(client).search_experiments
    monkeypatch.setattr(type(client), "search_experiments", lambda own, **rest: pages(own, max_results=2, **rest))
    monkeypatch.setattr(store, "EXPERIMENTS_IN_A_SEARCH", 3)
    monkeypatch.setattr(store, "FileLock", None)
    monkeypatch.setattr(os, "access", lambda path, mode, **rest: mode != os.W_OK)
    assert cli("show", "latest", "--json").json == found
    assert "is read-only" in cli("run", *driver(workdir), code=2).err
