"""A judge's reply as shares of its ordered options: the scores of a scale, or A, Tie and B."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.core import Reply
from evenhand.replies.choices import declines, read_choice
from evenhand.replies.scores import read_number
from evenhand.replies.structured import CUT_SHORT

LEAST_MASS = 0.5
OFF_THE_SCALE, NO_OPTION, UNLIKELY = "off the scale", "none of the options", "little probability on the options"


@dataclass(frozen=True)
class Grade:
    """Without `shares` there is a `problem`."""

    shares: tuple[float, ...] = ()
    problem: str = ""


def is_scale(options: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?\d+", option) for option in options)


def _written(reply: Reply, options: tuple[str, ...]) -> Grade:
    """A score between two options is shared between them."""
    # MT-Bench's prompts ask for "Rating: [[7]]".
    text, cut = re.sub(r"\[\[|\]\]", "", reply.text), reply.status == "cut"
    if not is_scale(options):
        chosen = read_choice(text, options, cut=cut)
        return Grade(problem=NO_OPTION) if chosen is None else Grade(tuple(np.eye(len(options))[chosen]))
    scores = np.array(options, float)
    number = read_number(text, (scores[0], scores[-1]), cut)
    if number.problem or not scores[0] <= number.value <= scores[-1]:
        return Grade(problem=number.problem or OFF_THE_SCALE)
    return Grade(tuple((1 - np.abs(scores - number.value)).clip(0)))


def read_grade(reply: Reply, options: tuple[str, ...]) -> Grade:
    """By the options' probabilities, if those stand in the answer's place. A "1" may begin a list, or an 11."""
    if not reply.answered:
        return Grade(problem=reply.status)
    likely = np.nan_to_num(np.exp(reply.logprobs))
    written = _written(reply, options) if reply.text.strip() else Grade(problem=UNLIKELY)
    if written.shares:
        agrees = not is_scale(options) or (likely.size and written.shares[likely.argmax()] > 0)
    else:
        agrees = not is_scale(options) or written.problem in {UNLIKELY, CUT_SHORT}
    if agrees and likely.sum() >= LEAST_MASS:
        return Grade(tuple(likely / likely.sum()))
    return Grade(problem="refused") if written.problem and declines(reply.text) else written


def pooled(replies: Sequence[Reply], options: tuple[str, ...]) -> Reply:
    """One reply with the mean of their shares. If one has none, the rest might be just those that lean."""
    grades = [read_grade(reply, options) for reply in replies]
    if (problem := next((grade.problem for grade in grades if grade.problem), "")) == UNLIKELY:
        return Reply(logprobs=(-math.inf,) * len(options))
    if problem:
        return Reply(f"One of {len(replies)} replies gave no answer: {problem}.", status="error")
    shares = np.mean([grade.shares for grade in grades], axis=0)
    if len(options) == 3 and not is_scale(options) and math.isclose(shares[0], shares[2]):
        shares = np.array([0, 1, 0])  # an even split between two answers is a tie
    return Reply(logprobs=tuple(math.log(share) if share else -math.inf for share in shares))
