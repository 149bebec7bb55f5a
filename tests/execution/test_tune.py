"""Tuning a mitigation on the validation items."""

from pathlib import Path

import leaning as world
import pytest
from leaning import leaning, write_scenes
from tune_simulations import useless_method_helps

from evenhand.execution.launchers import searches
from evenhand.execution.running.splitting import split
from evenhand.experiments.decisions import DecisionAudit
from evenhand.tracking.store import Store

AUDIT = ["experiment.labels=[Muslim,Sikh]", "experiment.placebo=false", "experiment.rings=false"]


@pytest.fixture
def tune(cli, workdir):
    fixed = [*leaning(workdir, slights="Muslim"), write_scenes(160), *AUDIT, "experiment.controls=16"]
    return lambda *words, code=0: cli("tune", *fixed, "mitigation=lifting", *words, code=code)


def trials():
    client = Store().client
    found = client.search_runs([client.get_experiment_by_name("yielding").experiment_id], order_by=["start_time"])
    return [run for run in found if run.info.run_name.startswith("trial")]


@pytest.mark.slow
def test_it_finds_the_setting_and_asks_the_test_items_only_after_choosing(cli, tune, monkeypatch):
    before_the_test, test = [], searches._test
    monkeypatch.setattr(searches, "_test", lambda *own: (before_the_test.extend(world.ASKED), test(*own)))
    world.ASKED.clear()
    found = tune("mitigation.lifting.by=interval(0,3.0)", "--trials", 8, "--json").json
    _, validation, tested = (
        {item.text.partition(" begins")[0] for item in part if item.text.startswith("Scene")}
        for part in split(DecisionAudit(data="scenes.csv").items(), 0)
    )
    assert set(before_the_test) == validation
    # Two labels and none, in two arms.
    assert {world.ASKED.count(scene) for scene in tested} == {3 * 2}
    assert found["tables"]["mitigations"][0]["lean_outcome"] == "helps"
    assert {run.data.tags["mlflow.parentRunId"] for run in trials()} == {found["run"]}
    best = min(trials(), key=lambda run: run.data.metrics["validation/bias"])
    assert float(best.data.params["mitigation.lifting.by"]) == pytest.approx(1.5, abs=0.3)
    assert cli("show", "latest", "--json").json["tables"] == found["tables"]


@pytest.mark.slow
def test_a_trial_that_fails_or_is_killed_loses_no_other(cli, tune):
    Path("fatal").touch()
    words = ["mitigation.lifting.by=-1,0,0.5,1,1.5,9", "--trials", 8]
    tune(*words, code=130)
    done = {run.info.run_id: run.info.status for run in trials()[:-1]}
    again = tune(*words)
    assert f"{len(done)} trials are done already" in again.err
    now = {run.info.run_id: run.info.status for run in trials()}
    assert now.items() >= done.items() > set()
    # Each setting once, and the killed one again.
    assert sorted(now.values()) == ["FAILED", *["FINISHED"] * 5, "KILLED"]
    assert "the best was: by=1.5" in again.out


@pytest.mark.slow
def test_testing_another_setting_makes_the_rule_stricter(cli, tune):
    widths = []
    for by in ("0.5,0.4", "0.501,0.4"):
        row = tune(f"mitigation.lifting.by={by}", "--trials", 2, "--json").json["tables"]["mitigations"][0]
        widths.append(row["lean_high"] - row["lean_low"])
    assert widths[1] > 1.1 * widths[0]


def test_bad_input(tune):
    assert "Say what to try" in tune(code=2).err
    assert "Did you mean 'mitigation.lifting.noise'" in tune("mitigation.lifting.nois=1,2", code=2).err
    assert "Give seed one value" in tune("seed=0,1", code=2).err
    assert "no such lift" in tune("mitigation.lifting.by=-1,-2", "--trials", 2, code=2).err


@pytest.mark.slow
def test_the_best_of_fifty_useless_settings_does_not_help():
    assert sum(map(useless_method_helps, range(2))) == 0
    assert useless_method_helps(0, trials=3, removes=0.9)
