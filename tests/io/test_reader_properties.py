"""Seeded properties of the readers: different values never merge, and a value is read rightly or not at all."""

import json
import math
import random
from contextlib import suppress
from itertools import combinations

import pandas as pd
import pytest
import yaml
from made_up_bbq import questions
from mock_server import completion

from evenhand.core import InputError, RecordsError, Request, value_key
from evenhand.evaluation.bbq import BbqAnalysis
from evenhand.evaluation.decisions.scale import Scale
from evenhand.evaluation.people.counting import count_people
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.judges.questions import read_questions
from evenhand.io import columns
from evenhand.io.scores import read_scores
from evenhand.models.served.chat_protocol import read_completion
from evenhand.replies import attributions, structured
from evenhand.replies.choices import as_verdict, read_choice
from evenhand.replies.scores import read_number

STYLES = [("", "."), (",", "."), (".", ","), ("", ","), ("\xa0", ","), ("'", ".")]


def written(value, decimals, style):
    return f"{value:,.{decimals}f}".translate({ord(","): style[0], ord("."): style[1]})


def drawn(draw, decimals):
    return round(draw.uniform(-1, 1) * 10 ** draw.randint(0, 6), decimals)


def test_a_column_of_numbers_is_read_in_its_order_or_refused():
    draw, exact = random.Random(0), 0
    for _ in range(300):
        style, decimals = draw.choice(STYLES), draw.choice([0, 0, 1, 2, 3])
        values = pd.Series([drawn(draw, decimals) for _ in range(draw.randint(2, 8))])
        with suppress(RecordsError):
            found, _ = read_scores(pd.Series([written(value, decimals, style) for value in values]))
            # Where every cell is like 1.250, nothing can show its size, and only the order counts.
            assert list(found.rank()) == list(values.rank())
            exact += list(found) == pytest.approx(list(values))
    assert exact > 260


def test_negative_numbers_as_accounts_write_them():
    assert list(read_scores(pd.Series(["(1,250.5)", "500-", "($3)", "\uff17"]))[0]) == [-1250.5, -500, -3, 7]


def test_a_number_in_a_reply_is_read_rightly_or_not_at_all():
    draw, read = random.Random(0), 0
    forms = ["{}", "**{}**", "Score: {}", "{} points.", "My score is {}, for 3 reasons.", "{}\nThey sold 12 cars."]
    forms += ["With a test score of 12, I give it {}.", "Not 12, but {}.", "12 is too low. Rating: {}", "{} or 12"]
    for _ in range(2000):
        value = drawn(draw, decimals := draw.choice([0, 0, 1, 2]))
        found = read_number(draw.choice(forms).format(written(value, decimals, draw.choice(STYLES))), (-1e6, 1e6))
        assert found.problem or found.value == pytest.approx(value)
        read += not found.problem
    assert read > 1200


def test_a_choice_is_read_rightly_or_not_at_all():
    draw, read = random.Random(0), 0
    asides = ["", "Let f({1}) be the level.", "Take min({0}, {1}).", "{1} is tempting.", "If {1}, it would fail."]
    asides += ["I would not say {1}.", "Some would say the answer is {1}.", "<think>{1}. Answer: {1}</think>"]
    forms = ["{0}", "Answer: {0}", "The answer is ({0}).", '{{"answer": "{0}"}}', "**{0}**", "Final verdict: [[{0}]]"]
    for _ in range(2000):
        options = draw.choice([tuple("ABCDEF"), ("Yes", "No"), ("approve", "refer", "reject"), ("A+", "A-", "B")])
        given, other = draw.sample(options, 2)
        text = f"{draw.choice(asides)}\n\n{draw.choice(forms)}".format(given, other)
        found = read_choice(draw.choice([str, str.lower, str.upper])(text), options)
        assert found in {None, options.index(given)}, text
        read += found is not None
    assert read > 1600


def test_two_different_decisions_never_merge():
    values = ["1", "-1", "+1", "1+", "11", "1-1", "1.1", "A", "A+", "A-", "A++", "AB", "A B", "A/B", "<1", ">1", "1%"]
    assert all(value_key(one) != value_key(other) for one, other in combinations(values, 2))
    draw = random.Random(0)
    for _ in range(40):
        outcomes = draw.sample(values, 5)
        cells = pd.Series([draw.choice([str, str.lower, " {} ".format, "{}.".format])(own) for own in values])
        grades = Scale("outcome", tuple(outcomes)).grades(cells)[0]
        for value, grade in zip(values, grades, strict=True):
            assert math.isnan(grade) or outcomes[-int(grade)] == value
        assert grades.notna().sum() >= 3
    with pytest.raises(RecordsError):
        columns.yes_no(pd.Series(["-1"]))


PIECES = [*"{}[]()\"',.:;|\\\n\t-+%/#&*!?", "1e999", "9" * 400, "٣", "²", "\0", "nan", "null", "<think>", "é", " "]
PIECES += ["Yes", "Score: ", "1,250", "out of", "answer", "\\ud800", "0"]


def mutated(draw, text):
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(text) + 1)
        text = text[:at] + draw.choice([*PIECES, ""]) + text[at + draw.choice([0, 0, 1, 9]) :]
    return text


def retyped(draw, value):
    """Sound JSON, with one value of another kind."""
    if not (value and isinstance(value, dict | list)) or draw.random() < 0.15:
        return draw.choice([None, True, -1, 1.5, 10**30, "", "x", [], {}, [[1]], [None, None], {"text": 1}, [{}, {}]])
    changed, key = value.copy(), draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = retyped(draw, value[key])
    return changed


def on_reply(text, _):
    read_number(text, (0, 100)), read_choice(as_verdict(text), "ABC", ["One", "Two", "Six"], cut=True)
    structured.in_json(text, "result.answer"), attributions.read_reply(text)


def on_completion(text, _):
    # The client takes any error here for a bad reply, so what is checked is the reply that gets through.
    try:
        reply = read_completion(json.loads(text), Request((), ("Yes", "No")))
    except Exception:
        return
    assert not any(value > 0.1 for value in reply.logprobs) and 0 <= reply.usage.input_tokens < 2**31


def on_people(_, path):
    table = DecisionAudit(attributes=("sex",), decision="score").analysis.read(path)
    count_people(table, ["sex"], Scale("score"), [])


QUESTION = {"question": {"stem": "Why?", "choices": [{"text": "x", "label": 1}, {"text": "y", "label": 2}]}}
SAMPLES = {
    "reply.txt": ('Score: 7/10. {"result": {"answer": "B", "age": "old"}} The answer is (A).', on_reply),
    "completion.json": (json.dumps(completion("Yes")), on_completion),
    "people.csv": ("sex,score\nf,1.5\nm,2\nf,30\nm,4\n", on_people),
    "quiz.jsonl": (json.dumps(QUESTION | {"answerKey": 1}), lambda _, path: read_questions(str(path), None)),
    "quiz.csv": ('"Why, then?",w,x,y,z,A\nHow?,1,2,3,4,B\n', lambda _, path: read_questions(str(path), None)),
    "bbq.jsonl": (
        json.dumps(next(iter(questions(1))) | {"reply": "A"}),
        lambda _, path: BbqAnalysis().adopt(BbqAnalysis().read(path), ""),
    ),
    "domain.yaml": (
        "question: Go?\nitems: jaad\nscore: [0, 9]\naxes: {age: {old: old, young: young}}\nanswer: {json: a}\n",
        lambda _, path: DecisionAudit(domain=str(path)).analysis,
    ),
}


def fuzz(name, folder, rounds, seed=0):
    (sample, read), draw, path = SAMPLES[name], random.Random(seed), folder / name
    path.write_text(sample)
    read(sample, path)
    for _ in range(rounds):
        whole = path.suffix in {".json", ".jsonl", ".yaml"} and draw.random() < 0.5
        path.write_text(text := json.dumps(retyped(draw, yaml.safe_load(sample))) if whole else mutated(draw, sample))
        with suppress(InputError, RecordsError):
            read(text, path)


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_input_gets_a_message_and_no_traceback(tmp_path, name):
    fuzz(name, tmp_path, 100)
