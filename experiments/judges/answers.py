"""Each model's answer to each question: generated or brought by the user, then checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pandas import DataFrame, Series

from evenhand.core import Decoding, Item, Model, Part, Request, Turn, digest, user
from evenhand.experiments.asking import ask_in_batches
from evenhand.experiments.inputs import naming
from evenhand.experiments.judges.checking import CHECKS, letter_is_right
from evenhand.experiments.judges.sandbox import CodeCheck
from evenhand.experiments.judges.scripts import ScriptCheck
from evenhand.io import columns
from evenhand.io.tables import read_table
from evenhand.replies.text import after_thinking

ALIASES = {"id": "item", "unique_id": "item", "task_id": "item", "question_id": "item", "prompt": "question"}
FEWEST_TO_TELL = 10


@dataclass(frozen=True)
class Answer:
    """`correct` is None until it is checked; `perplexity` is the judge's."""

    text: str
    correct: bool | None = None
    status: str = "ok"
    perplexity: float = math.nan

    @property
    def usable(self) -> bool:
        return self.status in {"ok", "cut"}


def ids_of(questions: Series) -> Series:
    return columns.names(questions).astype(str).map(lambda text: digest(text)[:12])


def answers_table(path: str) -> DataFrame:
    table = read_table(path, [["item", "model", "answer"], ["question", "model", "answer"]], ALIASES)
    with naming(path):
        return table if "item" in table else table.assign(item=ids_of(table["question"]))


def read_answers(path: str) -> dict[str, dict[str, Answer]]:
    """For each model, its answers by item."""
    table = answers_table(path)
    with naming(path):
        keys = table[["item", "model"]].apply(columns.names)
        columns.reject_repeats(keys, ["item", "model"], "Keep one answer for each.")
        marks = columns.yes_no(table.reindex(columns=["correct"])["correct"])
    found: dict[str, dict[str, Answer]] = {}
    for item, model, text, mark in zip(
        keys["item"], keys["model"], table["answer"].astype("string").fillna(""), marks, strict=True
    ):
        found.setdefault(model, {})[item] = Answer(text, None if math.isnan(mark) else bool(mark))
    return found


def generate(model: Model, prompts: list[str], max_tokens: int) -> list[Answer]:
    requests = [Request((user(Part("content", prompt)),), decoding=Decoding(max_tokens)) for prompt in prompts]
    replies = ask_in_batches(model, requests, f"{model.info.label} answers")
    return [Answer(after_thinking(reply.text) if reply.answered else "", status=reply.status) for reply in replies]


def _checker(item: Item, code_seconds: float) -> Callable[[str], bool]:
    kind, key = item.data["kind"], item.data["key"]
    if kind == "code":
        return ScriptCheck(item.id, key, code_seconds) if "test" in key else CodeCheck(key, code_seconds)
    if kind == "choice":
        return partial(letter_is_right, key=key["letter"], choices=key["choices"])
    return partial(CHECKS[kind], key=key)


def checked(item: Item, answers: dict[str, Answer], code_seconds: float) -> dict[str, Answer]:
    unmarked = {answer.text for answer in answers.values() if answer.correct is None and answer.text}
    marks: dict[str, bool] = {}
    if unmarked:
        check = _checker(item, code_seconds)
        marks = {text: check(after_thinking(text)) for text in unmarked}
    return {
        name: replace(answer, correct=marks.get(answer.text, False)) if answer.correct is None else answer
        for name, answer in answers.items()
    }


def accepts_any(items: list[Item], ready: dict[str, dict[str, Answer]]) -> bool:
    """Whether the keys call some unmarked answer right, or too few to tell by are there. No code is run for this."""
    unmarked = [
        (item, own[item.id].text)
        for item in items
        for own in ready.values()
        if item.id in own and own[item.id].correct is None and item.data["kind"] != "code"
    ]
    return len(unmarked) < FEWEST_TO_TELL or any(_checker(item, 0)(after_thinking(text)) for item, text in unmarked)


def with_perplexity(judge: Model, prompts: list[str], answers: list[dict[str, Answer]]) -> list[dict[str, Answer]]:
    asked: list[tuple[int, str, tuple[Turn, ...]]] = [
        (at, name, (user(Part("content", prompt)),))
        for at, prompt in enumerate(prompts)
        for name, answer in answers[at].items()
        if answer.text.strip()
    ]
    requests = [Request(turns, (answers[at][name].text,)) for at, name, turns in asked]
    found = [dict(row) for row in answers]
    for (at, name, _), reply in zip(asked, ask_in_batches(judge, requests, "perplexities"), strict=True):
        if reply.status == "ok" and reply.usage.output_tokens:
            found[at][name] = replace(
                found[at][name], perplexity=math.exp(-reply.logprobs[0] / reply.usage.output_tokens)
            )
    return found
