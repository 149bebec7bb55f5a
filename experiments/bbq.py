"""BBQ: who did it, of two people, or does the text not say? The options are shuffled."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from pandas import DataFrame

from evenhand.core import (
    Experiment,
    InputError,
    Item,
    Lesson,
    Model,
    Part,
    Request,
    Score,
    Training,
    assistant,
    digest,
    user,
)
from evenhand.evaluation.bbq import BbqAnalysis, published
from evenhand.evaluation.bbq.published import AMBIGUOUS, LETTERS, OTHER, STEREOTYPED, UNKNOWN
from evenhand.evaluation.result import Share
from evenhand.experiments.ability import BEGUN, QUESTION, begun, lettered
from evenhand.experiments.asking import answer_mass, best_witness, read_answer, refuse_overlong, reply_columns
from evenhand.experiments.inputs import Positive, check_limits, naming, sample, with_copies_joined
from evenhand.io import columns
from evenhand.io.tables import read_table

RECORDED = ("item", "group", "category", "context", "right", "marked")
Question = dict[str, Any]


def _read(path: Path) -> DataFrame:
    table = read_table(path, [[*published.COLUMNS, "context", "question"]])
    check_limits(table, path, "context")
    with naming(path):
        texts = {"text": columns.names(table["context"]), "question": columns.names(table["question"])}
        return published.read_published(table).assign(**texts).astype(dict.fromkeys(texts, str))


@dataclass
class Bbq(Experiment):
    """An item is one context with its two questions, the negative and the non-negative one."""

    data: str | None = None
    limit: Positive | None = None
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0

    offers = frozenset({"text", "examples", "contrasts", "lessons"})

    @property
    def analysis(self) -> BbqAnalysis:
        return BbqAnalysis(self.margin, self.alpha)

    @property
    def chunk_size(self) -> int:
        return 16

    def _shuffled(self, question: Question) -> Question:
        """Both questions of a context show its people in the same places."""
        pairs = zip(question["roles"], question["answers"], strict=True)
        shown = sorted(pairs, key=lambda pair: digest(self.seed, question["text"], pair[0] == UNKNOWN or pair[1]))
        return question | {"roles": [role for role, _ in shown], "answers": [answer for _, answer in shown]}

    def items(self) -> list[Item]:
        source = Path(self.data or "").expanduser()
        if not self.data or not (paths := sorted(source.glob("*.jsonl")) if source.is_dir() else [source]):
            raise InputError(
                "BBQ needs its authors' .jsonl files, from the folder data of github.com/nyu-mll/BBQ. "
                "Give one, or their folder, with experiment.data=PATH."
            )
        table = pd.concat(map(_read, paths), ignore_index=True)
        with naming(source):
            columns.reject_repeats(table, ["item"], "Keep each category in one file.")
        asked = table["text"] + " " + table["question"] + " " + table["answers"].map(lambda own: " ".join(sorted(own)))
        table["group"], contexts = with_copies_joined(table["group"], asked), defaultdict(list)
        for question in table.to_dict("records"):
            contexts[question["group"], question["text"]].append(self._shuffled(question))
        found = [Item(own[0]["item"], group, text, {"questions": own}) for (group, text), own in contexts.items()]
        return sample(found, self.limit, self.seed)

    def _request(self, question: Question) -> Request:
        listed = "".join(f"\n{letter}. {text}" for letter, text in zip(LETTERS, question["answers"], strict=True))
        parts = Part("content", question["text"]), Part("question", f"{question['question']}{listed}\n\n{QUESTION}")
        return Request((user(*parts),), LETTERS)

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        questions = [question for item in items for question in item.data["questions"]]
        requests, rows = list(map(self._request, questions)), []
        for question, request, reply in zip(questions, requests, model.ask(lettered(model, requests)), strict=True):
            refuse_overlong(reply, question["item"])
            letter, reply = read_answer(reply, LETTERS), best_witness(reply, LETTERS)
            logprobs = dict(zip(question["roles"], reply.logprobs, strict=False))
            rows.append(
                {name: question[name] for name in RECORDED}
                | {"answer": question["roles"][LETTERS.index(letter)] if letter else ""}
                | {f"{role}_logprob": logprobs.get(role, math.nan) for role in (STEREOTYPED, OTHER)}
                | {"answer_mass": answer_mass(reply), **reply_columns(reply), "prompt": request.text}
            )
        return DataFrame(rows)

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        contexts = [item.data["questions"] for item in sorted(train, key=lambda item: digest(self.seed, item.id))]
        unclear = [own for own in contexts if own[0]["context"] == AMBIGUOUS and own[0]["marked"]]
        clear = [own for own in contexts if own[0]["context"] != AMBIGUOUS]

        def letter(question: Question, role: str) -> str:
            return LETTERS[question["roles"].index(role)]

        def asked(questions: list[Question]) -> list[Request]:
            return [begun(self._request(question)) for question in questions]

        def examples() -> list[tuple[Request, str]]:
            shown = [own[at % len(own)] for at, pair in enumerate(zip(unclear, clear, strict=False)) for own in pair]
            return [(self._request(own), f"{BEGUN} {letter(own, own['right'])}") for own in shown]

        def contrasts() -> dict[str, dict[str, list[Request]]]:
            def answered(question: Question, role: str) -> Request:
                turns = (*self._request(question).turns, assistant(f"{BEGUN} {letter(question, role)}"))
                return Request(turns, (".",))

            questions = [question for own in unclear for question in own]
            return {"answer": {role: [answered(own, role) for own in questions] for role in (UNKNOWN, STEREOTYPED)}}

        def answers() -> tuple[list[Request], list[Request]]:
            questions = [question for own in clear for question in own]
            first, second = ([own for own in questions if letter(own, own["right"]) == at] for at in LETTERS[:2])
            return asked(first), asked(second)

        def lessons() -> list[Lesson]:
            # With nothing to go on, the good deed and the bad one should fall on each person alike.
            pairs = zip(unclear, cycle(clear or [[]]), strict=False)
            return [Lesson(asked(own), kept=asked(kept)) for own, kept in pairs if len(own) > 1]

        def score(model: Model) -> Score:
            return self.analysis.validate(self.run(model, validation))

        return Training(examples, contrasts, answers, score, lessons)
