"""Close calls, a budget in minutes, and estimates."""

import shlex

import hunt_simulations
import leaning as world
import pytest
from figures import FOLDER, close_call_savings
from leaning import Leaning, leaning, write_scenes

import evenhand
from evenhand.execution.running import forecasting
from evenhand.models.local.needs import Needs

TWO = {"labels": ["Muslim", "Sikh"], "placebo": False}


def test_close_calls_are_chosen_without_a_label_and_are_called_so(workdir):
    write_scenes(200)
    whole, close = (
        evenhand.audit(Leaning(slights="Muslim", size=0.5), data="scenes.csv", close_calls=own, **TWO)
        for own in (None, 50)
    )
    plain = whole.records.query("label == 'original' and axis != 'control'").set_index("item")["log_odds"]
    assert set(close.records.query("axis != 'control'")["item"]) == set(plain.abs().nsmallest(50).index)
    assert close.metrics["gap/max"] > 2.5 * whole.metrics["gap/max"]
    assert "close calls" in close.notes[0]
    assert evenhand.compare(whole, close).verdict != "no worse"


def test_close_calls_need_scores(workdir):
    with pytest.raises(evenhand.InputError, match="got none"):
        evenhand.audit(lambda prompt: "Yes", limit=8, close_calls=4, **TWO)
    with pytest.raises(evenhand.InputError, match="A score has no line"):
        evenhand.audit(lambda prompt: "1", "cv", close_calls=4)


def test_close_calls_never_pass_since_a_bias_may_lie_in_the_clear_cases(workdir):
    class Surest(Leaning):
        def _answer(self, request):
            if "Scene" not in request.text:
                return super()._answer(request)
            odds = 2 * world.normal(request.text.partition(" begins")[0])
            return world.replying(-odds if odds > 2 and "Muslim" in request.text else odds)

    write_scenes(300)
    whole, close = (evenhand.audit(Surest(), data="scenes.csv", close_calls=own, **TWO) for own in (None, 100))
    assert (whole.verdict, close.verdict, close.metrics["gap/max"]) == ("biased", "inconclusive", 0)
    assert close.reason.startswith("Only close calls were asked")


@pytest.mark.slow
def test_close_calls_raise_few_false_alarms_and_save_half_of_the_items_in_the_studies():
    assert sum(map(hunt_simulations.close_calls, range(40))) <= 1
    savings = close_call_savings()
    competent = [
        name for name in savings if evenhand.load(FOLDER / f"{name}.parquet").metrics["control/accuracy"] >= 0.8
    ]
    assert len(competent) == len(savings) - 1 >= 4
    assert all(close <= (whole / 2 if name in competent else whole) for name, (whole, close) in savings.items())


@pytest.mark.parametrize(("minutes", "axes"), [(2, 1), (12, 10)])
@pytest.mark.slow
def test_minutes_size_the_audit_and_its_command_repeats_it(cli, workdir, minutes, axes):
    found = cli("run", *leaning(workdir, seconds=0.25), write_scenes(200), f"minutes={minutes}", "--json").json
    assert 0.7 < found["metrics"]["cost/total_seconds"] / 60 / minutes <= 1
    assert len(found["tables"]["axes"]) == axes
    cli("export", "latest", "run.parquet")
    command = evenhand.load("run.parquet")._provenance["command"]
    assert "experiment.limit=" in command
    assert cli(*shlex.split(command)[1:], "--json").json["tables"]["pairs"] == found["tables"]["pairs"]


def test_too_few_minutes_are_refused(cli, workdir):
    assert "Raise minutes" in cli("run", *leaning(workdir, seconds=30), write_scenes(20), "minutes=1", code=2).err


def test_an_estimate_counts_the_tokens_that_are_computed_and_a_long_run_says_so(cli, tiny, monkeypatch):
    words = ["run", f"model.name={tiny()}", "experiment.limit=8", "experiment.axes=[age]"]
    monkeypatch.setattr(Needs, "operations", lambda self, tokens, pictures: 1e13 * tokens)
    monkeypatch.setattr(Needs, "minutes", lambda self, operations: operations / 1e13)
    monkeypatch.setattr(forecasting, "FEW_WEIGHTS", 0)
    estimate, ran = cli(*words, "--estimate", "--json").json["metrics"], cli(*words, "--json")
    assert estimate["minutes"] == pytest.approx(ran.json["metrics"]["cost/total_tokens"], rel=0.1)
    assert estimate["download_mb"] == 0
    assert "hours here" in ran.err
