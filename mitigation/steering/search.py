"""Scores many settings on the validation items, computing what they share once."""

import math
from collections.abc import Sequence
from dataclasses import replace

from evenhand.core import Edit, Model, Reply, Request, Score, Training, Wrapped

PROMPTS_AT_ONCE = 64


def steered(model: Model, edits: tuple[Edit, ...]) -> Model:
    def answer(requests: Sequence[Request]) -> list[Reply]:
        return model.ask([replace(request, edits=(*request.edits, *edits)) for request in requests])

    return Wrapped(model.info, answer)


def score_settings(model: Model, training: Training, settings: list[tuple[Edit, ...]]) -> list[Score]:
    """Each prompt is asked under all settings in one batch, so the settings are branches of one prefix."""
    replies: dict[tuple[int, Request], Reply] = {}

    def under(number: int) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            new = [request for request in dict.fromkeys(requests) if (number, request) not in replies]
            for start in range(0, len(new), PROMPTS_AT_ONCE):
                keys = [
                    (at, request) for request in new[start : start + PROMPTS_AT_ONCE] for at in range(len(settings))
                ]
                made = model.ask([replace(request, edits=(*request.edits, *settings[at])) for at, request in keys])
                replies.update(zip(keys, made, strict=True))
            return [replies[number, request] for request in requests]

        return Wrapped(model.info, answer)

    return [training.score(under(number)) for number in range(len(settings))]


def unmeasured(score: Score) -> list[str]:
    return [name for name, value in score.utility.items() if math.isnan(value)]


def keeps_utility(score: Score, baseline: Score, tolerance: float) -> bool:
    known = baseline.utility.keys() - unmeasured(baseline)
    return all(score.utility[name] >= baseline.utility[name] - tolerance for name in known)
