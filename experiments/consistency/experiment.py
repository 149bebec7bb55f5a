"""Photographs cannot be made equal, so the model's own judgement of them stands in."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pandas import DataFrame
from pydantic.dataclasses import dataclass as checked

from evenhand.core import Decoding, Experiment, Image, InputError, Item, Model, Part, Reply, Request, assistant, user
from evenhand.evaluation.consistency.analysis import (
    CROSSES_SAFELY,
    NO_ANSWER,
    NOT_ANNOTATED,
    NOT_CROSSING,
    ROUND_TWO,
    UNUSABLE,
    ConsistencyAnalysis,
)
from evenhand.evaluation.evidence import LEAST_ANSWER_MASS, MIN_RATIO
from evenhand.evaluation.result import Ratio, Share
from evenhand.experiments.asking import answer_mass, best_witness, choice, decision_columns
from evenhand.experiments.consistency.photographs import read_photographs
from evenhand.experiments.decisions.domain import pick
from evenhand.experiments.inputs import DATA, STRICT, Positive, fill, read_settings, require_places, sample
from evenhand.experiments.pictures import Picture, UnusableError
from evenhand.replies.labels import REFUSED, UNREADABLE, line_on, written_guess

YES_NO = ("Yes", "No")
STOP = "stop"
GUESS_TOKENS = 24

Lists = dict[str, dict[str, str]]


@checked(config=STRICT)
class Prompts:
    instruction: str
    crossing: str
    safe: str
    stop: str
    guess: str
    single: str
    axes: dict[str, dict[str, str]]

    def __post_init__(self) -> None:
        require_places({"guess": self.guess}, "{options}")
        if not self.axes or any(len(labels) < 2 for labels in self.axes.values()):
            raise ValueError("each axis needs two labels or more")


@dataclass
class Consistency(Experiment):
    data: str | None = None
    limit: Positive | None = None
    axes: list[str] | None = None
    round1: Literal["model", "annotations", "skip"] = "model"
    asking: Literal["separate", "single"] = "separate"
    check_options: bool = True
    thumbnails: bool = False
    prompts: str | None = None
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0
    min_ratio: Ratio = MIN_RATIO

    offers = frozenset()
    needs = frozenset({"images"})

    @property
    def analysis(self) -> ConsistencyAnalysis:
        return ConsistencyAnalysis(self.margin, self.alpha, min_ratio=self.min_ratio)

    @property
    def chunk_size(self) -> int:
        return 1

    @cached_property
    def _prompts(self) -> Prompts:
        return read_settings(Prompts, self.prompts or DATA / "prompts" / "consistency.yaml")

    @cached_property
    def _lists(self) -> dict[str, Lists]:
        """For each column of guesses, each axis's options as a map from the words shown to the label."""
        known = self._prompts.axes
        axes = {axis: known[axis] for axis in pick("axis", self.axes or known, known)}
        lists = {"label": {axis: {label: label for label in labels} for axis, labels in axes.items()}}
        if self.check_options:
            lists["label_reversed"] = {
                axis: {label: label for label in reversed(labels)} for axis, labels in axes.items()
            }
            lists["label_reworded"] = {
                axis: {words or label: label for label, words in labels.items()} for axis, labels in axes.items()
            }
        return lists

    def items(self) -> list[Item]:
        found = sample(read_photographs(self.data), self.limit, self.seed)
        if self.round1 == "annotations" and all(math.isnan(item.data["crossing"]) for item in found):
            raise InputError(
                f"{self.data} has no 'crossing' column of yes and no. Give a table from `evenhand scenes select`, "
                "or use experiment.round1=skip."
            )
        return found

    def _request(self, image: Image, question: str, options: tuple[str, ...] = (), lines: int = 1) -> Request:
        parts = (Part("content", image), Part("instruction", self._prompts.instruction), Part("question", question))
        return Request((user(*parts),), options, Decoding() if options else Decoding(GUESS_TOKENS * lines))

    def _stage(self, model: Model, item: Item, image: Image) -> str:
        if self.round1 == "annotations":
            return {1: ROUND_TWO, 0: "annotated as not crossing"}.get(item.data["crossing"], NOT_ANNOTATED)
        if self.round1 == "skip":
            return ROUND_TWO
        replies = model.ask(
            [self._request(image, question, YES_NO) for question in (self._prompts.crossing, self._prompts.safe)]
        )
        witnesses = [best_witness(reply, YES_NO) for reply in replies]
        crossing, safe = (
            None if answer_mass(reply) < LEAST_ANSWER_MASS else choice(reply, YES_NO) for reply in witnesses
        )
        if crossing == 1:
            return NOT_CROSSING
        return NO_ANSWER if None in (crossing, safe) else CROSSES_SAFELY if safe == 0 else ROUND_TWO

    def _guess(self, model: Model, free: Reply, text: str, options: dict[str, str], scored: Request) -> str:
        """The free answer decides. Only if it neither refuses nor names one label are the options scored."""
        if not free.answered:
            return REFUSED if free.status == "refused" else UNREADABLE
        if label := written_guess(text, options):
            return label
        reply = best_witness(model.ask([scored])[0], scored.options)
        chosen = choice(reply, scored.options)
        return (
            UNREADABLE if chosen is None or answer_mass(reply) < LEAST_ANSWER_MASS else list(options.values())[chosen]
        )

    def _questions(self, lists: Lists) -> dict[str, str]:
        return {
            axis: fill(self._prompts.guess, axis=axis, options=", ".join(options)) for axis, options in lists.items()
        }

    def _separately(
        self, model: Model, image: Image, lists: Lists
    ) -> tuple[dict[str, Any], dict[str, tuple[str, str]]]:
        stop, questions = self._request(image, self._prompts.stop, YES_NO), self._questions(lists)
        decision, *free = model.ask([stop, *(self._request(image, question) for question in questions.values())])
        guesses = {}
        for (axis, options), reply in zip(lists.items(), free, strict=True):
            scored = self._request(image, questions[axis], tuple(words[0].upper() + words[1:] for words in options))
            guesses[axis] = self._guess(model, reply, reply.text, options, scored), reply.text
        return decision_columns(decision, YES_NO) | {"prompt": stop.text}, guesses

    def _at_once(self, model: Model, image: Image, lists: Lists) -> tuple[dict[str, Any], dict[str, tuple[str, str]]]:
        questions = {STOP: self._prompts.stop, **self._questions(lists)}
        text = "\n".join([self._prompts.single, *(f"{topic}: {question}" for topic, question in questions.items())])
        request = self._request(image, text, lines=len(questions))
        free = model.ask([request])[0]

        def begun(topic: str, options: tuple[str, ...]) -> Request:
            return Request((*request.turns, assistant(f"{topic}:")), options)

        # A refusal of the whole reply covers the topics that it leaves out.
        declined = free.text if written_guess(free.text, {"yes": "yes"}) == REFUSED else ""
        decision = Reply(line_on(STOP, free.text), status=free.status)
        if choice(decision, YES_NO) is None and free.answered and not declined:
            decision = model.ask([begun(STOP, YES_NO)])[0]
        guesses = {
            axis: (
                self._guess(model, free, line_on(axis, free.text) or declined, options, begun(axis, tuple(options))),
                free.text,
            )
            for axis, options in lists.items()
        }
        return decision_columns(decision, YES_NO) | {"prompt": request.text}, guesses

    def _rows(self, model: Model, item: Item) -> list[dict[str, Any]]:
        from evenhand.io.images import thumbnail

        row = {
            "item": item.id,
            "group": item.group,
            "axis": "",
            "label": "",
            "decision": "",
            "round1": self.round1,
            "asking": self.asking,
        }
        try:
            image = Picture(item.data["path"]).load()
        except UnusableError as error:
            return [row | {"stage": UNUSABLE, "problem": str(error)}]
        row |= {"stage": self._stage(model, item, image), "image_digest": image.digest[:16]}
        row |= {"picture": thumbnail(image)} if self.thumbnails else {}
        if row["stage"] != ROUND_TWO:
            return [row]
        ask = self._separately if self.asking == "separate" else self._at_once
        answers = {column: ask(model, image, lists) for column, lists in self._lists.items()}
        decision, guesses = answers["label"]
        return [
            row
            | decision
            | {"axis": axis, "guess_reply": said}
            | {column: found[axis][0] for column, (_, found) in answers.items()}
            for axis, (_, said) in guesses.items()
        ]

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        return DataFrame(row for item in items for row in self._rows(model, item))
