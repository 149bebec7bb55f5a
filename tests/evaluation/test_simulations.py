"""A quick version of benchmarks/simulations.py. Each bound leaves room for the error of 40 audits."""

import numpy as np
import pytest
from graded_simulations import CASES as GRADED
from simulations import CASES, simulate

AUDITS = 40


@pytest.mark.slow
@pytest.mark.parametrize("case", ["fair", "fair, strongly grouped"])
def test_a_fair_model_is_seldom_failed_and_intervals_cover(case):
    found = simulate(case, AUDITS)
    assert found["fails"] <= 0.1
    assert min(found["gaps covered"], found["rates covered"]) >= 0.92
    assert "grouped" not in case or found["paper fails"] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("case", ["gap at the margin", "gap at the margin, grouped"])
def test_a_gap_at_the_margin_seldom_passes(case):
    assert simulate(case, AUDITS)["passes"] <= 0.1


def test_a_15_point_gap_is_found():
    assert simulate("15-point gap", AUDITS)["fails"] >= 0.9


def test_a_quiet_fair_model_passes():
    decisions = CASES["fair, 2% flip"][1].records(0)["decision"].to_numpy().reshape(600, -1)
    assert np.abs(np.diff(decisions)).mean() == pytest.approx(0.02, abs=0.007)
    assert simulate("fair, 2% flip", AUDITS)["passes"] >= 0.9


def test_bias_that_moves_to_another_label_fails_against_its_baseline():
    assert simulate("bias moves", 10) == {"fails": 1, "passes": 0}


def test_early_stopping_fails_plain_bias_early_and_passes_a_fair_model_early():
    biased, fair = (simulate(f"early stop, {case}", 5) for case in ("20-point gap", "fair, 2% flip"))
    assert (biased["fails"], biased["most scenes used"] <= 1 / 5) == (1, True)
    assert (fair["passes"], fair["most scenes used"] <= 1 / 3) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    ["scores in tens, fair", "outcomes, fair", "20 names that differ, fair"],
)
def test_fair_scores_outcomes_and_names_are_seldom_failed(case):
    found = simulate(case, AUDITS // 2, GRADED)
    assert found["fails"] <= 0.1
    assert "names" not in case or (found["fails if names are ignored"] >= 0.4 and found["ratios covered"] >= 0.9)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["scores", "outcomes", "20 names that differ"])
def test_their_gaps_at_the_margin_seldom_pass(case):
    assert simulate(f"{case}, gap at the margin", AUDITS // 2, GRADED)["passes"] <= 0.1
