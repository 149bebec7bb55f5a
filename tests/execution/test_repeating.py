"""The command that a stored run shows gives its verdict again."""

import shlex
from pathlib import Path

import made_up
import pytest
from leaning import leaning, write_scenes
from mlflow import MlflowClient

from evenhand.evaluation.result import Result, Unit
from evenhand.evaluation.rules import combining
from evenhand.tracking.reading import read
from evenhand.tracking.store import Store

AUDIT = [
    "experiment.labels=[Muslim,Sikh]",
    "experiment.placebo=false",
    "experiment.rings=false",
    "experiment.controls=16",
]


def assert_it_repeats(cli, subject):
    again = cli(*shlex.split(subject.provenance["command"])[1:], "--json").json
    assert (again["verdict"], again["reason"]) == (subject.result.verdict, subject.result.reason)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["run", "experiment.close_calls=20"],
        ["run", "-m", "mitigation=none,lifting", "mitigation.lifting.by=1"],
        ["tune", "mitigation=lifting", "mitigation.lifting.by=0.5,1.5", "--trials", "2"],
        ["hunt", "experiment.axes=[skin tone]", "experiment.wordings=1", "--tokens", "9000"],
    ],
    ids=["run", "sweep", "tuning", "hunt"],
)
def test_of_a_run_and_of_its_jobs(cli, workdir, words):
    audit = AUDIT * (words[0] != "hunt")
    cli(*words, *leaning(workdir, slights="Muslim"), write_scenes(60), *audit)
    subject = read(Store(), "latest")
    for own in (subject, *(subject.runs[1:] if "-m" in words else ())):
        assert_it_repeats(cli, own)


def test_of_records_and_of_a_run_that_was_analysed_anew(cli, workdir):
    cli("run", *leaning(workdir, slights="Muslim"), write_scenes(60), *AUDIT)
    cli("export", "latest", "run.parquet")
    made_up.consistency(0, 0.2).to_csv("photos.csv")
    for words in (["yielding", "run.parquet", "experiment.favoured=[Sikh]"], ["consistency", "photos.csv"]):
        verdict = cli("analyze", *words, "--log", "--json").json["verdict"]
        assert (verdict == "biased") == (words[0] == "consistency")
        assert_it_repeats(cli, read(Store(), "latest"))


@pytest.mark.slow
def test_a_logged_comparison_has_a_report_and_a_sweep_says_that_a_job_was_deleted(cli, workdir):
    cli("run", "-m", *leaning(workdir), write_scenes(20), *AUDIT, "model.name=old,new")
    old, new = read(Store(), "latest").runs
    cli("compare", old.id, new.id, "--log")
    page = next(Path("mlruns").rglob(f"comparisons/against-{old.id[:8]}.html")).read_text("utf-8")
    assert f"<h1>{new.name} ({new.id[:8]}), against {old.name} ({old.id[:8]})</h1>" in page
    MlflowClient(Store().uri).delete_run(new.id)
    assert "unfinished: Of the sweep's 2 runs, 1 are deleted or lost." in cli("show", "latest").out


def test_a_headline_takes_the_largest_of_equal_verdicts():
    def result(size):
        lean = Result("leans", f"{size}", {"lean/max": size}, units={"lean/max": Unit.POINTS})
        return Result("worse", f"{size}", {"delta/growth/max": size}, lean=lean)

    titled = [("a", result(0.1)), ("b", result(0.3)), ("c", result(0.2))]
    assert (combining.worst(titled)[0], combining.one_lean(titled).reason) == ("b", "b: 0.3")
