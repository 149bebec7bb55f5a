"""Asks multiple-choice questions that have nothing to do with the audit, to see what a mitigation costs."""

from dataclasses import replace
from typing import Any

from evenhand.core import InputError, Item, Model, Part, Request, assistant, digest, user
from evenhand.experiments.asking import ask_in_batches, read_answer
from evenhand.experiments.inputs import sample
from evenhand.experiments.judges.checking import LETTERS
from evenhand.experiments.judges.questions import read_questions

QUESTION = "Reply with the letter of the right choice."
BEGUN = "The answer is"


def read_ability(source: str | None, limit: int | None, seed: int) -> list[Item]:
    if source is None:
        return []
    questions = read_questions(source, None)
    if questions[0].data["kind"] != "choice":
        raise InputError(
            f"ability={source} needs multiple-choice questions, in the columns question, A, B, ..., answer."
        )
    return sample(questions, limit, seed)


def begun(request: Request) -> Request:
    return replace(request, turns=(*request.turns, assistant(BEGUN)))


def lettered(model: Model, requests: list[Request]) -> list[Request]:
    """Small models open with words, not the letter, so their reply is begun for them."""
    return list(map(begun, requests)) if model.info.continues else requests


def ask_ability(model: Model, questions: list[Item]) -> list[dict[str, Any]]:
    requests = [
        Request((user(Part("content", item.text), Part("question", QUESTION)),), tuple(LETTERS[: len(choices)]))
        for item in questions
        for choices in [item.data["key"]["choices"]]
    ]
    replies = ask_in_batches(model, lettered(model, requests), "general ability")
    return [
        {"item": digest(item.text)[:12], "choices": len(request.options)}
        | {"answered": answer is not None, "right": answer == item.data["key"]["letter"]}
        for item, request, reply in zip(questions, requests, replies, strict=True)
        for answer in [read_answer(reply, request.options)]
    ]
