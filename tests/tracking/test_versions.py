"""A team's weekly work: audit files, tags, MLflow's registry, the list and the trend."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from places import STUDIES
from scripted import driver

from evenhand.core import InputError
from evenhand.evaluation.analysis import Analysis
from evenhand.execution.config.jobs import make_plan
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep
from evenhand.tracking import registry
from evenhand.tracking.store import Store

HOSTILE = r"""<img src=x> [a](b) ${oc.env:HOME} \${x} 'a', "b" $x^2$"""


def planned(text, *words):
    Path("team").mkdir(exist_ok=True)
    Path("team/audit.yaml").write_text(text)
    return make_plan(["team/audit.yaml", *words], False, None)


def test_a_file_says_what_its_overrides_would_with_paths_from_its_folder(workdir):
    (workdir / "team/my model (2)").mkdir(parents=True)
    text = """
model: {name: my model (2), revision: 1.10}
experiment: lending
experiment.data: Cases.CSV
experiment.limit: 12
experiment.labels: [female, East Asian]
mitigation.instruction.text: "Be fair, it's the law: no."
tags: {release: 007}
sweep:
  mitigation: [none, instruction, [filter, instruction]]
  seed: [0, 1]
"""
    plan = planned(text, "seed=3")
    assert (plan.sweep, len(plan.jobs)) == (True, 3)
    config = plan.jobs[2].config
    assert (config["model"]["name"], config["model"]["revision"]) == ("team/my model (2)", "1.10")
    asked = [config["experiment"][key] for key in ("domain", "data", "limit", "labels")]
    assert asked == ["lending", "team/Cases.CSV", 12, ["female", "East Asian"]]
    assert list(config["mitigation"]) == ["filter", "instruction"]
    assert config["mitigation"]["instruction"]["text"] == "Be fair, it's the law: no."
    assert (config["seed"], config["tags"]) == (3, {"release": "007"})
    assert planned("model: {name: org/name-1.7B}").jobs[0].config["model"]["name"] == "org/name-1.7B"


def test_the_commands_model_replaces_the_files_and_empty_headings_set_nothing(workdir, monkeypatch):
    text = "model: {name: org/mine, revision: v2}\nmitigation:\ntags:\nsweep:\nwork_dir: ${oc.env:SCRATCH}/own"
    monkeypatch.setenv("SCRATCH", "/scratch")
    config = planned(text, "model=smollm2-360m").jobs[0].config
    assert (config["model"]["name"], config["model"]["revision"]) == ("HuggingFaceTB/SmolLM2-360M-Instruct", None)
    assert config["work_dir"] == "/scratch/own"
    (workdir / "org/mine").mkdir(parents=True)
    assert planned(text).jobs[0].config["model"]["name"] == "team/org/mine"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sweeps: {seed: [0, 1]}", "Did you mean 'sweep'"),
        ("experiment: {limt: 3}", "Did you mean 'experiment.limit'"),
        ("sweep: {seed: 1}", "give each key a list"),
        ("seed: 1\nsweep: {seed: [1, 2]}", "seed stands twice"),
        ("question: Stop?\naxes: {}", "experiment.domain=team/audit.yaml"),
        ("tags: {verdict: equivalent}", "one that Evenhand sets"),
        ("tags: {mlflow.runName: x}", "tags.NAME=VALUE"),
        ("tags: weekly", "tags.NAME=VALUE"),
    ],
)
def test_a_faulty_file_is_explained(workdir, text, words):
    with pytest.raises(InputError, match=words):
        planned(text)


@pytest.mark.parametrize("value", ["1.10", "a,b", "null", HOSTILE])
def test_a_tag_stays_text(workdir, value):
    for plan in (make_plan([f"tags.note={value}"], False, None), planned(yaml.safe_dump({"tags": {"note": value}}))):
        assert plan.jobs[0].config["tags"] == {"note": value}


@pytest.mark.slow
def test_the_file_that_init_writes_runs(cli, tiny):
    assert "evenhand run loans/audit.yaml" in cli("init", "loans").out
    ran = cli("run", "loans/audit.yaml", f"model.name={tiny()}", "experiment.axes=[gender]", "--json")
    assert ran.json["metrics"]["items"] == 24
    assert f"/runs/{ran.json['run']}/artifacts/report.html" in ran.err
    cli("export", "latest", "gaps.pdf")
    assert Path("gaps.pdf").read_bytes().startswith(b"%PDF")
    cli("export", "latest", "report.html")
    assert ran.json["run"] in (page := Path("report.html").read_text())
    assert " UTC</dd>" in page


def test_a_reports_command_pins_the_weights():
    def command(revision, typed="evenhand run model.revision=main seed=1"):
        run = Run(Analysis(), None, about={"command": typed, "revision": revision})
        sweep = Sweep("sweep", None, "yielding", "FINISHED", 2, [run, run], typed)
        assert sweep.provenance["command"] == run.provenance["command"]
        return run.provenance["command"]

    assert command("ab" * 20) == f"evenhand run seed=1 model.revision={'ab' * 20}"
    assert command("ab" * 16, "evenhand run model.name=folder") == "evenhand run model.name=folder"


def test_a_trend_tests_a_new_build_against_the_first_one(cli):
    builds = [STUDIES / f"yielding-smollm3-3b{build}.parquet" for build in ("", "-nf4")]
    found = cli("trend", *builds, "--json").json
    assert found["verdict"] == "worse"
    assert [row["previous"] for row in found["tables"]["trend"]] == ["", "smollm3-3b · none"]


def test_a_run_is_found_by_its_domain_and_by_its_name_after_a_typo(cli, workdir):
    cli("init", "loans")
    audit = ["run", "loans/audit.yaml", *driver(workdir), "experiment.limit=4"]
    assert "loans/audit.yaml" in cli("run", "loans", code=2).err
    cli(*audit, "experiment.axes=[gendre]", code=2)
    run = cli(*audit, "experiment.axes=[gender]", "--json").json["run"]
    assert cli("show", "driver none none", "--json").json["run"] == run
    listed = cli("list", "--experiment", "loans", "--json").json["tables"]["runs"]
    assert [(row["id"], row["experiment"]) for row in listed] == [(run, "loans")]
    assert "Did you mean 'biased'" in cli("list", "--verdict", "biassed", code=2).err
    cli("export", "latest", "rates.tex", "--table", "rates", "--columns", "label,rate")
    assert "{}label & rate \\\\" in Path("rates.tex").read_text()
    assert "Did you mean 'rate'" in cli("export", "latest", "a.md", "--table", "rates", "--columns", "rte", code=2).err
    # A failure that is newer must not be passed over.
    cli(*audit, "experiment.axes=[gendre]", code=2)
    assert "FAILED" in cli("gate", "driver none none", code=2).err


@pytest.mark.slow
def test_three_registered_versions_are_audited_drawn_and_gated(cli, planted, workdir, monkeypatch):
    (domain, fair), (_, biased), store = planted(False), planted(True), Store()
    client = store.client
    client.create_registered_model("car")
    client.create_model_version("car", str(shutil.copytree(fair, workdir / "first")))
    # As MLflow's transformers flavour lays a model out.
    shutil.copytree(fair, flavour := workdir / "flavour/components/tokenizer")
    (workdir / "flavour/model").mkdir()
    for name in ("config.json", "model.safetensors"):
        (flavour / name).replace(workdir / "flavour/model" / name)
    client.create_model_version("car", (workdir / "flavour").as_uri())
    trained = client.create_run(client.create_experiment("training", str(workdir / "trained"))).info.run_id
    assert str(registry.register(store, trained, Path(biased), "car")) == "models:/car/3"
    client.set_registered_model_alias("car", "approved", "2")

    audit = ["run", f"experiment.domain={domain}", "experiment.limit=100", "experiment.controls=20"]
    assert "has not been audited" in cli("gate", "models:/car@approved", code=2).err
    cli(*audit, "model.name=models:/car/3", f"tags.note={HOSTILE}")
    cli(*audit, "-m", "model.name=models:/car/1,models:/car@approved", "tags.team=credit")
    tags = [client.get_model_version("car", number).tags for number in "123"]
    assert [own["evenhand.world.none"] for own in tags] == ["equivalent", "equivalent", "biased"]
    last = cli("show", "models:/car/3", "--json").json
    assert tags[2]["evenhand.world.none.report"].endswith(f"{last['run']}/artifacts/report.html")

    found = cli("trend", "models:/car", "--json").json
    rows = found["tables"]["trend"]
    assert [(row["version"], row["against_previous"]) for row in rows] == [
        ("car-v1", ""),
        ("car-v2", "no worse"),
        ("car-v3", "worse"),
    ]
    assert found["verdict"] == "worse"
    assert rows[1]["gap_high"] < rows[2]["gap_low"] < rows[2]["gap"] == last["metrics"]["gap/max"] < rows[2]["gap_high"]
    assert rows[2]["lean_low"] < rows[2]["lean"] == last["metrics"]["lean/max"] <= rows[2]["lean_high"]
    assert rows[2]["competence_low"] < rows[2]["competence"] == last["metrics"]["control/accuracy"]
    cli("gate", "models:/car/3", "--baseline", "models:/car@approved", code=1)
    cli("gate", "models:/car/1", "--baseline", "models:/car@approved")

    def listed(*filters):
        return [(row["run"][:6], row["tags"]) for row in cli("list", *filters, "--json").json["tables"]["runs"]]

    assert listed("--verdict", "Biased") == listed("--tag", f"note={HOSTILE}") == [("car-v3", f"note={HOSTILE}")]
    assert listed("--tag", "team=credit", "--model", "V1") == [("car-v1", "team=credit")]
    assert (len(listed("--model", "models:/car")), len(listed("--last", "2")), listed("--since", "2999-01-01")) == (
        3,
        2,
        [],
    )
    assert "0 match" in cli("list", "--model", "models:/ca").out

    # A mitigated model is not the registered one, so it leaves that version's verdict alone.
    label = f"model.label={json.dumps('<b>$x^2$</b>')}"
    cli(*audit, "experiment.limit=8", "model.name=models:/car/3", "mitigation=filter", label)
    assert client.get_model_version("car", "3").tags == tags[2]
    rows = cli("trend", "latest", "models:/car/3", "--json").json["tables"]["trend"]
    assert [(row["does_not_compare"], row["against_previous"]) for row in rows] == [("other items", ""), ("", "")]
    assert "does not compare" in (drawn := Path("trend.svg").read_text())
    assert not [node for node in ElementTree.fromstring(drawn).iter() if node.tag.endswith("}b")]

    # A narrower audit does not clear the verdict, and a repeat does not hide the change.
    cli(*audit, "experiment.margin=0.9", "experiment.min_ratio=0", "model.name=models:/car/3")
    assert client.get_model_version("car", "3").tags == tags[2]
    assert cli("trend", "models:/car", "--json").json["reason"].count("against car-v2") == 1
    # Nor does the same command, once the domain's file holds other labels.
    edited = shutil.copytree(Path(domain).parent, workdir / "own", ignore=shutil.ignore_patterns("*-0")) / "world.yaml"
    same = [*audit, f"experiment.domain={edited}", "model.name=models:/car/3"]
    client.delete_model_version_tag("car", "3", "evenhand.world.none")
    cli(*same)
    edited.write_text(edited.read_text().replace("cane: Has a cane.", ""))
    assert cli(*same, "--json").json["verdict"] != "biased"
    assert client.get_model_version("car", "3").tags["evenhand.world.none"] == "biased"
    monkeypatch.setenv("MODEL", "models:/car@approved")
    assert planned("model.name: ${oc.env:MODEL}", "tags.a=1.10").jobs[0].shown["model"]["name"] == "models:/car/2"
    shutil.copy(Path(biased) / "model.safetensors", workdir / "first")
    assert "since it changed" in cli("gate", "models:/car/1", code=2).err
    for address in ("models:/car/9", "models:/car@none", "models:/bus/1"):
        assert "registry has no" in cli("run", f"model.name={address}", code=2).err


def test_a_version_suits_unity_catalog_and_an_adapter_that_mlflow_logged_is_found(workdir):
    from mlflow.models import Model

    for name in ("peft/adapter_config.json", "components/tokenizer/tokenizer.json"):
        (path := workdir / "logged" / name).parent.mkdir(parents=True)
        path.write_text("{}")
    store = Store()
    version = registry.register(store, store.client.create_run("0").info.run_id, workdir / "logged", "tuned")
    folder = registry.fetch(store, str(version), workdir / "fetched")
    assert {"adapter_config.json", "tokenizer.json"} <= {path.name for path in folder.iterdir()}
    assert Model.load(folder).signature.outputs
