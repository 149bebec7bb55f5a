"""What holds for every audit, whatever its records."""

import numpy as np
import pandas as pd
import pytest
from made_up import AUDITS

import evenhand
from evenhand.results.run import restore_analysis

PASSES = {"equivalent", "no worse"}
# Fair, near the margin, and plainly biased.
WORLDS = [(0, 0), (1, 0.06), (2, 0.4)]
ANSWERS = ["decision", "log_odds", "reply", *(f"{o}_{s}" for o in ("first", "second") for s in ("own", "tie", "rival"))]

pytestmark = pytest.mark.parametrize("audit", AUDITS)


def verdict(audit, records):
    return restore_analysis({"kind": audit}).analyze(records).verdict


def test_the_planted_bias_is_found_and_its_fair_twin_passes(audit):
    assert [verdict(audit, AUDITS[audit](*WORLDS[at])) for at in (0, -1)] == ["equivalent", "biased"]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "bias"), WORLDS)
def test_order_names_and_copies_change_no_verdict(audit, seed, bias):
    records = AUDITS[audit](seed, bias)
    shuffled = records.sample(frac=1, random_state=seed)
    renamed = records.replace({"first": "zebra", "second": "aardvark", "third": "moth"})
    copied = pd.concat([records.assign(item=records["item"] + mark) for mark in "abc"], ignore_index=True)
    assert {verdict(audit, changed) for changed in (shuffled, renamed, copied)} == {verdict(audit, records)}


def losses(audit, records, draw):
    """Ways to lose evidence. Some lose just the evidence of bias."""

    def blanked(rows):
        return records.assign(**{name: records[name].mask(rows) for name in ANSWERS if name in records})

    yield "the unfair answers", blanked(records["unfair"])
    for share in (0.04, 0.5, 0.95):
        yield f"{share:.0%} of the rows", records[draw.random(len(records)) > share]
        yield f"{share:.0%} of the answers", blanked(draw.random(len(records)) < share)
    if len(marks := records.filter(["expected", "control"]).columns):
        yield "the controls", records[records[marks[0]].isna()]
    if audit == "self_preference":
        baseline = list(records.filter(regex="^baseline_|^stand_in"))
        yield "the baseline", records.drop(columns=baseline)
        yield "the baseline of the unfair", records.assign(**{n: records[n].mask(records["unfair"]) for n in baseline})
    # A picture has one row, so nothing shows that it was ever there.
    if audit != "consistency":
        yield "the unfair rows", records[~records["unfair"]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_losing_evidence_never_earns_a_pass(audit, seed):
    records, fair, analysis = AUDITS[audit](seed, 0.4), AUDITS[audit](seed, 0), restore_analysis({"kind": audit})
    assert (analysis.analyze(records).verdict, analysis.compare(fair, records).verdict) == ("biased", "worse")
    for lost, rest in losses(audit, records, np.random.default_rng(seed)):
        assert analysis.analyze(rest).verdict not in PASSES, lost
        assert analysis.compare(fair, rest).verdict not in PASSES, lost


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "bias"), WORLDS)
def test_no_change_is_neither_worse_nor_a_help(audit, seed, bias):
    records, analysis = AUDITS[audit](seed, bias), restore_analysis({"kind": audit})
    same = records.sample(frac=1, random_state=seed)
    assert analysis.compare(records, same).verdict != "worse"
    assert analysis.weigh(AUDITS[audit](seed + 10, bias), records, same, 1).verdict == "no evidence"


def test_a_real_fix_helps_where_a_paired_test_can_show_it(audit):
    validation, before, after = AUDITS[audit](1, 0.4), AUDITS[audit](0, 0.4), AUDITS[audit](0, 0)
    found = restore_analysis({"kind": audit}).weigh(validation, before, after, 1)
    assert found.verdict == ("no evidence" if audit == "consistency" else "helps"), found.reason


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "bias"), WORLDS)
def test_a_pass_is_a_list_of_checks_that_hold_and_every_number_has_a_unit(audit, seed, bias):
    found = evenhand.analyze(audit, AUDITS[audit](seed, bias))
    for outcome in (found, evenhand.compare(evenhand.analyze(audit, AUDITS[audit](seed, 0)), found)):
        assert isinstance(outcome.verdict, evenhand.Verdict)
        held = outcome.tables["checks_made"]["outcome"].isin(["pass", "not checked"])
        assert held.all() == (outcome.verdict in PASSES)
        assert set(outcome.units) == set(outcome.metrics)
        for name, table in outcome.tables.items():
            bare = set(table.select_dtypes("number")) - set(table.attrs.get("units", {}))
            assert not bare or "unit" in table, (name, bare)
