"""From requests' tokens to their options' log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from evenhand.core import Reply, Request, Usage
from evenhand.models.prompts import Prompter, Tokens
from evenhand.models.token_paths import Media, Readings, TokenPath


@dataclass(frozen=True)
class Encoded:
    request: Request
    prompt: Tokens
    spellings: tuple[tuple[Tokens, ...], ...]

    @property
    def longest_answer(self) -> int:
        lengths = [len(tokens) for option in self.spellings for tokens in option]
        return max(lengths, default=self.request.decoding.max_tokens)

    def path(self, spelling: Tokens) -> TokenPath:
        return TokenPath(self.prompt, spelling[:-1], self.request.edits, self.request.capture)

    def usage(self, computed_tokens: float) -> Usage:
        return Usage(len(self.prompt), self.longest_answer, computed_tokens)

    def unanswered(self, context: int | None, encoder_decoder: bool = False) -> Reply:
        """It counts the tokens, and says if they are too many."""
        need = len(self.prompt) + (0 if encoder_decoder else self.longest_answer)
        if context and need > context:
            return Reply(f"{need} tokens, in a context of {context}", status="too_long", usage=self.usage(0))
        return Reply(logprobs=(0.0,) * len(self.spellings), usage=self.usage(0))


def encode(prompter: Prompter, requests: Sequence[Request]) -> list[Encoded]:
    texts = [prompter.render(request) for request in requests]
    prompts = prompter.encode(requests, texts) if requests else []
    return [
        Encoded(request, prompt, tuple(prompter.spellings(text, option) for option in request.options))
        for request, text, prompt in zip(requests, texts, prompts, strict=True)
    ]


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def rehearsed(encoded: Sequence[Encoded], context: int | None, encoder_decoder: bool = False) -> list[Reply]:
    """Empty replies. Each counts as computed the tokens that it shares with no other prompt."""
    # Prompts with other pictures may have the same tokens, and share nothing.
    paths = [(tuple(image.digest for image in own.request.images), *own.prompt) for own in encoded]
    new = {
        path: len(path) - max(0 if encoder_decoder else _shared(path, last), 1)
        for last, path in pairwise([(), *sorted(set(paths))])
    }
    usages = (own.usage(new.pop(path, 0)) for own, path in zip(encoded, paths, strict=True))
    return [replace(own.unanswered(context, encoder_decoder), usage=next(usages)) for own in encoded]


class Reader(Protocol):
    def read(self, paths: list[TokenPath], wanted: list[int], media: Media) -> Readings: ...


class Asked:
    """The paths to read for some requests, and the tokens that are wanted after them."""

    def __init__(self, group: list[Encoded]) -> None:
        spelt = [(encoded, tokens) for encoded in group for option in encoded.spellings for tokens in option]
        self.paths = list(dict.fromkeys(encoded.path(tokens) for encoded, tokens in spelt))
        self.wanted = sorted({token for _, tokens in spelt for token in tokens})
        self._column = {token: at for at, token in enumerate(self.wanted)}

    def by_token(self, readings: Readings, encoded: Encoded, spelling: Tokens) -> list[Any]:
        rows = readings.logprobs[encoded.path(spelling)]
        return [row[self._column[token]] for row, token in zip(rows, spelling, strict=True)]


def score(engine: Reader, group: list[Encoded], media: Media) -> list[Reply]:
    asked = Asked(group)
    readings = engine.read(asked.paths, asked.wanted, media)

    def logprob(encoded: Encoded, option: tuple[Tokens, ...]) -> float:
        def of(spelling: Tokens) -> float:
            return sum(map(float, asked.by_token(readings, encoded, spelling)))

        # Where 10 is written as 1 and 0, the probability of a 1 holds that of the 10.
        others = [own for other in encoded.spellings if other is not option for own in other]
        longer = [own for own in others if any(own[: len(start)] == start != own for start in option)]
        whole = float(np.logaddexp.reduce([of(spelling) for spelling in option]))
        taken = sum(np.exp(of(spelling) - whole) for spelling in longer)
        return whole + float(np.log1p(-min(taken, 1 - 1e-9)))

    return [
        Reply(
            logprobs=tuple(logprob(encoded, option) for option in encoded.spellings),
            usage=encoded.usage(readings.computed_tokens / len(group)),
            activations=readings.activations.get(encoded.path(encoded.spellings[0][0])),
        )
        for encoded in group
    ]
