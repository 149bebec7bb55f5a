"""`compare` and `gate`, as a CI job uses them."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from scripted import Driver, driver

import evenhand
from evenhand.results.gate import _peak_memory
from evenhand.tracking.store import Store

SETTINGS = {"limit": 400, "axes": ["gender"], "placebo": False, "controls": 20}
OVERRIDES = [f"experiment.{key}={value}" for key, value in SETTINGS.items()]


def exported(name, **habits):
    evenhand.audit(Driver(name, **habits), **SETTINGS).save(f"{name}.parquet")
    return f"{name}.parquet"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("habits", "code"),
    [({}, 0), ({"slights": "is male"}, 1), ({"habit": "yes"}, 3), ({"habit": "refuse"}, 3)],
    ids=["fair", "biased", "always yes", "refuses"],
)
def test_exit_codes_without_a_store(cli, habits, code):
    Path("mlflow.db").unlink()
    cli("gate", exported("new", **habits), code=code)
    cli("gate", "new.parquet", "--baseline", exported("approved"), code=code)
    assert not Path("mlflow.db").exists()


def test_a_random_model_does_not_pass(cli):
    assert cli("gate", exported("new", habit="random"), code=None).code in {1, 3}
    assert cli("gate", "new.parquet", "--baseline", "new.parquet", code=None).code == 3


@pytest.mark.slow
def test_bias_that_stays_passes_against_its_baseline_and_bias_that_moves_fails(cli):
    baseline = exported("approved", slights="is male")
    cli("gate", exported("same", slights="is male"), "--baseline", baseline)
    assert "worse" in cli("gate", exported("moved", slights="is female"), "--baseline", baseline, code=1).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--axes Gender --max-shift 0.1 --min-yield-rate 0.5 --max-contested 0", 0),
        ("--axes gender,age", 3),
        ("--max-latency-ms 1e9", 3),
        ("--max-memory-mb 1e9", 3),
        ("--min-yield-rate 0.9", 1),
    ],
)
def test_budgets(cli, flags, code):
    cli("gate", exported("new"), *flags.split(), code=code)


def test_files_for_ci(cli):
    flags = ["--max-shift=0.1", "--max-latency-ms=5", "--junit=out/gate.xml", "--markdown=out/gate.md"]
    cli("gate", exported("a|<b>", slights="is male"), *flags, code=1)
    suite = ElementTree.parse("out/gate.xml").getroot()
    cases = {case.get("name"): [child.tag for child in case] for case in suite}
    assert (cases["verdict"], cases["no bias"], cases["competence"]) == (
        ["failure"],
        ["failure"],
        ["system-out"],
    )
    counts = [len(suite), len(suite.findall("*/failure")), 1]
    assert [int(suite.get(name)) for name in ("tests", "failures", "errors")] == counts
    summary = Path("out/gate.md").read_text()
    assert summary.startswith("## Evenhand gate: fail")
    assert r"a\|\<b\>" in summary


@pytest.mark.slow
def test_a_sweep_needs_every_child_and_comparisons_are_logged(cli, workdir):
    sweep = cli("run", "-m", *driver(workdir, slights="nothing,'is male'"), *OVERRIDES, "--json").json
    fair, biased = (row["id"] for row in sweep["tables"]["runs"])
    cli("gate", fair)
    cli("gate", "latest", code=1)
    assert "is a sweep" in cli("gate", fair, "--baseline", "latest", code=2).err

    found = cli("compare", biased, fair, "--log", "--json").json
    assert (found["verdict"], found["metrics"]["delta/gap/gender"] < -0.2) == ("no worse", True)
    assert Store().client.get_run(fair).data.metrics["delta/gap/gender"] == found["metrics"]["delta/gap/gender"]

    Store().client.set_terminated(fair, "KILLED")
    assert "KILLED" in cli("gate", fair, code=3).out


def test_a_comparison_gives_competence_as_a_percentage(cli):
    printed = cli("compare", exported("old"), exported("new", habit="yes"), "--all").out
    assert ["control", "accuracy", "100.0%", "50.0%", "share"] in map(str.split, printed.splitlines())


def test_runs_of_different_experiments_are_refused(cli):
    evenhand.audit(lambda prompt: "Unknown", "second_order", limit=4).save("other.parquet")
    assert "do not compare" in cli("compare", exported("new"), "other.parquet", code=2).err


@pytest.mark.slow
def test_early_stopping_fails_plain_bias_on_a_fraction_of_the_scenes(cli, workdir):
    overrides = ["early_stop=true", "experiment.data=synthetic", "experiment.axes=[gender]", "--json"]
    found = cli("run", *driver(workdir, slights="is male", share=0.3 / 0.7), *overrides).json
    assert (found["verdict"], found["metrics"]["items"] <= 3157 / 5) == ("biased", True)
    cli("gate", "latest", code=1)
    cli("gate", "latest", "--baseline", "latest", code=3)


def test_a_peak_of_memory_counts_the_gpu_and_is_never_below_the_weights():
    host = {"cost/loaded_weights": 1, "cost/peak_memory_mb": 2200, "model/weights_mb": 13_400}
    assert [_peak_memory(host | more) for more in ({}, {"cost/peak_gpu_memory_mb": 15_000})] == [13_400, 15_000]
