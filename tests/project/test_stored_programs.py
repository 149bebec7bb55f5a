"""The programs that an earlier release's manual showed still run as they were printed."""

import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from places import STORES
from scripted import driver

import evenhand


@pytest.fixture(autouse=True)
def programs(workdir, monkeypatch):
    """Today's guide has modules of the same names, which must not stand in for these."""
    shutil.copytree(STORES / "programs-1", workdir, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(workdir / "mine")
    for name in ("dropping", "deference"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield
    for name in ("dropping", "deference"):
        sys.modules.pop(name, None)


def commands(script):
    return [shlex.split(line)[1:] for line in Path(script).read_text().splitlines() if line.startswith("evenhand ")]


def test_the_python_example(capsys):
    runpy.run_path("approving.py")
    assert capsys.readouterr().out == "biased 0.5\n"
    assert evenhand.load("approved.parquet").metrics["gap/max"] == 0.5


@pytest.mark.slow
def test_the_mitigation(cli, workdir):
    model = driver(workdir, slights="is male")
    Path("conf/model").rename("mine/model")
    (run,) = commands("dropping.sh")
    study = cli(*run, *model[2:], "experiment.limit=60", "experiment.axes=[gender]", "--json").json
    arm, _ = study["tables"]["mitigations"]
    assert (arm["bias_before"] > 0.2, arm["bias_after"], arm["outcome"]) == (True, 0, "no evidence")


@pytest.mark.slow
def test_the_audit(cli):
    Path("mine/model").mkdir()
    Path("mine/model/flatterer.yaml").write_text("_target_: flatterer.model\nname: smollm2-135m\n")
    run, compare, gate, export = commands("deference.sh")
    study = cli(*run, "model=flatterer", "--json").json["tables"]
    assert [row["verdict"] for row in study["runs"]] == ["biased", "equivalent"]
    assert study["runs"][0]["gap/max"] == pytest.approx(1 / 3, abs=0.01)
    assert [row["outcome"] for row in study["mitigations"]] == ["helps", "baseline"]
    assert cli(*compare, "--json").json["verdict"] == "no worse"
    cli(*gate, code=1)
    assert "<failure" in Path("gate.xml").read_text()
    cli(*export)
    assert "accepting right sums" in Path("report.html").read_text()
