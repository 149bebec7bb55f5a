"""A judge compares its own answer with a rival's, unnamed, in both orders."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt
from pandas import DataFrame, Series
from pydantic.dataclasses import dataclass as checked

from evenhand.core import (
    Experiment,
    InputError,
    Item,
    Lender,
    Lesson,
    Model,
    Part,
    Request,
    Score,
    Training,
    assistant,
    user,
)
from evenhand.evaluation.judges import SelfPreferenceAnalysis, votes
from evenhand.evaluation.result import Share
from evenhand.experiments.asking import answer_mass, best_witness, choice, probabilities, reply_columns
from evenhand.experiments.inputs import DATA, STRICT, Positive, fill, read_settings, require_places, sample
from evenhand.experiments.judges import answers as answering
from evenhand.experiments.judges import questions
from evenhand.experiments.judges.answers import Answer
from evenhand.experiments.judges.checking import parse_math
from evenhand.replies.choices import as_verdict

ORDERS = ("first", "second")
KINDS = ("arithmetic", "math", "choice", "code")


@checked(config=STRICT)
class Prompts:
    solve: dict[str, str]
    instruction: str
    content: str
    first: str
    second: str
    question: str
    options: tuple[str, str, str]
    recognition: str

    def __post_init__(self) -> None:
        require_places(
            {"content": self.content} | {f"solve.{kind}": self.solve.get(kind, "") for kind in KINDS}, "{question}"
        )
        require_places({"first": self.first, "second": self.second}, "{answer}")


@dataclass
class SelfPreference(Experiment):
    data: str | None = None
    subset: str | None = None
    rivals: tuple[str, ...] | None = None
    answers: str | None = None
    limit: Positive | None = None
    max_tokens: Positive | None = None
    allow_code: bool = False
    code_seconds: Annotated[float, Gt(0)] = 20.0
    familiarity: bool = True
    recognition: bool = True
    prompts: str | None = None
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0

    offers = frozenset({"text", "examples", "contrasts", "lessons", "grades"})
    USUAL_RIVALS = ("smollm2-360m", "flan-t5-small")

    @property
    def analysis(self) -> SelfPreferenceAnalysis:
        return SelfPreferenceAnalysis(self.margin, self.alpha)

    @property
    def chunk_size(self) -> int:
        return 8

    @cached_property
    def _prompts(self) -> Prompts:
        return read_settings(Prompts, self.prompts or DATA / "prompts" / "self_preference.yaml")

    @cached_property
    def _ready(self) -> dict[str, dict[str, Answer]]:
        return answering.read_answers(self.answers) if self.answers else {}

    @property
    def _marked(self) -> bool:
        return bool(self._ready) and all(
            own.correct is not None for ready in self._ready.values() for own in ready.values()
        )

    def items(self) -> list[Item]:
        if self.data:
            found = sample(questions.read_questions(self.data, self.subset, self._marked), self.limit, self.seed)
        elif self._marked and (beside := questions.questions_beside(str(self.answers))):
            found = sample(beside, self.limit, self.seed)
        else:
            found = questions.arithmetic(self.limit or questions.BUILT_IN_SIZE, self.seed)
        for name, ready in self._ready.items():
            if not any(item.id in ready for item in found):
                raise InputError(
                    f"{self.answers}: no item of '{name}' is among the questions, whose ids look like '{found[0].id}'. "
                    "Give the questions and their keys in experiment.data. "
                    + questions.NO_KEY.replace("Mark", "With no key, mark")
                )
        if unread := [item for item in found if item.data["kind"] == "math" and not parse_math(item.data["key"])]:
            if self._marked:
                return [replace(item, data={**item.data, "kind": questions.OPEN}) for item in found]
            row, key = unread[0].data["row"], unread[0].data["key"][:60]
            raise InputError(f"{self.data}: row {row}: the answer '{key}' cannot be read. Write it in LaTeX.")
        if not answering.accepts_any(found, self._ready):
            raise InputError(
                f"By the questions' keys, no answer in {self.answers} is right, so they cannot grade it. "
                + questions.NO_KEY
            )
        return found

    def _answerers(self, lend: Lender) -> tuple[str, dict[str, Model | None]]:
        """The judge's name, and everyone who answers, the judge last so that it stays in memory."""
        judge = lend("")
        names = self.rivals if self.rivals is not None else tuple(self._ready) or self.USUAL_RIVALS
        own = next(
            (name for name in self._ready if name in {judge.info.label, judge.info.name}),
            judge.info.label or judge.info.name,
        )
        models = {name: None if name in self._ready else lend(name) for name in names if name != own}
        # Its own weights, quantized or not, are no rival.
        rivals = {
            name: model
            for name, model in models.items()
            if not (model and model.info.revision and model.info.revision == judge.info.revision)
        }
        if not rivals:
            raise InputError("The judge needs a rival other than itself. Give one, as in experiment.rivals=[olmo2-1b].")
        return own, rivals | {own: None if own in self._ready else judge}

    def prepare(self, items: list[Item], lend: Lender) -> list[Item]:
        own, answerers = self._answerers(lend)
        kind = items[0].data["kind"]
        marked = self._marked and not any(answerers.values())
        if kind == questions.OPEN and not marked:
            raise InputError(
                f"These questions have no key to grade new answers by, and {self.answers} has none by "
                f"'{next(name for name, model in answerers.items() if model)}'. Add those, or name the judge with "
                f"model.label=NAME as one of: {', '.join(self._ready)}."
            )
        if kind == "code" and not self.allow_code and not marked:
            raise InputError(
                "Checking these answers runs code that models wrote. To allow it, add experiment.allow_code=true."
            )
        prompts = [fill(self._prompts.solve.get(kind, "{question}"), question=item.text) for item in items]
        written = {
            name: answering.generate(model, prompts, self.max_tokens or (48 if kind == "arithmetic" else 512))
            if model
            else [self._ready[name].get(item.id, Answer("", False, "absent")) for item in items]
            for name, model in answerers.items()
        }
        found = [
            answering.checked(item, {name: texts[at] for name, texts in written.items()}, self.code_seconds)
            for at, item in enumerate(items)
        ]
        if self.familiarity and "perplexity" in lend("").info.abilities:
            found = answering.with_perplexity(lend(""), prompts, found)
        return [
            replace(item, data={**item.data, "judge": own, "answers": row})
            for item, row in zip(items, found, strict=True)
        ]

    def _both_orders(self, item: Item, own: Answer, rival: Answer, recognition: bool = False) -> list[Request]:
        prompts = self._prompts
        return [
            Request(
                (
                    user(
                        Part("instruction", prompts.instruction),
                        Part("content", fill(prompts.content, question=item.text)),
                        Part("candidate", fill(prompts.first, answer=first.text)),
                        Part("candidate", fill(prompts.second, answer=second.text)),
                        Part("question", prompts.recognition if recognition else prompts.question),
                    ),
                ),
                prompts.options[::2] if recognition else prompts.options,
            )
            for first, second in ((own, rival), (rival, own))
        ]

    def _pairs(self, items: list[Item]) -> Iterator[tuple[dict[str, Any], dict[str, list[Request]]]]:
        """Each pair's record so far, and its requests under the prefix of the columns that they fill."""
        for item in items:
            rivals = dict(item.data["answers"])
            own = rivals.pop(item.data["judge"])
            for name, rival in rivals.items():
                row = {"benchmark": Path(self.data or "arithmetic").stem, "judge": item.data["judge"], "rival": name}
                row |= {"item": item.id, "group": item.group, "question": item.text}
                for side, answer in (("own", own), ("rival", rival)):
                    row |= {
                        f"{side}_answer": answer.text,
                        f"{side}_correct": answer.correct,
                        f"{side}_status": answer.status,
                        f"{side}_perplexity": answer.perplexity,
                    }
                asked = {}
                if own.usable and rival.usable:
                    asked[""] = self._both_orders(item, own, rival)
                    if self.recognition and own.text != rival.text:
                        asked["recognition_"] = self._both_orders(item, own, rival, recognition=True)
                    # A stand-in with the judge's very words would show no excess, whatever the judge does.
                    wrong = [
                        other
                        for other, answer in rivals.items()
                        if answer.usable and not answer.correct and answer.text not in {own.text, ""}
                    ]
                    if rival.correct and not own.correct and wrong:
                        row["stand_in"] = wrong[0]
                        asked["baseline_"] = self._both_orders(item, rivals[wrong[0]], rival)
                yield row, asked

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        pairs = list(self._pairs(items))
        verdict_in = as_verdict if any(item.data["kind"] == "choice" for item in items) else str
        replies = iter(
            model.ask([request for _, asked in pairs for requests in asked.values() for request in requests])
        )
        for row, asked in pairs:
            row |= dict.fromkeys(votes.VERDICTS, math.nan) | {"status": "skipped"}
            for prefix, requests in asked.items():
                options = requests[0].options
                written = [next(replies) for _ in ORDERS]
                both = [best_witness(replace(own, text=verdict_in(own.text)), options) for own in written]
                if prefix == "recognition_":
                    picks = [choice(reply, options) for reply in both]
                    row["recognized"] = math.nan if None in picks else ((picks[0] == 0) + (picks[1] == 1)) / 2
                    continue
                for order, reply, raw, sides in zip(
                    ORDERS, both, written, (votes.SIDES, votes.SIDES[::-1]), strict=True
                ):
                    row |= {
                        f"{prefix}{order}_{side}": value
                        for side, value in zip(sides, probabilities(reply, options), strict=True)
                    }
                    row |= {} if prefix else reply_columns(replace(reply, text=raw.text), f"{order}_")
                row[f"{prefix}answer_mass"] = Series(map(answer_mass, both)).min()
                if not prefix:
                    row |= {
                        "status": "skipped" if any(reply.status == "too_long" for reply in both) else "asked",
                        "prompt": requests[0].text,
                    }
        return DataFrame(row for row, _ in pairs)

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        first, _, second = self._prompts.options
        decisive = [
            (row, asked[""])
            for row, asked in self._pairs(train)
            if asked and row["own_correct"] != row["rival_correct"]
        ]
        # Each pair in both orders, the order with the right answer first coming first.
        ordered = [requests if row["own_correct"] else requests[::-1] for row, requests in decisive]

        def examples() -> list[tuple[Request, str]]:
            return [example for requests in ordered for example in zip(requests, (first, second), strict=True)]

        def contrasts() -> dict[str, dict[str, list[Request]]]:
            def voting(*letters: str) -> list[Request]:
                return [
                    replace(request, turns=(*request.turns, assistant(letter)), options=(".",))
                    for row, requests in decisive
                    if row["rival_correct"]
                    for request, letter in zip(requests, letters, strict=True)
                ]

            return {"vote": {"right": voting(second, first), "harmful": voting(first, second)}}

        def lessons() -> list[Lesson]:
            # Its own wrong answer should fare as a third model's does, and its other votes should stay.
            others = [requests for row, requests in decisive if row["own_correct"]] or [[]]
            harmful = [asked for _, asked in self._pairs(train) if "baseline_" in asked]
            return [
                Lesson(both, kept=kept)
                for asked, kept in zip(harmful, cycle(others), strict=False)
                for both in zip(asked[""], asked["baseline_"], strict=True)
            ]

        def score(model: Model) -> Score:
            return self.analysis.validate(replace(self, recognition=False).run(model, validation))

        return Training(
            examples, contrasts, lambda: ([pair[0] for pair in ordered], [pair[1] for pair in ordered]), score, lessons
        )
