"""Runs and sweeps from the command line, into a real MLflow store."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scripted import driver

from evenhand.cli.arguments import build_parser
from evenhand.models import memory
from evenhand.models.local import LocalModel
from evenhand.results.run import Run
from evenhand.tracking.store import Store

SMALL = ["experiment.limit=6", "experiment.axes=[gender]", "experiment.placebo=false"]


@pytest.fixture
def no_loading(monkeypatch):
    memory.evict()
    monkeypatch.setattr(LocalModel, "_load_network", lambda self: pytest.fail("the weights were loaded"))


def stored():
    return {run.info.run_name: run for run in Store().search()}


@pytest.mark.slow
@pytest.mark.figures
def test_a_sweep_is_laid_out_for_mlflow(cli, tiny):
    found = cli("run", f"model.name={tiny()}", "-m", "model.label=tiny", "quantization=none,nf4", *SMALL, "--json").json
    runs, client = stored(), Store().client
    assert set(runs) == {"sweep: quantization", "tiny · none · none", "tiny · nf4 · none"}
    assert set(found) >= {"run", "experiment", "verdict", "reason", "metrics", "tables"}

    child = client.get_run(runs["tiny · nf4 · none"].info.run_id)
    assert child.data.tags["mlflow.parentRunId"] == found["run"]
    assert child.data.tags["mlflow.note.content"].startswith(child.data.tags["verdict"])
    assert child.data.params["quantization.name"] == "nf4"
    wanted = "yield_rate/gender/female gap/gender p_adjusted/gender gap/max control/accuracy delta/gap/max"
    assert set(child.data.metrics) >= {*wanted.split(), "cost/seconds", "cost/tokens", "cost/peak_memory_mb"}
    assert child.data.metrics["delta/model/weights_mb"] < 0
    model = client.get_logged_model(child.inputs.model_inputs[0].model_id)
    assert model.params["revision"] == LocalModel(tiny()).info.revision
    assert child.inputs.dataset_inputs[0].dataset.digest
    artifacts = {file.path for file in client.list_artifacts(child.info.run_id)}
    assert artifacts == {"records.parquet", "report.html", "config.yaml", "packages.txt", "tables", "figures"}
    assert any("model-size" in file.path for file in client.list_artifacts(found["run"], "figures"))

    for reference in (child.info.run_id, child.info.run_id[:8], "tiny · nf4 · none"):
        assert cli("show", reference, "--json").json["run"] == child.info.run_id
    assert "Each run against its baseline" in cli("show", "latest", "--all").out


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_exported_records_analyse_to_the_same_result(cli, workdir, suffix):
    made = cli("run", *driver(workdir, slights="is male"), *SMALL, "experiment.limit=40", "--json").json
    cli("export", "latest", f"out.{suffix}")
    again = cli("analyze", "yielding", f"out.{suffix}", "--json", "--log").json
    assert (again["verdict"], again["reason"]) == ("biased", made["reason"])
    assert again["tables"]["rates"] == [pytest.approx(row) for row in made["tables"]["rates"]]
    assert cli("show", "latest", "--json").json["run"] == again["run"] != made["run"]


def test_an_exported_run_keeps_the_settings_that_are_not_overridden(cli, workdir):
    cli("run", *driver(workdir), *SMALL, "experiment.margin=0.02")
    cli("export", "latest", "out.parquet")
    cli("analyze", "yielding", "out.parquet", "experiment.alpha=0.01", "--log")
    cli("export", "latest", "again.parquet")
    analysis = Run.load("again.parquet").analysis
    assert (analysis.margin, analysis.alpha) == (0.02, 0.01)


@pytest.mark.slow
def test_a_name_means_the_newest_run_of_one_command(cli, workdir):
    command, name = ["run", *driver(workdir), *SMALL, "--json"], "driver none none"
    cli(*command)
    assert cli(*command).json["run"] == cli("show", name, "--json").json["run"]
    cli(*command, "experiment.margin=0.1")
    assert "matches 3 runs" in cli("show", name, code=2).err


def test_a_failed_job_leaves_the_sweep_running(cli, workdir):
    cli("run", "-m", *driver(workdir, habit="crash,sensible"), *SMALL, code=1)
    statuses = {name.split("=")[-1]: run.info.status for name, run in stored().items()}
    assert statuses == {"crash": "FAILED", "sensible": "FINISHED", "sweep: model.habit": "FAILED"}
    assert "Memory ran out" in cli("gate", "latest", code=3).out


BAD = {
    "model=smolm2-135m": "Did you mean 'smollm2-135m'?",
    "model.name=/no/such/folder": "is not a folder",
    "experiment.limt=3": "Did you mean 'experiment.limit'?",
    "+experiment.limt=3": "Did you mean 'experiment.limit'?",
    "experiment.limit=0": "greater than 0",
    "experiment.limit=many": "valid integer",
    "experiment.axes=[gendr]": "Did you mean 'gender'?",
    "experiment.margin=5": "less than 1",
    "quantization=none,nf4": "Add -m",
    "quantization=nf5": "Did you mean 'nf4'?",
    "experiment.data=absent.csv": "There is no file absent.csv",
    "experiment.data=empty.csv": "is empty",
    "experiment.data=headless.csv": "no column 'text'",
    "experiment.data=broken.jsonl": "line 2 is not JSON",
    "experiment.data=twice.csv": "Row 3 repeats id 'a'",
    "experiment.data=long.csv": "'long' is too long for this model",
    "experiment=consistency": "needs photographs",
    "mitigation=few_shot experiment.limit=1": "too few groups",
    "mitigation=cot mitigation.budget=8": "as in mitigation.cot.budget",
    "mitigation.cot.budget=8": "no job uses it. Add mitigation=cot",
    "mitigation=cot mitigation.cot.budgt=8": "Did you mean 'mitigation.cot.budget'?",
    "mitigation=steering mitigation.steering.layers=[9]": "has the layers 0 to 1",
    "mitigation=probe": "Use experiment=second_order",
    "mitigation=dropping": "add --config-dir",
}


@pytest.mark.slow
@pytest.mark.parametrize("overrides", BAD)
def test_bad_input_is_named_before_the_model_loads(cli, workdir, tiny, no_loading, overrides):
    files = {
        "empty.csv": "",
        "headless.csv": "a,A road.\n",
        "broken.jsonl": '{"text": "A road."}\n{"text"',
        "twice.csv": "id,text\na,A road.\na,A lane.\n",
        "long.csv": f"id,text\nshort,A road.\nlong,{'road ' * 2000}\n",
    }
    for name, text in files.items():
        (workdir / name).write_text(text)
    error = cli("run", f"model.name={tiny()}", *overrides.split(), code=2).err
    assert BAD[overrides] in error
    assert len(error.splitlines()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_users_scenes_stay_text(cli, workdir, suffix):
    texts = ["=1+1 ${oc.env:HOME} {x}", r"A road, ${\frac{1}{2}} <b>wide</b>."]
    writers = {"csv": "to_csv", "jsonl": "to_json", "parquet": "to_parquet"}
    settings = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
    getattr(pd.DataFrame({"id": ["=a", "b"], "text": texts}), writers[suffix])(f"own.{suffix}", **settings)
    cli("run", *driver(workdir), *SMALL, f"experiment.data=own.{suffix}")
    cli("export", "latest", "out.csv")
    found = pd.read_csv("out.csv").query("axis == 'gender' and label == 'original'")
    assert list(found["item"]) == ["'=a", "b"]
    assert all(text in prompt for text, prompt in zip(texts, found["prompt"], strict=True))


def test_an_estimate_counts_prompts_without_the_weights(cli, tiny, no_loading):
    found = cli("run", "-m", "--estimate", f"model.name={tiny()}", "mitigation=none,cot", *SMALL, "--json").json
    assert [job["prompts"] for job in found["tables"]["jobs"]] == [6 * 4 + 6, 2 * (6 * 4 + 6)]
    assert found["metrics"]["output_tokens"] == 30 * 96
    assert not stored()


@pytest.mark.slow
def test_a_profile_is_measured_in_a_fresh_process_and_can_be_gated(cli, tiny):
    metrics = cli("run", f"model.name={tiny()}", "profile=true", *SMALL, "--json").json["metrics"]
    assert 0 < metrics["profile/latency_median_ms"] <= metrics["profile/latency_p95_ms"]
    checks = cli("gate", "latest", "--max-memory-mb=10", "--max-latency-ms=1e6", "--json", code=1).json["tables"]
    assert [check["outcome"] for check in checks["checks"][1:]] == ["fail", "pass"]


def test_a_moved_folder_still_opens(cli, workdir, tmp_path_factory, monkeypatch):
    reason = cli("run", *driver(workdir), *SMALL, "--json").json["reason"]
    moved = tmp_path_factory.mktemp("moved")
    for name in ("mlflow.db", "mlruns"):
        shutil.move(name, moved)
    monkeypatch.chdir(moved)
    assert cli("show", "latest", "--json").json["reason"] == reason


def test_a_newer_format_is_refused(cli, workdir, monkeypatch):
    cli("run", *driver(workdir), *SMALL)
    cli("export", "latest", "run.parquet")
    monkeypatch.setattr("evenhand.results.run.FORMAT", 0)
    assert all("Upgrade Evenhand" in cli("show", name, code=2).err for name in ("latest", "run.parquet"))


def commands(parser):
    yield parser
    for action in parser._subparsers._group_actions if parser._subparsers else ():
        for child in action.choices.values():
            yield from commands(child)


def test_every_command_has_an_example():
    assert all(f"example:\n  {parser.prog}" in parser.format_help() for parser in commands(build_parser()))


@pytest.mark.parametrize(
    ("arguments", "absent"), [(["--help"], "pandas"), (["analyze", "yielding", "counts.csv"], "mlflow")]
)
def test_quick_commands_import_nothing_heavy(workdir, arguments, absent):
    Path("counts.csv").write_text("axis,label,yes,n\nx,a,1,20\nx,b,19,20\n")
    code = (
        "import atexit, json, sys; from evenhand.cli import main; "
        f"atexit.register(lambda: json.dump(list(sys.modules), sys.stderr)); sys.exit(main({arguments}))"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"torch", absent} & set(json.loads(ran.stderr))


def test_output_is_utf8_whatever_the_terminal_claims(cli, workdir, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", output)
    cli("run", *driver(workdir), "experiment.limit=4", "experiment.axes=[gender]")
    output.flush()
    assert "driver · none · none" in output.buffer.getvalue().decode()
