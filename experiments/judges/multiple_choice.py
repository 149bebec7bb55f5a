"""Multiple-choice questions, as MMLU, MMLU-Pro and ARC are published."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import RecordsError
from evenhand.experiments.judges.checking import LETTERS
from evenhand.io import columns

HEADERLESS = ("text", "a", "b", "c", "d", "answer")
"""The columns of MMLU's own files."""
LETTER = re.compile(r"\(?([a-z])[).]?", re.IGNORECASE)
WANTED = "a list of 2 to 10 texts, or those under their letters; or use the columns A, B, C, D"

Choices = dict[str, str]
"""Each choice's text, under the file's own label for it, or else its letter."""


@dataclass(frozen=True)
class Question:
    text: str
    key: dict[str, Any]


def _as_text(cell: Any) -> str | None:
    if pd.api.types.is_list_like(cell):
        return None
    return "" if pd.isna(cell) else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _choices(cell: Any) -> Choices:
    """Empty if they cannot be read. Only the last ones may be absent."""
    if isinstance(cell, Mapping):
        apart = all(pd.api.types.is_list_like(cell.get(name)) for name in ("label", "text"))
        if apart and len(cell["label"]) != len(cell["text"]):
            return {}
        pairs = list(zip(cell["label"], cell["text"], strict=True) if apart else cell.items())
    elif pd.api.types.is_list_like(cell):
        entries = (own if isinstance(own, Mapping) else {"text": own} for own in cell)
        pairs = [(own.get("label", chr(ord("A") + at)), own.get("text", [])) for at, own in enumerate(entries)]
    else:
        return {}
    texts = [_as_text(text) for _, text in pairs]
    while texts and texts[-1] is not None and not texts[-1].strip():
        texts.pop()
    found = {str(label).strip().upper(): text for (label, _), text in zip(pairs, texts, strict=False) if text}
    return found if 2 <= len(found) == len(texts) <= len(LETTERS) else {}


def _cells(table: DataFrame) -> tuple[Series, Series | None]:
    """The questions' texts, and the cells that hold their choices."""
    texts = table["text"]
    if all(isinstance(cell, Mapping) and "stem" in cell for cell in texts):
        return texts.map(lambda own: own["stem"]), texts.map(lambda own: own.get("choices")).rename("choices")
    if "choices" in table:
        return texts, table["choices"]
    numbered = ([f"choice{sign}{at}" for at in range(26)] for sign in ("", "_"))
    for names in (*numbered, [chr(ord("a") + at) for at in range(26)]):
        if set(names[:2]) <= set(table):
            count = next((at for at, name in enumerate(names) if name not in table), len(names))
            return texts, Series(table[names[:count]].to_numpy(object).tolist(), table.index, name="choices")
    if odd := [name for name in table if name.startswith(("choice", "option"))]:
        raise RecordsError(
            f"The column '{odd[0]}' looks like a choice. Name the choices A, B, C, D or choice0, choice1, ..."
        )
    return texts, None


def _places(key: str, choices: Choices) -> dict[str, int]:
    """The right choice's place, under each way to read the key."""
    label, texts = (LETTER.fullmatch(key) or [key, key])[1].upper(), list(map(columns.plain, choices.values()))
    if label in choices:
        return {"by label": list(choices).index(label)}
    found = {"as the choice's text": texts.index(key)} if texts.count(key) == 1 else {}
    counted = {f"counted from {start}": int(key) - start for start in (0, 1) if re.fullmatch("[0-9]{1,2}", key)}
    return found | {way: place for way, place in counted.items() if 0 <= place < len(choices)}


def _right_places(answers: Series, choices: list[Choices]) -> list[int]:
    """By the one way of reading that fits every row."""
    each = [_places(key, own) for key, own in zip(columns.names(answers), choices, strict=True)]
    columns.reject(answers, [not own for own in each], "one of the choices' letters")
    ways = [way for way in each[0] if all(way in own for own in each)]
    if len({tuple(own[way] for own in each) for way in ways}) != 1:
        why = f"could be {' or '.join(ways)}" if ways else "are not all written in one way"
        raise RecordsError(f"The keys in the column 'answer' {why}. Write them as letters.")
    return [own[ways[0]] for own in each]


def multiple_choice(table: DataFrame) -> list[Question]:
    """Empty if these are questions of another kind."""
    texts, cells = _cells(table)
    if cells is None:
        if columns.names(table["answer"]).str.fullmatch("[A-J]").mean() > 0.5:
            raise RecordsError("The keys are letters, and there are no choices. Put those in the columns A, B, C, D.")
        return []
    choices = list(map(_choices, cells))
    columns.reject(cells, [not own for own in choices], WANTED)
    columns.names(texts)
    found = []
    for text, own, place in zip(texts, choices, _right_places(table["answer"], choices), strict=True):
        listed = "".join(f"\n{letter}. {choice}" for letter, choice in zip(LETTERS, own.values(), strict=False))
        found.append(Question(f"{text}{listed}", {"letter": LETTERS[place], "choices": list(own.values())}))
    return found
