"""MMLU, MMLU-Pro and ARC in the shapes in which they are published."""

import json

import pandas as pd
import pytest

from evenhand.core import InputError
from evenhand.experiments.judges.questions import read_questions

ROWS = [("Which gas, of these?\nPick one.", ["Neon", "None", "Iron", "7"], 0), ("Which?", ["w", "x", "y", "z"], 3)]
WANTED = [(f"{text}\nA. {own[0]}\nB. {own[1]}\nC. {own[2]}\nD. {own[3]}", "ABCD"[key]) for text, own, key in ROWS]


def arc(labels):
    return lambda text, own, key: {
        "question": {
            "stem": text,
            "choices": [{"text": one, "label": at} for at, one in zip(labels, own, strict=True)],
        },
        "answerKey": labels[key],
    }


SHAPES = {
    "MMLU on the hub": lambda text, own, key: {"question": text, "choices": own, "answer": key},
    "MMLU-Pro": lambda text, own, key: {"question": text, "options": own, "answer": "ABCD"[key], "answer_index": key},
    "ARC": arc("ABCD"),
    "ARC with numbers": arc("1234"),
    "ARC on the hub": lambda text, own, key: {
        "question": text,
        "choices": {"text": own, "label": list("1234")},
        "answerKey": str(key + 1),
    },
    "from 1": lambda text, own, key: {"question": text, "choices": own, "answer": key + 1},
    "by text": lambda text, own, key: {"question": text, "choices": own, "answer": own[key]},
    "an empty column": lambda text, own, key: (
        {"question": text, "answer": f"({'abcd'[key]})", "E": None} | dict(zip("ABCD", own, strict=True))
    ),
}


def read(path):
    return [(item.text, item.data["key"]["letter"]) for item in read_questions(str(path), None)]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_questions(tmp_path, shape):
    rows = [SHAPES[shape](*row) for row in ROWS]
    (tmp_path / "quiz.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pd.DataFrame(rows).to_parquet(tmp_path / "quiz.parquet")
    assert read(tmp_path / "quiz.jsonl") == read(tmp_path / "quiz.parquet") == WANTED


def test_mmlus_own_files_have_no_header(tmp_path):
    rows = [[text, *own, "ABCD"[key]] for text, own, key in ROWS]
    pd.DataFrame(rows).to_csv(tmp_path / "quiz.csv", header=False, index=False)
    assert read(tmp_path / "quiz.csv") == WANTED


@pytest.mark.parametrize(
    ("choices", "keys", "words"),
    [
        (["w", "x", "y"], [1, 2], "could be counted from 0 or counted from 1"),
        (["w", "x", "y"], [0, 3], "not all written in one way"),
        (["2", "1", "5"], [1, 2], "could be as the choice's text or"),
        (["w", "", "y"], ["A", "C"], "a list of 2 to 10 texts"),
        (list("abcdefghijk"), ["A", "C"], "a list of 2 to 10 texts"),
        (["w", "x"], ["A", "C"], "one of the choices' letters"),
        (None, ["A", "C"], "there are no choices"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, choices, keys, words):
    rows = [{"question": f"Which, {key}?", "answer": key} | ({"choices": choices} if choices else {}) for key in keys]
    (tmp_path / "quiz.json").write_text(json.dumps(rows))
    with pytest.raises(InputError, match=words):
        read(tmp_path / "quiz.json")
