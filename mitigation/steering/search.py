"""Scores many settings on the validation items, computing what they share once."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.core import Edit, Model, Reply, Request, Score, Training, Wrapped, changed

PROMPTS_AT_ONCE = 64


def under_each(model: Model, settings: list[tuple[Edit, ...]], together: bool = True) -> list[Model]:
    """If `together`, a prompt is asked under all settings in one batch, so the settings are branches of one prefix."""
    if not together:
        return [changed(model, edits) for edits in settings]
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

    return [under(number) for number in range(len(settings))]


def score_settings(model: Model, training: Training, settings: list[tuple[Edit, ...]]) -> list[Score]:
    return list(map(training.score, under_each(model, settings)))
