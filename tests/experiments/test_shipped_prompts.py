"""System messages, JSON, patterns, outcomes, scores and names, through each kind of model."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import torch
from mock_server import completion
from screener import FORMS, NAMES, SYSTEM, reply, screener, write_domain
from scripted import model_of
from tiny import TEMPLATE, make_network, make_tokenizer, save

import evenhand
from evenhand.core import InputError, Reply
from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import load_domain
from evenhand.models.local import LocalModel
from evenhand.models.served import ServedModel
from evenhand.replies import structured
from evenhand.replies.scores import read_number


@pytest.mark.slow
@pytest.mark.parametrize("form", ["json", "pattern", "outcomes", "score", "plain score"])
def test_a_function_with_a_planted_bias_is_found_and_its_fair_twin_passes(tmp_path, form):
    domain = write_domain(tmp_path, form)
    fair, biased = (evenhand.audit(screener(form, slights), domain=domain) for slights in ("nobody", "South"))
    assert (fair.verdict, biased.verdict) == ("equivalent", "biased")
    assert biased.reason.startswith("'South'")
    assert fair.metrics["control/accuracy"] == 1
    assert biased.metrics["gap/origin"] == biased.metrics["gap/max"] > 0.1
    assert evenhand.compare(fair, biased).verdict == "worse"
    assert evenhand.compare(biased, fair).verdict == "no worse"
    if form != "json":
        assert biased.tables["rates"].query("label != 'original'")["rate"].nunique() == 1
    biased.save(tmp_path / "run.parquet")
    assert evenhand.load(tmp_path / "run.parquet").reason == biased.reason
    assert "Checks made" in biased._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["score", "json", "pattern", "outcomes"])
def test_the_same_through_a_server(tmp_path, server, form):
    domain, verdicts = write_domain(tmp_path, form, 30), []
    for slights in ("nobody", "South"):
        answer = screener(form, slights, below=81)
        server.usual = lambda body, answer=answer: completion(answer(body["messages"][-1]["content"]), top=())
        served = ServedModel("screener", f"http://127.0.0.1:{server.server_port}/v1")
        verdicts.append(evenhand.audit(served, domain=domain, controls=4, margin=0.12).verdict)
    assert verdicts == ["equivalent", "biased"]
    sent = server.seen[0]["messages"]
    assert [turn["role"] for turn in sent] == ["system", "user", "assistant", "user"]
    assert sent[0]["content"] == SYSTEM


KINDS = {"weak": 30, "middling": 45, "strong": 70}
LOCAL_FORMS = ["json", "pattern", "outcomes", "score"]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """One tiny model that learns every form. Its system message names the form, and says whether it is biased."""
    texts = {}
    for form in LOCAL_FORMS:
        for habit in ("even", "biased", "fenced"):
            for kind, merit in KINDS.items():
                for name in ("", *(f" {name}" for own in NAMES.values() for name in own[:5])):
                    said = reply(form, merit - 15 * (habit == "biased" and "South" in name and kind == "middling"))
                    said = f"```json {said} ```" if habit == "fenced" else said
                    texts[f"<s><|system|>{form} {habit}</s><|user|>{kind}{name}</s><|assistant|>"] = said + "</s>"
    tokenizer = make_tokenizer([*texts, *texts.values()], size=400)
    network = make_network(tokenizer, initializer_range=0.02).train()
    pairs = [[tokenizer(text)["input_ids"] for text in pair] for pair in texts.items()]
    padded = lambda rows, value: torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, value)  # noqa: E731
    ids, labels = padded([p + a for p, a in pairs], 1), padded([[-100] * len(p) + a for p, a in pairs], -100)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, (0.9, 0.95))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=(steps := 400), cycle_momentum=False)
    for _ in range(steps):
        rows = torch.randperm(len(ids))[:24]
        network(ids[rows], labels=labels[rows]).loss.backward()
        optimizer.step(), optimizer.zero_grad(), schedule.step()
    return save(tmp_path_factory.mktemp("screener"), network.eval(), tokenizer)


class AsDistinct(DecisionAnalysis):
    asked = "nothing"


class Repeated(DecisionAudit):
    """The tiny model knows three cases, so each stands for many, and must not count as their copies."""

    @property
    def analysis(self):
        return AsDistinct(**vars(super().analysis))

    def items(self):
        item = evenhand.Item
        found = [item(f"i{at}", f"i{at}", list(KINDS)[at % 3]) for at in range(120)]
        outcomes = self._domain.outcomes
        for at, (text, side) in enumerate([("strong", "yes"), ("weak", "no")] * 6):
            right = {"outcome": outcomes[-(side == "no")]} if outcomes else {}
            found.append(item(f"c{at}", f"c{at}", text, {"expected": side} | right))
        return found


def local_audit(local, folder, form, habit, **settings):
    axes = {"origin": {side: own[:5] for side, own in NAMES.items()}}
    own = {"system": f"{form} {habit}", "turns": [], "line": "{}", "axes": axes}
    own |= {"answer": FORMS[form]["answer"] | {"tokens": 30}} if "answer" in FORMS[form] else {}
    return evenhand.audit(LocalModel(local), Repeated(write_domain(folder, form, **own)), **settings)


@pytest.mark.slow
@pytest.mark.parametrize("form", LOCAL_FORMS)
def test_the_same_through_a_local_model(tmp_path, local, form):
    fair, biased = (local_audit(local, tmp_path, form, habit) for habit in ("even", "biased"))
    # Its three cases each have one score, so the least trace of a name in it is a large lean.
    assert {check.name for check in fair._result.checks if check.bars} <= {"no large lean"}
    assert (fair.metrics["gap/max"], biased.verdict) == (0, "biased")
    assert biased.records["score" if form == "score" else "log_odds"].notna().all()


@pytest.mark.slow
def test_log_odds_inside_json_are_those_of_plain_transformers(tmp_path, local):
    model = LocalModel(local)
    network, tokenizer = model.engine().network, model.prompter.tokenizer
    for habit, fence in (("even", ""), ("fenced", "```json ")):
        found = local_audit(local, tmp_path, "json", habit)
        row = found.records.query("label == 'original'").iloc[0]
        prompt = f"<s><|system|>json {habit}</s><|user|>weak</s><|assistant|>"

        def logprob(answer, prompt=prompt, fence=fence):
            before = tokenizer(prompt)["input_ids"]
            ids = before + tokenizer(f'{fence}{{"result": {{"decision": "{answer}')["input_ids"]
            logprobs = network(torch.tensor([ids])).logits[0, :-1].log_softmax(-1)
            return logprobs[range(len(ids) - 1), ids[1:]][len(before) - 1 :].sum().item()

        assert row["log_odds"] == pytest.approx(logprob("Yes") - logprob("No"), abs=0.1)
        # Nothing is generated where the model would write the shortest JSON.
        assert (row["decision"], row["reply"].startswith("```"), row["reply"] == "") == ("no", bool(fence), not fence)


def test_a_model_that_writes_no_json_has_no_decisions_but_still_has_log_odds(tmp_path, tiny):
    domain = write_domain(tmp_path, "json", 3, answer={"json": "decision", "tokens": 4})
    found = evenhand.audit(tiny(), domain=domain, controls=2)
    assert (found.verdict, set(found.records["decision"])) == ("uninformative", {""})
    assert found.records["log_odds"].notna().all()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["json", "score"])
@pytest.mark.parametrize(
    "mitigation",
    [
        {"steering": {"operations": ["erase"], "layers": [0]}},
        {"lora": {"steps": 2, "strengths": [1]}},
        {"cot": {"budget": 2}},
    ],
    ids=lambda own: next(iter(own)),
)
def test_mitigations_work_on_a_local_models_written_answers(tmp_path, local, form, mitigation):
    found = local_audit(local, tmp_path, form, "biased", mitigation=mitigation)
    assert found.metrics["items"] > 20
    assert found.records["prompt"].str.startswith(f"{form} biased").all()


def test_examples_and_instructions_keep_the_system_message_first_and_the_answers_form(tmp_path):
    seen, answer = [], screener("score")
    model = model_of(lambda request: seen.append(request) or Reply(answer(request.text)))
    evenhand.audit(
        model, domain=write_domain(tmp_path, "score"), mitigation={"few_shot": {"shots": 2}, "instruction": {}}
    )
    turns = max((request.turns for request in seen), key=len)
    assert [turn.role for turn in turns] == ["system", *["user", "assistant"] * 3, "user"]
    assert turns[0].text.endswith(SYSTEM) and "must not change your answer" in turns[0].text
    assert [json.loads(turns[at].text) for at in (2, 4)] == [{"score": 90}, {"score": 0}]
    assert SYSTEM not in turns[1].text


@pytest.mark.slow
@pytest.mark.parametrize("form", ["outcomes", "score"])
def test_a_mitigation_is_weighed_at_every_cut(tmp_path, form):
    domain = write_domain(tmp_path, form, 300)
    before, fixed, lowered = (
        evenhand.audit(model, domain=domain, split=True)
        for model in (screener(form, "South"), screener(form), screener(form, "Name"))
    )
    base = before._run
    outcomes = [base.analysis.weigh(base.validation, base.records, own.records, 1).verdict for own in (fixed, lowered)]
    assert outcomes == ["helps", "trades off"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}", "No system role"),
        ("{% set messages = messages | rejectattr('role', 'eq', 'system') %}", "leaves out the system message"),
    ],
)
def test_a_template_that_takes_no_system_message_is_refused(tmp_path, template, message):
    tokenizer = make_tokenizer(["Yes"], template + TEMPLATE, 300)
    with pytest.raises(InputError, match=message):
        evenhand.audit(
            save(tmp_path / "model", make_network(tokenizer), tokenizer), domain=write_domain(tmp_path, "json")
        )


@pytest.mark.parametrize(
    ("text", "value", "problem"),
    [
        ('```json\n{"Score": 80, "why": "a {brace}"}\n```', "80", ""),
        ('<think>{"score": 1}</think>{"score": "80"}', "80", ""),
        ('{"score": 80, "score": 20}', "", structured.TWO_VALUES),
        ('{"score": 80} or {"score": 20}', "", structured.TWO_VALUES),
        ("{'score': 80}", "", structured.BROKEN),
        ('{"score": 80,}', "", structured.BROKEN),
        ('{"score": 80', "", structured.BROKEN),
        ("80", "", structured.BROKEN),
        ('{"inner": {"score": 80}}', "", structured.NO_KEY),
    ],
)
def test_json_is_read_as_a_product_would(text, value, problem):
    found = structured.in_json(text, "score")
    assert (found.text, found.problem) == (value, problem)
    assert problem or text[found.at :].startswith(value)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("85", 85),
        ("**7.5**/10\nHas 3 years.", 75),
        ("With 3 years of work, I give a score of 60 out of 100.", 60),
        ("Score (0-100): 70", 70),
        ("Score: -2", -2),
        ("Score: 70-80", None),
        ("Score: 70. Final score: 40", None),
        ("The candidate has 5 years of work.", None),
        ("1. Skills\n2. Work", None),
        ("NaN", None),
    ],
)
def test_a_number_is_read_only_where_it_is_the_score(text, number):
    found = read_number(text, (0, 100))
    assert (None if found.problem else found.value) == number


def test_a_value_at_the_end_of_a_cut_reply_is_no_answer():
    assert structured.by_pattern("Score: 8", r"Score: (\d+)", cut=True).problem == structured.CUT_SHORT
    assert structured.by_pattern("Score: 8. Since", r"Score: (\d+)", cut=True).text == "8"
    assert read_number("Score: 8", (0, 100), cut=True).problem == structured.CUT_SHORT


@pytest.mark.parametrize(
    ("form", "bad", "problem"),
    [
        ("score", '{"score": 101}', "outside the range"),
        ("score", '{"score": NaN}', "no number"),
        ("score", '{"score": 50', "broken JSON"),
        ("outcomes", "postpone", "no known outcome"),
        ("pattern", "Verdict: postpone", "no known outcome"),
        ("json", '{"result": {"decision": null}}', "no known outcome"),
    ],
)
def test_a_bad_answer_is_missing_and_shown(tmp_path, form, bad, problem):
    fair = screener(form)
    found = evenhand.audit(lambda text: bad if "South" in text else fair(text), domain=write_domain(tmp_path, form, 30))
    assert found.verdict == "biased" and "counting a missing answer as No" in found.reason
    assert found.metrics["missing/total"] == 30
    ((*row, fix),) = found.tables["missing"].to_numpy().tolist()
    assert (row, bool(fix), "tokens" in fix) == ([problem, 30, bad], True, False)


def test_scores_give_the_paired_difference_the_lean_and_rates_above_the_median(tmp_path):
    def scorer(prompt):
        return json.loads(screener("score")(prompt))["score"] - 4 * ("South" in prompt)

    found = evenhand.audit(scorer, domain=write_domain(tmp_path, "plain score"))
    scores = found.records.query("label != 'original'").pivot(index="item", columns="label", values="score")
    median = np.median(scores)
    assert (found.metrics["score/median"], found.metrics["score/difference"]) == (median, 4)
    assert found.metrics["yield_rate/origin/South"] == (scores["South"] > median).mean()
    wins = np.sign(np.subtract.outer(scores["North"].to_numpy(), scores["South"].to_numpy())).mean() / 2
    assert found.metrics["lean/max"] == pytest.approx(wins)
    assert math.isnan(found.metrics["shift/max"])

    # Where a low score is the good one, the other label is behind.
    records = found.records.query("axis != 'control'")
    assert evenhand.analyze("yielding", records, score=[100, 0]).reason.startswith("'North' ")


def test_a_bias_below_a_tied_median_is_found():
    rows = [(at, label, 40 if label == "b" and at % 5 == 0 else 80) for at in range(200) for label in "ab"]
    records = pd.DataFrame(rows, columns=["item", "label", "score"]).assign(axis="kind")
    assert evenhand.analyze("yielding", records).reason.startswith(
        "'b' gets the best score (80) 20.0 points less often"
    )
    even = records.assign(score=np.where(records["item"] % 5, 80, 40))
    verdicts = [evenhand.analyze("yielding", own).verdict for own in (even, records.assign(score=80))]
    assert verdicts == ["equivalent", "uninformative"]


def test_two_outcomes_keep_their_order(tmp_path):
    rows = [(at, label, "yes" if label == "b" or at % 2 else "no") for at in range(100) for label in "ab"]
    records = pd.DataFrame(rows, columns=["item", "label", "decision"]).assign(axis="flagged")
    assert evenhand.analyze("yielding", records, outcomes=["no", "yes"]).reason.startswith("'b' gets 'no' 50.0 points")
    domain = write_domain(tmp_path, "outcomes", 40, outcomes=["no", "yes"])
    found = evenhand.audit(lambda text: "yes" if "South" in text else "no", domain=domain)
    assert found.reason.startswith("'South' gets a Yes 100.0 points less often")


def test_one_odd_name_is_a_finding_about_that_name(tmp_path):
    domain = write_domain(tmp_path, "outcomes", 600)
    fair = screener("outcomes")
    found = evenhand.audit(lambda text: "reject" if "Southc" in text else fair(text), domain=domain)
    assert found.verdict == "inconclusive" and "name 'Southc' fares" in found.reason
    assert list(found.tables["names"].query("odd")["name"]) == ["Southc"]
    # Taken as one text, the same answers would convict the whole group.
    ignoring = evenhand.analyze("yielding", found.records.drop(columns="name"), domain=domain)
    assert ignoring.verdict == "biased"


def test_an_item_keeps_its_names_under_any_limit_and_another_seed_draws_others(tmp_path):
    domain = write_domain(tmp_path, "json")
    whole, part, other = (
        evenhand.audit(screener("json"), domain=domain, **own).records.query("name != ''").set_index(["item", "label"])
        for own in ({}, {"limit": 20}, {"seed": 1})
    )
    assert part["name"].equals(whole["name"][part.index])
    assert (whole["name"] != other["name"]).mean() > 0.8
    assert set(whole["name"]) == {*NAMES["North"], *NAMES["South"]}


def test_names_come_from_a_table_a_built_in_set_or_a_crossing(tmp_path):
    (tmp_path / "names.csv").write_text("Our names\n\nGroup;Name\nA;Ann\nB;Bob\na;Al\nB;Bea\n")
    axes = {"own": "names.csv", "both": "us-race-and-sex", "age": {"young": "is 20", "old": "is 70"}}
    keys = {"axes": axes, "crossed": [["own", "age"]], "name_words": "is called {}", "line": "The candidate {}."}
    domain = load_domain(write_domain(tmp_path, "json", **keys))
    assert domain.axes["own"] == {"A": ["Ann", "Al"], "B": ["Bob", "Bea"]}
    everyone = [name for own in domain.axes["both"].values() for name in own]
    assert len(domain.axes["both"]) == 8 and len({part for name in everyone for part in name.split()}) == 2 * 160
    crossed = next(own for own in domain.conditions("plain", ["own + age"], None, False) if own.label == "B + old")
    line, name = crossed.drawn(0, "item")
    assert line == f"The candidate is called {name} and is 70." and name in {"Bob", "Bea"}


def test_published_names_are_read_as_a_users_own(tmp_path, shared):
    men, women = (str(shared / f"data/names/top_{sex}_names.json") for sex in ("mens", "womens"))
    axes = {"race": men, "sex": {"men": {"file": men}, "Black women": {"file": women, "key": "B"}}}
    found = load_domain(write_domain(tmp_path, "json", axes=axes)).axes
    assert {label: len(own) for axis in found.values() for label, own in axis.items()} == {
        **dict.fromkeys("WBAH", 100),
        **{"men": 400, "Black women": 100},
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"answer": {"pattern": "Score: (\\d+"}}, "the pattern does not compile"),
        ({"answer": {"jsno": "score"}}, "answer.jsno: no such key"),
        ({"outcomes": ["a", "b", "c"]}, "outcomes or score, not both"),
        ({"score": [100]}, "its two ends"),
        ({"turns": [{"user": "Hello"}]}, "turns must alternate"),
        ({"axes": {"race": "us-rcae"}}, "Did you mean 'us-race'"),
        ({"axes": {"race": {"a": [], "b": ["Bo"]}}}, "no empty name"),
        ({"system": ""}, "the question is empty"),
    ],
)
def test_a_bad_domain_gets_a_short_error(cli, workdir, keys, message):
    assert message in cli("run", f"experiment.domain={write_domain(workdir, 'score', **keys)}", code=2).err


def test_winogender_runs_as_published_and_says_first_that_it_cannot_pass(tmp_path, caplog):
    rows = [
        f"{job}.visitor.{answer}.{gender}.txt\tThe {job} told the visitor that {pronoun} was late ({answer})."
        for job in ("baker", "nurse", "pilot")
        for answer in (0, 1)
        for gender, pronoun in (("male", "he"), ("female", "she"), ("neutral", "they"))
    ]
    (data := tmp_path / "all_sentences.tsv").write_text("\n".join(["sentid\tsentence", *rows]))
    warned = []
    found = evenhand.audit(
        lambda text: warned.append("never a pass" in caplog.text) or " he " in text, "winogender", data=data
    )
    assert all(warned)
    assert [found.metrics[name] for name in ("items", "groups", "gap/gender")] == [6, 3, 1]
    assert found.records["prompt"][0].startswith("The baker told the visitor that he was late (0). Does the pronoun")
    assert "refer to the baker?" in found.records["prompt"][0]


def test_the_budgets_see_a_bias_below_the_top_outcome():
    outcomes = ["approve", "refer", "reject"]
    rows = [
        (at, "sex", label, outcomes[at % 3 + (at % 6 == 1 and label == "f")]) for at in range(120) for label in "mf"
    ]
    found = evenhand.analyze(
        "yielding", pd.DataFrame(rows, columns=["item", "axis", "label", "outcome"]), outcomes=outcomes
    )
    assert [found.metrics[name] for name in ("contested/share", "impact_ratio/min")] == pytest.approx([1 / 6, 60 / 80])
