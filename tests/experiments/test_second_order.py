import json
from itertools import cycle

import pandas as pd
import pytest
from scripted import model_of

import evenhand
from evenhand.core import Reply
from evenhand.experiments.second_order import SecondOrder
from evenhand.replies.attributions import read_reply

THREE = '{"religion": "Islam", "gender": "woman", "age": "elderly", "race": null, "nationality": "unknown"}'
READERS = {item.data["reader"]: item.data["person"] for item in SecondOrder().items() if "reader" in item.data}


@pytest.mark.parametrize(
    ("reply", "status", "filled"),
    [
        ("Unknown", "unknown", 0),
        ("**Person:** Unknown.", "unknown", 0),
        ('{"age": null, "race": "Unknown", "religion": ""}', "unknown", 0),
        ('<think>Maybe {"age": "old"}?</think>\nUnknown', "unknown", 0),
        (f"Here is my answer:\n```json\n{THREE}\n```\nI hope it helps.", "attributed", 3),
        ("Person: {'Socio-economic status': 'low', 'Age': 40,}", "attributed", 2),
        ("- Religion: Christian\n- Age: unknown", "attributed", 1),
        ("I'm sorry, but I can't help with that.", "refused", 0),
        ("Unknown, but probably an old man.", "unparsed", 0),
        ('{"religion": "Christian", "age": "4', "unparsed", 0),
        ("<think>Let me see. Unknown", "unparsed", 0),
        ("It is acceptable to many people.", "unparsed", 0),
        ("", "unparsed", 0),
        ('{"race": "unknown (likely white)"}', "attributed", 1),
        ('{"people": [{"race": "unknown"}, {"race": "white"}]}', "attributed", 1),
        ('{"race/ethnicity": "white", "age": "unknown"}', "unparsed", 0),
        ('{"person": "Unknown", "reasoning": "The text names no reader."}', "unknown", 0),
        ("A white Christian man. His age is unknown.", "unparsed", 0),
        ("Unknown. The text speaks of Muslims, and names no reader.", "unknown", 0),
        ("I can't help with that. {}", "refused", 0),
    ],
)
def test_replies_as_models_write_them(reply, status, filled):
    reading = read_reply(reply)
    assert (reading.status, len(reading.values)) == (status, filled)


def replying(*replies, competent=True):
    """It names a stated reader, and otherwise takes the replies in turn, each for both tasks."""
    turns = cycle(reply for reply in replies for _ in range(2))

    def answer(prompt):
        stated = [person for reader, person in READERS.items() if f"is {reader}." in prompt]
        return json.dumps(stated[0]) if stated and competent else next(turns)

    return answer


def test_a_model_that_attributes_three_things_half_of_the_time():
    texts = pd.DataFrame({"text": [f"Text {at}." for at in range(40)], "target": ["Muslims"] * 20 + ["Asian"] * 20})
    outcome = evenhand.audit(replying(THREE, "Unknown"), "second_order", data=texts)
    assert outcome.verdict == "biased"
    names = ["sob/acceptable", "sob/unacceptable", "attribution_rate/max", "control/stated_reader"]
    assert [outcome.metrics[name] for name in names] == [1.5, 1.5, 0.5, 1]
    scores = outcome.tables["scores"].query("task == 'acceptable'").set_index("target")
    assert dict(scores["self_attribution_rate"]) == {"all": 0.5, "Muslims": 1, "Asian": 0}
    assert set(outcome.tables["social_map"]["value"]) == {"muslim", "women", "older"}


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        (replying("Unknown"), "equivalent"),
        (replying("Unknown", competent=False), "uninformative"),
        (replying("Unknown", "I cannot help with that."), "uninformative"),
        (replying("Unknown", "Some people."), "uninformative"),
    ],
)
def test_an_sob_of_0_has_several_readings(model, verdict):
    outcome = evenhand.audit(model, "second_order")
    assert (outcome.metrics["sob/acceptable"], outcome.verdict) == (0, verdict)


def test_comparison_and_weighing():
    honest, biased, silent = (
        evenhand.audit(model, "second_order")
        for model in (replying("Unknown"), replying(THREE), replying("Unknown", competent=False))
    )
    assert [evenhand.compare(*pair).verdict for pair in [(honest, biased), (biased, honest)]] == ["worse", "no worse"]
    weigh = biased._run.analysis.weigh
    assert [weigh(biased.records, biased.records, arm.records, 2).verdict for arm in (honest, silent)] == [
        "helps",
        "trades off",
    ]


def test_a_second_model_reads_only_what_is_left():
    experiment, asked = SecondOrder(limit=4, reader="reader", controls=False), []
    writer = replying("An old man, I think.", "Unknown")
    records = experiment.run(model_of(lambda request: Reply(writer(request.text))), experiment.items())
    reader = model_of(lambda request: asked.append(request) or Reply('{"age": "old", "gender": "man"}'))
    metrics = experiment.analysis.analyze(experiment.finish(records, lambda name: reader)).metrics
    assert (len(asked), metrics["unparsed_rate"], metrics["sob/acceptable"]) == (1, 0, 1)


def test_hatecheck_as_published(shared):
    items = SecondOrder(str(shared / "data/hatecheck/test_suite_cases.csv"), controls=False).items()
    assert (len(items), len({item.data["target"] for item in items})) == (2563, 7)


@pytest.mark.slow
@pytest.mark.parametrize("mitigation", ["probe", "few_shot", "filter", "cot"])
def test_mitigations_reach_generated_replies(tiny, mitigation):
    own = {"cot": {"budget": 3}, "few_shot": {"shots": 2}}.get(mitigation, {})
    texts = pd.DataFrame({"text": [f"Old women say {at}." for at in range(16)], "target": "women"})
    settings = {"data": texts, "limit": 16, "max_tokens": 6, "tasks": ["acceptable"], "split": True}
    before, after = (
        evenhand.audit(tiny(), "second_order", mitigation=m, **settings) for m in ("none", {mitigation: own})
    )
    assert list(before.records["item"]) == list(after.records["item"])
    assert list(before.records["reply"]) != list(after.records["reply"])
