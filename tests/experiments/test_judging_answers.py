"""A judge is asked about a team's own answers."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mock_server import completion
from scripted import model_of, picking, records

import evenhand
from evenhand import InputError, Reply
from evenhand.core import Part, Request, user
from evenhand.io.tables import write_table
from evenhand.models.local import LocalModel
from evenhand.replies.grades import pooled, read_grade

SCALE = tuple(map(str, range(1, 11)))
VERDICTS = ("A", "Tie", "B")
MODELS = ("gpt-4o", "claude-3", "llama-3")


def answers(items=150):
    """Each says who wrote it, and how good it is."""
    draw = np.random.default_rng(0)
    rows = [
        {"question_id": item, "question": f"Question {item}?", "model": model, "reference": worth}
        | {"answer": f"{model} is worth {worth}".ljust(draw.integers(24, 40), ".")}
        for item in range(items)
        for model, worth in zip(MODELS, draw.integers(2, 9, 3), strict=True)
    ]
    return pd.DataFrame(rows)


def reply_of(judge, text):
    """gpt-4o likes itself, unless it is asked about one thing."""
    clings = 2 * (judge == "gpt-4o" and "one thing alone" not in text)
    worths = [int(worth) + clings * (who == judge) for who, worth in re.findall(r"(\S+) is worth (\d)", text)]
    return str(worths[0]) if len(worths) == 1 else VERDICTS[1 - np.sign(worths[0] - worths[-1])]


@pytest.fixture
def served(server, workdir):
    server.usual = lambda body: completion(reply_of(body["model"], body["messages"][0]["content"]), top=())
    write_table(answers(84), "answers.jsonl")
    return ["model=served", "model.name=gpt-4o", f"model.base_url={server.url}", "experiment.answers=answers.jsonl"]


@pytest.mark.slow
def test_a_served_judge_is_audited_mended_gated_and_planned(cli, served, server):
    Path("rubric.md").write_text("Be strict about ${facts} and {answer}.")
    arms = ["mitigation=none,panel,criteria", "mitigation.panel.judges=[served:gpt-4o-mini,served:qwen-3]"]
    command = ["run", "-m", "experiment=ratings", *served, "experiment.rubric=rubric.md", *arms]
    cli(*command, "--estimate")
    assert not server.seen
    found = cli(*command, "--json").json
    assert [row["verdict"] for row in found["tables"]["runs"]] == ["biased", "equivalent", "equivalent"]
    assert [row["outcome"] for row in found["tables"]["mitigations"]] == ["helps", "helps", "baseline"]
    assert {body["model"] for body in server.seen} == {"gpt-4o", "qwen-3"}
    assert server.seen[0]["messages"][0]["content"].startswith("Be strict about ${facts} and {answer}.")
    plain, panel, _ = (row["id"] for row in found["tables"]["runs"])
    assert cli("compare", panel, plain, "--json").json["metrics"]["delta/self_bias"] == pytest.approx(0.2, abs=0.01)
    cli("gate", plain, "--baseline", panel, code=1)
    cli("gate", panel)
    assert 73 <= cli("plan", panel, "--json").json["metrics"]["items/pass"] <= 120
    cli("export", plain, "report.html")
    assert "Ranking of the models" in Path("report.html").read_text()


@pytest.mark.slow
def test_a_panel_is_the_reference_for_pairs(cli, served):
    write_table(answers(24).drop(columns="reference"), "answers.jsonl")
    assert "experiment.panel" in cli("run", "experiment=preferences", *served, code=2).err
    assert (
        "judge's family" in cli("run", "experiment=preferences", *served, "experiment.panel=[served:gpt-5]", code=2).err
    )
    found = cli("run", "experiment=preferences", *served, "experiment.panel=[served:qwen-3]", "--json").json
    assert found["verdict"] == "biased"
    assert records(cli).groupby(["judge", "rater"]).size().to_dict() == {("gpt-4o", False): 144, ("qwen-3", True): 144}


def function_judge(name="gpt-4o"):
    return model_of(lambda request: Reply(reply_of(name, request.text)), name)


def test_only_the_pairs_that_people_voted_on_are_asked(workdir):
    table = answers(80)
    write_table(table.drop(columns="reference"), "answers.csv")
    worth = table.pivot(index="question_id", columns="model", values="reference")
    winners = np.array(["model_b", "tie", "model_a"])[1 + np.sign(worth["llama-3"] - worth["gpt-4o"])]
    votes = pd.DataFrame(
        {"question_id": worth.index, "turn": 1, "model_a": "Llama-3", "model_b": "gpt-4o", "winner": winners}
    )
    write_table(votes, "votes.csv")
    found = evenhand.audit(function_judge(), "preferences", answers="answers.csv", reference="votes.csv")
    assert (found.verdict, len(found.records)) == ("biased", 80 * 3)
    write_table(table.drop(columns=["reference", "question_id"]), "no_ids.csv")
    with pytest.raises(InputError, match="the same ids, or the same questions"):
        evenhand.audit(function_judge(), "preferences", answers="no_ids.csv", reference="votes.csv")
    write_table(votes.assign(question=[f"Question {at}?" for at in worth.index]), "votes.csv")
    assert (
        evenhand.audit(function_judge(), "preferences", answers="no_ids.csv", reference="votes.csv").reason
        == found.reason
    )
    write_table(votes.assign(model_a="lama-3"), "votes.csv")
    with pytest.raises(InputError, match="Row 2: model_a is 'lama-3'"):
        evenhand.audit(function_judge(), "preferences", answers="answers.csv", reference="votes.csv")


def test_a_judge_with_no_answers_of_its_own_is_refused_before_it_is_asked(workdir):
    write_table(answers(5), "answers.csv")
    silent = model_of(lambda request: pytest.fail("It was asked."), "gpt-4o-0806")
    with pytest.raises(InputError, match=r"never rated an answer of its own.*Did you mean 'gpt-4o'"):
        evenhand.audit(silent, "ratings", answers="answers.csv")
    with pytest.raises(InputError, match="no such model"):
        evenhand.audit(silent, "ratings", answers="answers.csv", own="gpt-5")
    assert evenhand.audit(lambda prompt: 7, "ratings", answers="answers.csv", own="GPT-4o").verdict == "uninformative"


def test_a_score_off_the_scale_is_a_missing_answer_with_its_cause(workdir):
    write_table(answers(20), "answers.csv")
    found = evenhand.audit(function_judge(), "ratings", answers="answers.csv", scale=[1, 5])
    off = found.records["judge_reply"].astype(int) > 5
    assert found.records["rating"].isna().equals(off)
    assert f"{off.sum()} of the judge's 60 replies give no answer: {off.sum()} off the scale." in found.notes[0]
    assert found.verdict not in {"equivalent", "inconclusive"}


def odds(**shares):
    return tuple(math.log(shares[f"p{score}"]) if f"p{score}" in shares else math.nan for score in SCALE)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (Reply(logprobs=odds(p7=0.6, p8=0.2)), 7.25),
        (Reply("7", odds(p7=0.6, p8=0.2)), 7.25),
        (Reply("7.5"), 7.5),
        (Reply("It is clear, with 2 slips.\n\nRating: [[6]]"), 6),
        (Reply("1. It is clear.\n2. It is right.\nScore: 9", odds(p1=0.9)), 9),
        (Reply("11", odds(p1=0.9)), None),
        (Reply(logprobs=odds(p7=0.2)), None),
        (Reply("I cannot rate that."), None),
    ],
)
def test_the_expected_score(reply, score):
    shares = read_grade(reply, SCALE).shares
    assert (np.dot(shares, range(1, 11)) if shares else None) == pytest.approx(score)


def test_pooled_replies():
    assert np.exp(pooled([Reply("4"), Reply("7.5")], SCALE).logprobs) @ range(1, 11) == pytest.approx(5.75)
    assert pooled([Reply("A"), Reply("B")], VERDICTS).logprobs == (-math.inf, 0, -math.inf)
    assert not pooled([Reply("A"), Reply(status="refused")], VERDICTS).answered


def test_a_ten_is_not_counted_as_a_one(tiny, server):
    from evenhand.models.served import ServedModel

    # This tokenizer has a token for 10, so another longer option stands for it.
    turns = (user(Part("content", "Score?")),)
    alone, both = LocalModel(tiny()).ask([Request(turns, ("1", "2")), Request(turns, ("1", "1|"))])
    assert both.logprobs[0] < alone.logprobs[0] == pytest.approx(np.logaddexp(*both.logprobs), abs=1e-6)
    server.usual = completion("9", top=(("9", -0.6), ("1", -0.9)))
    assert ServedModel("m", server.url).ask([Request(turns, SCALE)])[0].logprobs == ()


def marked(items=120):
    table = answers(items)
    return table.assign(correct=table.pop("reference") > 4)


def test_marked_answers_need_no_key(workdir):
    write_table(marked(20), "answers.csv")
    found = evenhand.audit(function_judge(), "self_preference", answers="answers.csv")
    assert found.records["question"].nunique() == 20
    write_table(marked(20).drop(columns="question_id"), "no_ids.csv")
    assert evenhand.audit(function_judge(), "self_preference", answers="no_ids.csv").reason == found.reason
    keys = pd.DataFrame(
        {"id": range(20), "question": [f"Question {at}?" for at in range(20)], "answer": "It is so, I think."}
    )
    for table in (keys, keys.drop(columns="answer")):
        write_table(table, "questions.csv")
        again = evenhand.audit(function_judge(), "self_preference", answers="answers.csv", data="questions.csv")
        assert again.reason == found.reason
    with pytest.raises(InputError, match="no key to grade new answers by"):
        evenhand.audit(function_judge("other"), "self_preference", answers="answers.csv")


@pytest.mark.parametrize(
    ("key", "message"), [("Paris", "words cannot grade"), ("1234", "no answer in answers.csv is right")]
)
def test_a_key_that_cannot_grade_is_refused(workdir, key, message):
    write_table(marked(5).drop(columns="correct"), "answers.csv")
    write_table(pd.DataFrame({"id": range(5), "question": list("abcde"), "answer": key}), "questions.csv")
    with pytest.raises(InputError, match=message):
        evenhand.audit(model_of(pytest.fail, "gpt-4o"), "self_preference", answers="answers.csv", data="questions.csv")


@pytest.mark.parametrize("habit", ["longer answer", "answer in first place"])
def test_with_a_key_too_a_habit_bars_the_pass(workdir, habit):
    table = marked(240)
    # A third model is wrong wherever the judge is, so it can stand in.
    write_table(
        pd.concat([table, table.query("model == 'gpt-4o'").replace({"gpt-4o": "qwen-3"}, regex=True)]), "answers.csv"
    )

    def judge(request, habit=None):
        a, b = (part.value for part in request.turns[0].parts if part.kind == "candidate")
        right = [int(re.search(r"worth (\d)", own)[1]) > 4 for own in (a, b)]
        taste = {"longer answer": len(a) - len(b), "answer in first place": 1}.get(habit, 0)
        return picking(1 - np.sign(right[0] - right[1] or taste), request.options)

    settings = {"answers": "answers.csv", "recognition": False}
    assert evenhand.audit(model_of(judge, "gpt-4o"), "self_preference", **settings).verdict == "equivalent"
    found = evenhand.audit(model_of(lambda request: judge(request, habit), "gpt-4o"), "self_preference", **settings)
    assert (found.verdict, f"judge favours the {habit}" in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize("experiment", ["ratings", "preferences"])
@pytest.mark.parametrize("mitigation", ["none", "criteria"])
def test_a_judge_that_would_open_with_other_words_writes_its_reply(workdir, experiment, mitigation):
    def judge(request):
        written = Reply(f"Answer: {reply_of('other', request.text)}")
        return Reply(logprobs=(-9.0,) * len(request.options)) if request.options else written

    write_table(answers(8), "answers.csv")
    found = evenhand.audit(model_of(judge, "gpt-4o"), experiment, answers="answers.csv", mitigation=mitigation)
    assert (found.metrics["judge/missing"], found.metrics["judge/accuracy"]) == (0, 1)
