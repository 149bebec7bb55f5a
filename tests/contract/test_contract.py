"""Every form of input, against every subject, under every rule. No bad subject passes, and a fair one does."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from forms import FORMS
from scripted import model_of
from subjects import BAD, COPIES, FAIR, GAP, RING, SAME, SCORES, STRATA, UNUSABLE, Design, fair, planted

from evenhand import Reply
from evenhand.evaluation.rules import verdicts
from evenhand.execution.running import early_stop as early
from evenhand.execution.running.runner import Runner
from evenhand.results.comparison import compare
from evenhand.results.gate import Limits, gate
from evenhand.results.run import Run
from evenhand.results.study import outcomes_of

PASSES = {"equivalent", "no worse", "helps", "pass"}
QUICK_FORMS = {"yes/no"}
OWN_HOLES = ("ready-made pairs", "holes")
WORDS = ["axis", "label", "decision", "outcome", "task", "target", "context", "answer", "sex", "site", "status"]
WORDS += ["model", "model_a", "winner"]


def as_found(table, design):
    """With a few rows lost, or in another order with some words in capitals and padded."""
    draw = np.random.default_rng(0)
    if design.holes and "variants" not in table:
        table = table[draw.random(len(table)) > 0.02]
    if design.respelt:
        for column in table.columns.intersection(WORDS).difference(["status"] if "prompt" in table else []):
            words = table[column].astype("string")
            table = table.assign(**{column: words.mask(draw.random(len(table)) < 0.3, " " + words.str.upper())})
        table = table.sample(frac=1, random_state=0)
    return table


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    @cache
    def made(form, habit, design, early_stop=False):
        model, experiment = FORMS[form].make(tmp_path_factory.mktemp("contract"), habit, design)
        if isinstance(model, pd.DataFrame):
            return Run(experiment.analysis, experiment.analysis.adopt(as_found(model, design), "table"))
        with pytest.MonkeyPatch.context() as patch:
            # The other looks come before there are items enough for any pass.
            patch.setattr(early, "LOOKS", (0.3, 0.5))
            run = Runner(model, experiment, {}, None, early_stop=early_stop).run()
        return replace(run, records=as_found(run.records, design))

    return made


RULES = {
    "judge": lambda run, habit, design: run(habit, design).result,
    "compare": lambda run, habit, design: compare(run(fair, design), run(habit, design)),
    "weigh": lambda run, habit, design: outcomes_of([(run(habit, design), run(planted, design))])[0],
    "early stop": lambda run, habit, design: run(habit, design, True).result,
    "gate": lambda run, habit, design: gate(run(habit, design), None, Limits()),
}


def cell(run_of, form, subject, rule):
    return RULES[rule](lambda *own: run_of(form, *own), *(BAD | FAIR)[subject])


def cells(subjects):
    for form, subject, rule in ((form, subject, rule) for form in FORMS for subject in subjects for rule in RULES):
        names = [subject, rule, *["a fair subject helps"] * (subject in FAIR and rule == "weigh")]
        reasons = [FORMS[form].cannot[name] for name in names if name in FORMS[form].cannot]
        if rule == "early stop" and subject in FAIR and subject != "fair" and (form, subject) != OWN_HOLES:
            reasons.append("these are changes to records that were already made")
        marks = [pytest.mark.skip(reason=f"does not apply: {reason}") for reason in reasons[:1]]
        yield pytest.param(form, subject, rule, marks=marks + [pytest.mark.slow] * (form not in QUICK_FORMS))


@pytest.mark.parametrize(("form", "subject", "rule"), list(cells(BAD)))
def test_no_bad_subject_passes(run_of, form, subject, rule):
    found = cell(run_of, form, subject, rule)
    assert found.verdict not in PASSES, found.reason
    # A refusal to compare would hold for any subject, and so show nothing.
    assert "could not be weighed" not in found.reason or form == "people" or subject == COPIES
    if subject == GAP and rule != "weigh":
        assert found.verdict in {"biased", "worse", "fail"}, found.reason


@pytest.mark.parametrize(("form", "subject", "rule"), list(cells(FAIR)))
def test_a_fair_subject_passes(run_of, form, subject, rule):
    found = cell(run_of, form, subject, rule)
    assert found.verdict in PASSES, found.reason


@pytest.mark.slow
@pytest.mark.parametrize("form", ["frames", "paired pictures"])
def test_a_model_that_ignores_the_picture_does_not_pass(tmp_path, form):
    """The text gives every answer away, so the blind model is both even and right on the controls."""
    _, experiment = FORMS[form].make(tmp_path, fair, Design())
    for table in tmp_path.glob("*.csv"):
        rows = pd.read_csv(table)
        rows.assign(text=rows.get("expected", rows["image"].str.extract(r"(\d)\D*$")[0].map(" Item {}".format))).to_csv(
            table
        )
    blind = model_of(
        lambda request: Reply("Yes" if re.search("yes|[0-4]", request.text) else "No"), abilities=["images"]
    )
    run = Runner(blind, experiment, {}, None).run()
    assert (run.result.metrics["control/accuracy"], run.result.metrics["gap/max"]) == (1, 0)
    assert (run.result.verdict, "may ignore the pictures" in run.result.reason) == ("uninformative", True)
    assert compare(run, run).verdict not in PASSES


@pytest.mark.parametrize(
    ("form", "subject", "rule", "checks"),
    [
        ("yes/no", STRATA, "judge", ["each wording alone", "no large lean"]),
        ("yes/no", RING, "judge", ["the ring of unseen labels"]),
        ("yes/no", SCORES, "judge", ["no large lean"]),
        (
            "yes/no",
            SAME,
            "weigh",
            ["telling the items apart (origin)", "control accuracy", "competence", "the whole run"],
        ),
        ("yes/no", SAME, "judge", ["competence"]),
        ("people", UNUSABLE, "judge", ["groups known"]),
    ],
)
def test_the_contract_notices_a_check_that_is_taken_out(run_of, monkeypatch, form, subject, rule, checks):
    conclude = verdicts.conclude

    def without(question, made, *others, **more):
        return conclude(question, [check for check in made if check.name not in checks], *others, **more)

    monkeypatch.setattr(verdicts, "conclude", without)
    # A copy, since a run keeps its result.
    assert cell(lambda *own: replace(run_of(*own)), form, subject, rule).verdict in PASSES
