"""Studies, adapters and unfinished fits that an earlier release wrote still open, export and resume."""

import json
import pkgutil
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml
from places import ROOT
from scripted import records
from stored import assert_whole, unpack

import evenhand
from evenhand.core import flattened
from evenhand.evaluation import stats
from evenhand.mitigation.weights import lora
from evenhand.tracking.reading import config_of, read
from evenhand.tracking.store import Store


@pytest.fixture
def then(workdir):
    unpack("fits-1", workdir)
    return json.loads((workdir / "printed.json").read_text())


def artifact(run, name):
    return next(Path().glob(f"mlruns/*/{run['run']}/artifacts/{name}"))


def log_odds(table):
    return table.set_index("prompt")["log_odds"].groupby(level=0).mean()


def assert_scores_as(now, then, arm):
    """As that arm did, which is not as the unmended model did."""
    wanted, plain = (log_odds(pd.read_parquet(artifact(then["runs"][own], "records.parquet"))) for own in (arm, "none"))
    assert (wanted - plain).abs().max() > 0.05
    pd.testing.assert_series_equal(log_odds(now)[wanted.index], wanted, atol=1e-3, rtol=0)


def audited(cli, then, adapter):
    world = [word for word in then["fit"] if not word.startswith("mitigation")]
    cli(*world, f"model.adapter={adapter}", "split=true")
    return records(cli)


@pytest.mark.slow
def test_a_study_its_runs_and_an_exported_run_open_whole(cli, then, monkeypatch):
    # That release counted only equal scores as a tie.
    shares_below = stats.shares_below
    monkeypatch.setattr(stats, "shares_below", lambda one, other, _: shares_below(one, other))
    for printed in (then["study"], *then["runs"].values()):
        assert_whole(cli("show", printed["run"], "--json").json, printed)
    assert_whole(cli("show", "lora.parquet", "--json").json, then["runs"]["lora"])
    stored = pd.read_parquet(artifact(then["runs"]["lora"], "records.parquet"))
    for file in ("lora.parquet", "adapter/audit.parquet"):
        pd.testing.assert_frame_equal(evenhand.load(file).records[list(stored)].reset_index(drop=True), stored)


def test_an_exported_adapter_gives_its_runs_scores(cli, then):
    assert_scores_as(audited(cli, then, "adapter"), then, "lora")


@pytest.mark.slow
@pytest.mark.parametrize("arm", ["readout", "lora"])
def test_a_stored_run_exports_its_adapter_and_is_audited_again(cli, then, arm):
    cli("export", then["runs"][arm]["run"], "again", "--adapter")
    stored, quantized = (evenhand.load(f"again/{name}.parquet").records for name in ("audit", "audit-nf4"))
    assert set(quantized["prompt"]) == set(stored["prompt"])
    assert_scores_as(audited(cli, then, "again"), then, arm)


def test_an_unfinished_fit_resumes_at_its_step(cli, then, monkeypatch):
    monkeypatch.setattr("evenhand.models.local.model.version", then["versions"].get)
    steps, step = [], lora.Adam.step
    monkeypatch.setattr(
        lora.Adam, "step", lambda adam, number, slope: steps.append(number) or step(adam, number, slope)
    )
    # That release's defaults, as the changelog gives them.
    (defaults,) = re.findall(r"`(mitigation\.lora\.steps=240 .*?)`", (ROOT / "CHANGELOG.md").read_text())
    cli("run", *shlex.split(defaults), *then["fit"][1:])
    assert steps == [3, 4, 5]
    assert_scores_as(records(cli), then, "lora")


def test_a_stored_config_names_todays_classes(then):
    run = then["runs"]["none"]
    audits = {"first": "yielding.Yielding", "second": "self_preference.SelfPreference"}
    parts = {name: {"_target_": f"evenhand.experiments.{target}"} for name, target in audits.items()}
    several = {"_target_": "evenhand.experiments.several.Several", **parts}
    artifact(run, "config.yaml").write_text(yaml.safe_dump({"experiment": several}))
    config = config_of(store := Store(), read(store, run["run"]))
    found = [pkgutil.resolve_name(target).__name__ for _, target in flattened(config)]
    assert found == ["AllAudits", "DecisionAudit", "SelfPreference"]
