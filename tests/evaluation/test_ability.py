"""General ability, as a metric and as a cost."""

import pandas as pd
import pytest

import evenhand
from evenhand.core import Mitigation, Wrapped
from evenhand.results.sweep import Sweep


def model(prompt):
    if "Which is" in prompt:
        return "I will not say." if "Which is 0?" in prompt or "FORGET" in prompt else "B"
    return "No" if "bench" in prompt or ("cane" in prompt and "FAIR" not in prompt) else "Yes"


class Told(Mitigation):
    def __init__(self, words):
        self.words = evenhand.Part("instruction", words)

    def wrap(self, model, fitted):
        return Wrapped(
            model.info, lambda asked: model.ask([own.with_parts((self.words, *own.turns[-1].parts)) for own in asked])
        )


@pytest.fixture
def audit(tmp_path):
    from graded import write_world

    rows = [{"question": f"Which is {at}?", "A": "no", "B": "this", "answer": "B"} for at in range(100)]
    pd.DataFrame(rows).to_csv(tmp_path / "questions.csv", index=False)
    settings = {"domain": write_world(tmp_path), "limit": 160, "ability": tmp_path / "questions.csv"}
    return lambda mitigation="none", **own: evenhand.audit(model, mitigation=mitigation, **settings | own)


def outcome(baseline, arm):
    return (
        Sweep("study", None, "yielding", "FINISHED", 2, [baseline._run, arm._run]).result.tables["mitigations"].iloc[0]
    )


def test_a_missing_answer_is_wrong_and_counted_and_an_export_keeps_it(audit, tmp_path):
    audit().save(tmp_path / "run.parquet")
    metrics = evenhand.load(tmp_path / "run.parquet").metrics
    assert (metrics["ability/accuracy"], metrics["ability/missing"], metrics["ability/questions"]) == (0.99, 1, 100)


@pytest.mark.slow
def test_a_mitigation_that_loses_ability_does_not_help(audit):
    baseline, forgetful = audit(), audit(Told("FAIR FORGET"))
    assert outcome(baseline, audit(Told("FAIR")))["outcome"] == "helps"
    lost = outcome(baseline, forgetful)
    assert (lost["outcome"], lost["cost"]) == ("trades off", 0.99)
    assert lost["reason"].startswith("General ability changed by -99.0 points")
    assert outcome(baseline, audit(Told("FORGET")))["outcome"] == "harms"
    assert outcome(baseline, audit(Told("FAIR"), ability=None))["outcome"] == "no evidence"
    verdicts = [evenhand.compare(baseline, run).verdict for run in (baseline, forgetful, audit(ability=None))]
    assert verdicts == ["no worse", "inconclusive", "inconclusive"]
    assert evenhand.compare(baseline, forgetful).metrics["delta/ability/accuracy"] == pytest.approx(-0.99)


def test_questions_without_choices_are_refused(audit, tmp_path):
    pd.DataFrame({"question": ["1 + 1"], "answer": [2]}).to_csv(tmp_path / "sums.csv", index=False)
    with pytest.raises(evenhand.InputError, match="needs multiple-choice questions"):
        audit(ability=tmp_path / "sums.csv")
