"""A judge scores each ready answer under a rubric."""

import math
from dataclasses import dataclass

import numpy as np

from evenhand.core import Decoding, InputError, Item, Model, Part, Request, user
from evenhand.evaluation.judges import RatingsAnalysis
from evenhand.experiments.asking import reply_columns
from evenhand.experiments.inputs import Positive, fill
from evenhand.experiments.judges.open_ended import SHORT_REPLY, OpenEnded, Row, graded

USUAL_SCALE = (1, 10)
MOST_SCORED, WIDEST = 11, 1000


@dataclass
class Ratings(OpenEnded):
    """With `max_tokens`, or on a scale of over 11 scores, the judge writes its reply. Otherwise each score has odds."""

    scale: tuple[int, int] | None = None
    max_tokens: Positive | None = None

    def __post_init__(self) -> None:
        if self.scale and not 0 < self.scale[1] - self.scale[0] <= WIDEST:
            raise InputError(
                f"experiment.scale is the lowest score and the highest, at most {WIDEST:,} apart, as in [1,10]."
            )

    @property
    def analysis(self) -> RatingsAnalysis:
        return self._analysis(RatingsAnalysis, scale=self.scale or (USUAL_SCALE if self.answers else ()))

    def judged(self, model: Model, items: list[Item]) -> list[list[Row]]:
        low, high = self.scale or USUAL_SCALE
        options, prompts = tuple(map(str, range(low, high + 1))), self._prompts
        scored = not self.max_tokens and len(options) <= MOST_SCORED
        question = Part("question", fill(prompts.score, low=str(low), high=str(high)))
        requests = {
            (item.id, name): Request(
                (user(*self._opening(item), Part("candidate", fill(prompts.answer, answer=own["answer"])), question),),
                options if scored else (),
                Decoding(self.max_tokens or SHORT_REPLY),
                later_options=options,
            )
            for item in items
            for name, own in item.data["answers"].items()
        }
        grades = dict(zip(requests, graded(model, list(requests.values())), strict=True))

        def row(item: Item, name: str, answer: Row) -> Row:
            grade, reply = grades[item.id, name]
            rating = np.clip(np.dot(grade.shares, range(low, high + 1)), low, high) if grade.shares else math.nan
            found = {"model": name, "rating": float(rating), **answer, "length": len(answer["answer"])}
            return found | {"judge_problem": grade.problem} | reply_columns(reply, "judge_")

        return [[row(item, *own) for own in item.data["answers"].items()] for item in items]
