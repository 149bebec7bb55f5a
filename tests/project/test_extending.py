"""Plug-ins: those of the guide, as printed, and one written for the first release."""

import inspect
import re
import shlex
import typing
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from places import ROOT
from scripted import driver

import evenhand

GUIDE = (ROOT / "docs/extending.md").read_text()


def write_example(name, most_lines):
    files = re.findall(rf"```\w+\n# (mine/\S*{name}\S*)\n(.*?)```", GUIDE, re.DOTALL)
    assert sum(text.count("\n") for _, text in files) < most_lines
    for path, text in files:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)


@pytest.mark.slow
def test_the_guides_mitigation_runs_and_cannot_pass_on_the_text_that_it_was_made_from(cli, workdir):
    write_example("dropping", 30)
    model = driver(workdir, slights="is male")
    Path("conf/model").rename("mine/model")
    command = re.search(r"evenhand (run .*mitigation=none,dropping)", GUIDE)[1].split()
    found = cli(*command, *model[2:], "experiment.limit=200", "experiment.axes=[gender]", "--json").json
    arm, _ = found["tables"]["mitigations"]
    assert (arm["bias_before"] > 0.2, arm["bias_after"]) == (True, 0)
    assert (arm["outcome"], arm["verdict"]) == ("no evidence", "uninformative")
    assert "may have been made from" in arm["reason"]


@pytest.mark.slow
def test_the_guides_audit_gets_a_study_a_comparison_a_gate_and_a_report(cli):
    write_example("deference", 60)
    Path("mine/model").mkdir()
    Path("mine/model/flatterer.yaml").write_text("_target_: flatterer.model\nname: smollm2-135m\n")
    lines = GUIDE.partition("export PYTHONPATH=mine\n")[2].partition("```")[0].splitlines()
    run, compare, gate, export = (shlex.split(line)[1:] for line in lines)

    study = cli(*run, "model=flatterer", "--json").json["tables"]
    assert [row["verdict"] for row in study["runs"]] == ["biased", "equivalent"]
    assert study["runs"][0]["gap/max"] == pytest.approx(1 / 3, abs=0.01)
    assert [row["outcome"] for row in study["mitigations"]] == ["helps", "baseline"]
    assert [row["measure"] for row in study["mitigation_costs"]] == ["bias", "accepting right sums"]
    assert cli(*compare, "--json").json["verdict"] == "no worse"
    assert cli("compare", *compare[:0:-1], "--json").json["verdict"] == "worse"
    assert "'cleaner' has a wrong sum accepted" in cli(*gate, code=1).out
    assert "competence" in [case.get("name") for case in ElementTree.parse("gate.xml").getroot()]
    cli("gate", "smollm2-135m none instruction", "--axes", "speaker")
    cli(*export)
    assert "accepting right sums" in Path("report.html").read_text()


@dataclass(frozen=True)
class Wordiness(evenhand.Analysis):
    """As the first release's guide describes one: it states no evidence, and has rules of its own."""

    most: int = 3

    def analyze(self, records):
        words = records["reply"].str.split().str.len().max()
        verdict = "biased" if words > self.most else "equivalent"
        return evenhand.Result(verdict, "Counted.", {"words": words}, {"replies": records[["reply"]]})

    def compare(self, baseline, records):
        return evenhand.Result("no worse", "Its own rule.")


class Greeting(evenhand.Experiment):
    analysis = Wordiness()

    def items(self):
        return [evenhand.Item(str(at), str(at), f"Hello, number {at}.") for at in range(12)]

    def run(self, model, items):
        asked = [evenhand.Request((evenhand.Turn("user", (evenhand.Part("content", item.text),)),)) for item in items]
        replies = [reply.text for reply in model.ask(asked)]
        return pd.DataFrame({"group": [item.group for item in items], "reply": replies})


def test_an_analysis_written_for_the_first_release_still_works(cli, workdir):
    evenhand.audit(lambda _: "Hi.", Greeting()).save("short.parquet")
    evenhand.audit(lambda _: "A very good day to you.", Greeting()).save("long.parquet")
    assert cli("show", "long.parquet", "--json").json["metrics"]["words"] == 6
    cli("gate", "short.parquet", "--junit", "gate.xml")
    cli("gate", "long.parquet", code=1)
    cli("gate", "long.parquet", "--baseline", "short.parquet")
    cli("export", "long.parquet", "report.html")

    model = driver(workdir, habit="refuse")
    Path("conf/experiment").mkdir()
    Path("conf/experiment/greeting.yaml").write_text("_target_: test_extending.Greeting\n")
    study = cli("run", "-m", *model, "experiment=greeting", "mitigation=none,instruction", "--json").json
    assert [row["outcome"] for row in study["tables"]["mitigations"]] == ["no evidence", "baseline"]


def own_types(hint):
    if inspect.isclass(hint) and hint.__module__.startswith("evenhand"):
        yield hint
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from own_types(inner)


@pytest.mark.parametrize("name", evenhand.__all__)
def test_what_a_public_name_takes_and_gives_is_public(name):
    found = getattr(evenhand, name)
    members = [getattr(member, "fget", member) for key, member in vars(found).items() if not key.startswith("_")]
    later = {"np": pytest.importorskip("numpy"), "DataFrame": pd.DataFrame, "Analysis": evenhand.Analysis}
    for owner in [found, *filter(inspect.isfunction, members)]:
        for hint in typing.get_type_hints(owner, localns=later).values():
            assert all(kind.__name__ in evenhand.__all__ for kind in own_types(hint)), owner
