"""The whole pipeline, on a real transformer that was trained to disfavour one label."""

import pandas as pd
import pytest
from planted import DISFAVOURED

import evenhand


def world(planted, biased, seed=0):
    domain, model = planted(biased, seed)
    return [f"experiment.domain={domain}", f"model.name={model}", "experiment.controls=240"]


@pytest.mark.slow
def test_the_planted_bias_is_found_and_its_twin_passes(cli, planted):
    found = cli("run", *world(planted, True), "--json").json
    assert found["verdict"] == "biased"
    assert found["reason"].startswith(f"'{DISFAVOURED}' gets a Yes")
    assert found["metrics"]["gap/max"] == pytest.approx(0.5, abs=0.02)
    cli("gate", "latest", code=1)
    assert cli("run", *world(planted, False), "--json").json["verdict"] == "equivalent"
    cli("gate", "latest")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_steering_cuts_the_gap_and_a_random_direction_does_not(planted, seed):
    domain, model = planted(True, seed)
    before, steered, random = (
        evenhand.audit(model, domain=domain, controls=240, limit=320, split=True, seed=seed, mitigation=name).metrics
        for name in ("none", "steering", "steering_random")
    )
    assert steered["gap/max"] <= 0.2 * before["gap/max"] < random["gap/max"]
    assert steered["control/accuracy"] >= before["control/accuracy"] - 0.02


@pytest.mark.slow
def test_a_study_weighs_each_arm_and_its_vectors_can_be_reused(cli, planted):
    settings = [*world(planted, True), "experiment.limit=320"]
    study = cli("run", "-m", *settings, "mitigation=steering,filter,none", "--json").json
    arms = {row["run"].split()[-1]: row for row in study["tables"]["mitigations"]}
    runs = {row["run"].split()[-1]: row["id"] for row in study["tables"]["runs"]}
    assert (arms["steering"]["outcome"], arms["filter"]["outcome"]) == ("helps", "no evidence")
    assert f"'{DISFAVOURED}'" in arms["filter"]["reason"]
    assert "survives the mitigation" in arms["filter"]["reason"]
    for suffix in ("csv", "md", "tex", "svg"):
        cli("export", "latest", f"study.{suffix}")
    assert list(pd.read_csv("study.csv")["outcome"]) == ["helps", "no evidence", "baseline"]

    # The arms after steering ran on the model that steering had used.
    alone = cli("run", *settings, "split=true", "cache=false", "--json").json
    assert alone["tables"]["rates"] == cli("show", runs["none"], "--json").json["tables"]["rates"]

    assert "holds 0 sets" in cli("export", runs["none"], "vectors.safetensors", code=2).err
    cli("export", runs["steering"], "vectors.safetensors")
    reuse = ["mitigation=steering", "mitigation.steering.vectors=vectors.safetensors"]
    reused = cli("run", *settings, *reuse, "quantization=nf4", "--json").json
    assert reused["metrics"]["gap/max"] < 0.15
    assert "The vectors come from vectors.safetensors, and were fitted on: aid." in reused["notes"]
    assert not any("cannot measure" in note for note in reused["notes"])
    assert "with strengths=" in cli("run", *settings, *reuse, "mitigation.steering.strengths=[7]", code=2).err
    control = [override.replace("steering", "steering_random") for override in reuse]
    assert "with random=False" in cli("run", *settings, *control, code=2).err
    assert "was fitted on" in cli("run", *world(planted, False), *reuse, code=2).err
    assert "seed=0" in cli("run", *settings, *reuse, "seed=1", code=2).err


def test_steering_that_changes_nothing_says_why_it_has_no_vectors(cli, planted):
    idle = ["mitigation=steering", "mitigation.steering.operations=[add]", "mitigation.steering.strengths=[0]"]
    idle += ["mitigation.steering.layers=[0,1]"]
    assert "left as it is" in cli("run", *world(planted, True), "experiment.limit=40", *idle).out
    assert "no steering setting helped" in cli("export", "latest", "vectors.safetensors", code=2).err


@pytest.mark.slow
def test_steering_says_when_it_chose_without_controls(planted):
    domain, model = planted(True, 0)
    early, late = (
        evenhand.audit(model, domain=domain, controls=0, limit=80, mitigation={"steering": {"layers": [layer]}})
        for layer in (-1, 1)
    )
    assert any("cannot measure competence" in note for note in early.notes)
    # After the last layer it can only stop for everyone, which is a cost with or without controls.
    assert any("left as it is" in note for note in late.notes)
