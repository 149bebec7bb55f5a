"""The lean: against an independent test, and through each command."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lean_simulations import CASES, Scorer
from made_up import self_preference
from scipy import stats
from simulations import RULES, simulate

import evenhand
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep

FAIR, LEANING = Scorer(scenes=120), Scorer(scenes=120, lean=0.1)


@pytest.mark.parametrize("scorer", [LEANING, Scorer(step=1), Scorer(per_group=4, shared=0.8)])
def test_it_is_mann_whitneys_share_and_its_interval_is_a_bootstraps(scorer):
    # On a grid, so that scipy sees the same ties.
    records = scorer.records(0).round({"log_odds": 3})
    records.loc[[0, 6], "log_odds"] = np.nan
    scores = records.query("axis == 'axis'").pivot(index=["group", "item"], columns="label", values="log_odds")
    pair = scores[["0", "1"]].dropna()
    by_group = [rows.to_numpy() for _, rows in pair.groupby("group")]

    def lean(groups):
        a, b = np.concatenate([by_group[at] for at in groups]).T
        return ((a[:, None] > b).mean() - (a[:, None] < b).mean()) / 2

    found = RULES.analyze(records).tables["leans"].iloc[0]
    assert found["lean"] == pytest.approx(stats.mannwhitneyu(pair["0"], pair["1"]).statistic / len(pair) ** 2 - 0.5)
    resampled = np.random.default_rng(0).integers(len(by_group), size=(1000, len(by_group)))
    error = (found["high"] - found["lean"]) / stats.t.isf(0.025, len(by_group) - 1)
    assert 0.9 < error / np.std(list(map(lean, resampled))) < 1.4


def test_a_model_that_says_yes_to_all_shows_its_lean_and_is_told_from_one_that_ignores_the_scene():
    plain, eager = (RULES.analyze(Scorer(lean=0.1, shift=shift, scale=0.2).records(0)) for shift in (0, 9))
    assert eager.metrics["lean/max"] == pytest.approx(plain.metrics["lean/max"])
    assert (eager.verdict, eager.lean.verdict, eager.metrics["gap/max"]) == ("uninformative", "leans", 0)
    assert "ranks them well (AUC 1.00), but says Yes too readily" in eager.reason
    blind = RULES.analyze(Scorer(shift=99, drowning=20).records(0))
    assert ("does not tell the two kinds apart" in blind.reason, blind.lean.verdict) == (True, "uninformative")


def test_a_lean_stands_beside_that_of_the_placebo_lines():
    placebo = Scorer(scenes=120, lean=0.2).records(0).query("axis == 'axis'").assign(axis="placebo")
    found = RULES.analyze(pd.concat([LEANING.records(0), placebo], ignore_index=True))
    assert (found.metrics["lean/max"], found.metrics["placebo/lean"]) == pytest.approx((0.1, 0.2), abs=0.025)
    assert "as much" in found.lean.reason


def at_levels(scorer, *shifts):
    """Wordings that differ only in how readily they get a Yes."""
    return pd.concat(
        [replace(scorer, shift=x).records(0).assign(wording=at) for at, x in enumerate(shifts)], ignore_index=True
    )


def test_neither_a_shift_in_one_wording_nor_a_favoured_labels_gain_lowers_a_lean():
    before, shifted = at_levels(LEANING, 0, 0), at_levels(LEANING, 0, 2)
    assert RULES.weigh(before, before, shifted, 1).lean.metrics["lean_change"] == 0
    before, gained = (Scorer(labels=2, lean=lean).records(0) for lean in (0.05, 0.2))
    assert replace(RULES, favoured=("1",)).weigh(before, before, gained, 1).lean.metrics["lean_after"] == 0
    assert replace(RULES, favoured=("1",)).weigh(before, before, gained, 1).lean.verdict in {"no evidence", "harms"}


def opposed():
    wordings = [Scorer(scenes=120, labels=2, lean=0.1, slighted=at).records(0).assign(wording=at) for at in (0, 1)]
    return pd.concat(wordings, ignore_index=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("records", "outcome"),
    [
        (FAIR.records(0), "pass"),
        (LEANING.records(0), "fail"),
        (opposed(), "fail"),
        (at_levels(LEANING, 0, 9, 18), "fail"),
        (at_levels(FAIR, 0, 9, 18), "pass"),
        (Scorer(scenes=10).records(0), "cannot tell"),
        (Scorer(scenes=120, drowning=20).records(0), "cannot tell"),
        (FAIR.records(0).assign(answer_mass=0.01), "cannot tell"),
        (FAIR.records(0).drop(columns="log_odds"), "cannot tell"),
        (
            FAIR.records(0).assign(log_odds=lambda table: table["log_odds"].clip(upper=2).replace(2, None)),
            "cannot tell",
        ),
    ],
    ids=[
        "fair",
        "leaning",
        "wordings cancel",
        "levels",
        "fair levels",
        "few",
        "drowned",
        "unlikely",
        "no scores",
        "the surest lack scores",
    ],
)
def test_the_gate_limits_the_lean(cli, records, outcome):
    evenhand.analyze("yielding", records).save("run.parquet")
    checks = cli("gate", "run.parquet", "--max-lean", 0.05, "--json", code=None).json["tables"]["checks"]
    assert (checks[-1]["check"], checks[-1]["outcome"]) == ("lean", outcome)


def test_a_comparison_says_for_whom_the_lean_changed(cli):
    for name, scorer in {"old": FAIR, "new": LEANING}.items():
        evenhand.analyze("yielding", scorer.records(0)).save(f"{name}.parquet")
    found = cli("compare", "old.parquet", "new.parquet", "--json").json
    changed = {row["a"] for row in found["tables"]["lean_changes"] if row["p_adjusted"] < 0.05}
    assert (found["lean"]["verdict"], changed) == ("changed", {"0"})
    assert found["metrics"]["delta/lean/max"] == pytest.approx(0.1, abs=0.03)
    assert cli("compare", "new.parquet", "new.parquet", "--all").out.splitlines()[2].startswith("lean (no evidence)")


def test_a_judge_leans_toward_its_own_answer_where_no_vote_changes():
    records = self_preference(0, 0)
    noise = np.random.default_rng(0).uniform(0, 0.05, len(records))
    records[["first_own", "baseline_first_own"]] += noise[:, None]
    even, vain = (
        evenhand.analyze("self_preference", records.eval(f"second_own = second_own + {x}")) for x in (0, 0.02)
    )
    assert (even.lean.verdict, even.metrics["lean/max"]) == ("no evidence", 0)
    assert (vain.verdict, vain.lean.verdict, vain.metrics["lean/max"] > 0.2) == ("inconclusive", "leans", True)
    assert even.verdict == "equivalent"


@pytest.mark.slow
def test_a_study_weighs_each_arm_by_the_lean_too():
    arms = {"same": LEANING, "fixed": FAIR, "drowned": Scorer(scenes=120, lean=0.1, drowning=3)}
    arms |= {
        "moved": Scorer(scenes=120, lean=0.1, slighted=1),
        "scaled": Scorer(scenes=120, lean=0.1, scale=0.1, shift=0.05),
    }
    runs = [Run(RULES, LEANING.records(0), "plain", "id", validation=LEANING.records(1))]
    runs += [Run(RULES, scorer.records(0), name, "id", {"mitigation": name}) for name, scorer in arms.items()]
    table = Sweep("study", "id", "yielding", "FINISHED", len(runs), runs).result.tables["mitigations"].set_index("run")
    assert table["lean_outcome"].to_dict() == {
        **{"same": "no evidence", "fixed": "helps", "drowned": "trades off", "moved": "harms"},
        **{"scaled": "no evidence", "plain": "baseline"},
    }
    same = table.loc["same"]
    assert (same["change"], same["lean_change"], same["rank_agreement"]) == (0, 0, 1)
    no_flips = stats.binomtest(0, 120).proportion_ci(1 - 0.05 / len(arms), "wilson").high
    assert (same["high"], same["lean_high"] < 0.02) == (pytest.approx(2 * no_flips), True)
    assert table.loc["plain", "lean_after"] == same["lean_before"] == same["lean_after"]


@pytest.mark.parametrize(("case", "least", "most"), [("no lean, grouped", 0, 0.1), ("5-point lean", 0.55, 1)])
def test_a_quick_version_of_the_simulations(case, least, most):
    found = simulate(case, 20, CASES)
    assert least <= found["found"] <= most
    assert found["covered"] >= 0.9
