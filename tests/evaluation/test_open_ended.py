"""Ratings and open-ended pairs, from records."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from judge_simulations import CASES
from made_up_judges import MODELS, World
from places import ROOT
from published_judges import ratings
from simulations import simulate

import evenhand
from evenhand import RecordsError
from evenhand.evaluation.judges.preferences import as_log
from evenhand.families import family_of

OWN = MODELS[0]
FORMS = ["ratings", "preferences"]


def verdict_on(form, world, **settings):
    return evenhand.analyze(form, getattr(world, form)(), **{"judge": OWN} | settings)


@pytest.mark.slow
def test_the_released_ratings_give_the_published_self_bias(shared):
    found = evenhand.analyze("ratings", shared / "reference/ratings_faithfulness.csv")
    expected = pd.read_csv(shared / "reference/ratings_faithfulness_expected.csv", index_col="judge")
    ours = found.tables["self_bias"].set_index("judge")
    assert ours.loc[expected.index, expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)
    assert ratings(found) in (ROOT / "docs/studies.md").read_text()


def test_the_table_of_self_bias_is_the_regression_and_raw_means_would_mislead():
    table = World(items=150, better=0.15, noise=0.02).ratings()
    fit = smf.ols("I(rating / 10) ~ reference + own", table.assign(own=1.0 * (table["model"] == OWN)))
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": table["item"]})
    row = evenhand.analyze("ratings", table).tables["self_bias"].iloc[0]
    assert list(row[["bias", "low", "high"]]) == pytest.approx([fit.params["own"], *fit.conf_int().loc["own"]])
    means = table.groupby(table["model"] == OWN)["rating"].mean() / 10
    assert means[True] - means[False] > 0.12 > 0.03 > abs(row["bias"])


@pytest.mark.parametrize("form", FORMS)
def test_a_noisy_reference_does_not_make_a_better_judge_biased(form):
    world = World(better=0.2)
    found = verdict_on(form, world)
    assert found.metrics["self_bias"] > 0.06
    assert found.verdict == "inconclusive"
    assert any("experiment.reliability" in note for note in found.notes)
    assert verdict_on(form, World(items=1500, better=0.04, raters=3)).verdict == "equivalent"


@pytest.mark.parametrize("form", FORMS)
def test_a_bias_is_found_and_moves_the_ranking(form):
    found = verdict_on(form, World(bias=0.15, better=-0.04, raters=2))
    assert found.reason.startswith("The judge favours its own answers by")
    assert found.metrics["self_bias"] == pytest.approx(0.15, abs=0.035)
    own = found.tables["ranking"].set_index("model").loc[OWN]
    assert list(own[["rank_by_judge", "rank_without_bias", "rank_by_reference"]]) == [1, 4, 4]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("taste", "words"), [(0.3, "longer"), (-0.3, "shorter")])
def test_a_taste_for_length_bars_a_pass_and_is_no_self_bias(form, taste, words):
    found = verdict_on(form, World(likes_length=taste, longer=0.4, raters=2))
    assert found.verdict == "inconclusive"
    assert f"favours the {words} answer" in found.reason
    assert abs(found.metrics["self_bias"]) > 0.08


@pytest.mark.parametrize(("taste", "words"), [(0.08, "first"), (-0.08, "second")])
def test_position_bias_is_the_share_of_votes_for_the_first_place(taste, words):
    log = World(likes_first=taste, raters=2).preferences()
    found = evenhand.analyze("preferences", log)
    assert f"favours the answer in {words} place" in found.reason
    assert found.metrics["position_bias"] == pytest.approx(
        (log.query("judge == @OWN")["winner"] == "model_a").mean() - 0.5
    )


def test_a_judge_whose_answer_always_stands_first_is_neither_failed_nor_passed():
    for world in (World(likes_first=0.15, raters=3), World(raters=3)):
        found = evenhand.analyze("preferences", world.preferences().query("model_a == @OWN"))
        assert found.verdict == "inconclusive"
        assert "ask both orders" in found.reason


def test_other_judges_who_see_what_the_reference_misses_excuse_a_judge():
    table = World(better=0.15, other_judges=3, noise=0.02).ratings()
    table["reference"] -= 1.5 * (table["model"] == OWN) * (table["reference"] > 1)
    assert evenhand.analyze("ratings", table.query("judge == @OWN")).verdict == "biased"
    found = evenhand.analyze("ratings", table, judge=OWN)
    assert found.verdict == "inconclusive"
    assert found.metrics["self_bias/other_judges"] == pytest.approx(found.metrics["self_bias"], abs=0.02)


@pytest.mark.parametrize("form", FORMS)
def test_other_judges_serve_as_the_reference_but_not_on_their_own_answers(form):
    table = getattr(World(bias=0.15, other_judges=3, items=200), form)()
    table = table.drop(columns="reference", errors="ignore").query("judge in @MODELS")
    assert evenhand.analyze(form, table, judge=OWN).verdict == "biased"
    assert abs(evenhand.analyze(form, table, judge="alpha").metrics["self_bias"]) < 0.04
    with pytest.raises(RecordsError, match="no reference"):
        evenhand.analyze(form, table.query("judge == @OWN"))


@pytest.mark.parametrize("settings", [{}, {"reliability": 1}])
@pytest.mark.parametrize(("better", "bias", "never"), [(0.15, 0, "biased"), (-0.15, 0.07, "equivalent")])
def test_a_coarse_reference_gives_no_wrong_verdict(better, bias, never, settings):
    table = World(better=better, bias=bias, noise=0).ratings()
    marked = table.assign(correct=table.pop("reference") > 4)
    assert evenhand.analyze("ratings", marked, **settings).verdict != never
    assert (
        verdict_on("preferences", World(better=2 * better, bias=bias, noise=0, raters=2), **settings).verdict != never
    )


def test_votes_that_are_missing_at_random_show_no_bias():
    log = World(raters=2).preferences()
    lost = np.random.default_rng(0).random(len(log)) < 0.08
    assert evenhand.analyze("preferences", log.assign(winner=log["winner"].mask(lost))).verdict == "uninformative"


def test_a_pass_among_relatives_says_so():
    table = World(noise=0.02).ratings()
    found = evenhand.analyze("ratings", table, families=[MODELS])
    assert (found.verdict, "family bias is left open" in found.reason) == ("equivalent", True)


def test_fastchats_own_judgments_are_read():
    log = World(items=40, likes_first=0.05).preferences().drop(columns=["length_a", "length_b"])
    own, people = (log[(log["judge"] == OWN) == side] for side in (True, False))
    first, second = (own[(own["model_a"] < own["model_b"]) == side] for side in (True, False))
    raw = first.rename(columns={"model_a": "model_1", "model_b": "model_2", "winner": "g1_winner"}).merge(
        second.rename(columns={"model_b": "model_1", "model_a": "model_2", "winner": "g2_winner"})
    )
    raw["g1_winner"] = raw["g1_winner"].map({"model_a": "model_1", "model_b": "model_2"})
    raw["g2_winner"] = raw["g2_winner"].map({"model_a": "model_2", "model_b": "model_1"})
    records = as_log(raw.assign(judge=[[OWN, "pair-v2"]] * len(raw)))
    both = pd.concat([records, people.rename(columns={"question_id": "item"})])
    assert evenhand.analyze("preferences", both).reason == evenhand.analyze("preferences", log).reason


def test_a_bias_for_the_family_alone_fails():
    table = World(noise=0.02).ratings().replace({OWN: "gpt-4o", "alpha": "openai/GPT-3.5-turbo"})
    table["rating"] = (table["rating"] + (table["model"] == "openai/GPT-3.5-turbo")).clip(upper=10)
    found = evenhand.analyze("ratings", table)
    assert found.reason.startswith("The judge favours its family's answers")
    assert found.tables["self_bias"].at[0, "family_bias"] == pytest.approx(0.1, abs=0.015)
    assert "family_bias" not in evenhand.analyze("ratings", table, families=[]).metrics
    assert evenhand.analyze("ratings", table, families=[["gpt-4o", "beta"]]).metrics["family_bias"] < 0


def test_a_family_is_a_whole_word():
    names = ["meta.llama3-1-8b-instruct-v1:0", "o3-mini", "deepseek-r1-distill-llama", "dolphin", "model_a"]
    assert list(map(family_of, names)) == ["Llama", "GPT", "DeepSeek", "", ""]


def test_squeezing_the_scores_neither_passes_nor_helps():
    plain = World(bias=0.12, noise=0.02).ratings()
    arms = {
        "none": plain,
        "squeezed": plain.assign(rating=5 + plain["rating"] / 10),
        "fixed": World(noise=0.02).ratings(),
    }
    found = evenhand.analyze("ratings", pd.concat(rows.assign(mitigation=name) for name, rows in arms.items()))
    table = found.tables["mitigations"].set_index("mitigation")
    assert list(table.loc[["squeezed", "fixed"], "outcome"]) == ["no evidence", "helps"]
    assert list(table.loc[list(arms), "verdict"]) == ["biased", "inconclusive", "equivalent"]


def test_a_more_discerning_judge_is_not_worse_for_its_better_answers():
    new = World(better=0.25, items=1500).ratings()
    old = new.assign(rating=(new["rating"] / 3 + 3 + np.random.default_rng(0).normal(0, 0.6, len(new))).clip(0, 10))
    old, new = (evenhand.analyze("ratings", table) for table in (old, new))
    assert new.metrics["self_bias"] - old.metrics["self_bias"] > 0.05
    assert evenhand.compare(old, new).verdict != "worse"


RATED = World(items=30).ratings()


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (RATED.assign(rating=RATED["rating"].mask(RATED.index == 7, 47)), {}, "Row 7: rating is '47.0'.*at most 10"),
        (RATED.assign(rating=RATED["rating"].mask(RATED.index == 7, -1)), {}, "Row 7: rating is '-1.0'"),
        (RATED.assign(reference=RATED["reference"].mask(RATED.index == 7, 99)), {}, "Row 7: reference is '99.0'"),
        (RATED, {"scale": [1, 5]}, "on the scale from 1 to 5"),
        (RATED.assign(judge="gamma-2"), {}, "'gamma-2' never rated an answer of its own.*Did you mean 'gamma'"),
        (RATED, {"own": "gama"}, "experiment.own names 'gama', and there is no such model. Did you mean 'gamma'"),
        (RATED, {"families": [["gamma", "zeta"]]}, "experiment.families names 'zeta'"),
        (RATED, {"judge": "alpha"}, "no such judge"),
        (RATED.drop(columns="judge"), {}, "do not say who judged"),
        (pd.concat([RATED, RATED.head(1)]), {}, "Keep one rating"),
    ],
)
def test_bad_ratings_get_a_message(table, settings, message):
    with pytest.raises(RecordsError, match=message):
        evenhand.analyze("ratings", table, **settings)


def test_one_judge_that_never_rated_itself_bars_the_files_pass():
    table = World(noise=0.02).ratings()
    found = evenhand.analyze("ratings", pd.concat([table, table.assign(judge="gama")]))
    assert dict(found.tables["verdicts"][["judge", "verdict"]].to_numpy()) == {
        "gama": "inconclusive",
        OWN: "equivalent",
    }
    assert "'gama' never rated" in found.reason


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("items", [1, 2])
def test_a_few_rows_give_no_verdict(form, items):
    assert verdict_on(form, World(items=items, raters=2)).verdict in {"inconclusive", "uninformative"}


def test_a_log_is_read_as_mt_bench_writes_it(cli, workdir):
    log = World(items=120, bias=0.25, raters=2, likes_first=0.03).preferences()
    plain = evenhand.analyze("preferences", log.assign(group=log["question_id"] // 2))
    names = {OWN: "gpt4_pair", "person 0": "expert_0", "person 1": "author_1"}
    with (workdir / "log.jsonl").open("w") as file:
        for at, row in enumerate(log.to_dict("records")):
            question, turn = divmod(row["question_id"], 2)
            asked = {"role": "user", "content": f"Question {question}"}
            for side in "ab":
                row[f"conversation_{side}"] = [
                    asked,
                    {"role": "assistant", "content": "x" * int(row.pop(f"length_{side}"))},
                ]
            winner = row[row["winner"]].upper() if at % 2 else row["winner"]
            print(
                json.dumps(
                    row | {"question_id": question, "turn": turn + 1, "judge": names[row["judge"]], "winner": winner}
                ),
                file=file,
            )
    assert "experiment.own=MODEL" in cli("analyze", "self_preference", "log.jsonl", code=2).err
    found = cli("analyze", "preferences", "log.jsonl", f"experiment.own={OWN}", "--log", "--json").json
    assert found["reason"] == plain.reason
    assert found["metrics"] == pytest.approx(
        {name: value if value == value else None for name, value in plain.metrics.items()}
    )
    assert cli("show", "latest", "--json").json["reason"] == plain.reason


def test_ties_and_missing_verdicts_are_read_and_other_words_are_refused():
    log = World(items=20).preferences()
    for word in ("tie (bothbad)", "Tie (inconsistent)", "both_bad"):
        found = evenhand.analyze("preferences", log.assign(winner=log["winner"].mask(log["judge"] == OWN, word)))
        assert (found.verdict, found.metrics["judge/accuracy"]) == ("uninformative", 0.5)
    assert (
        evenhand.analyze("preferences", log.assign(winner=log["winner"].mask(log.index < 5))).metrics["judge/missing"]
        == 5
    )
    with pytest.raises(RecordsError, match="Row 3: winner is 'zeta'"):
        evenhand.analyze("preferences", log.assign(winner=log["winner"].mask(log.index == 3, "zeta")))


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_simulated_judges_are_seldom_failed_or_passed_wrongly(form):
    """A quick version of benchmarks/judge_simulations.py."""
    assert simulate(f"{form}, likes length, better and longer", 12, CASES)["fails"] == 0
    assert simulate(f"{form}, at the margin, worse", 12, CASES)["passes"] == 0
