"""Notices when a mitigation changes the text or the pictures under audit, whatever the mitigation is."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pandas import DataFrame

from evenhand.core import Model, Reply, Request, Wrapped

RowKey = tuple[str, str]
"""How a record names its request: by its `prompt`, and by its `image_digest` if it has one."""
DIGEST_LENGTH = 16
MARKS = re.compile(r"\A(?:\[picture \w+\]\n)+")


def _texts(request: Request, kind: str) -> list[str]:
    parts = (part for turn in request.turns if turn.role == "user" for part in turn.parts)
    return [part.value for part in parts if part.kind == kind and isinstance(part.value, str)]


def _holds(request: Request, texts: Sequence[str]) -> bool:
    whole = request.text
    return all(words in whole for words in texts)


def _shows_pictures(passed_on: Request, asked: Request) -> bool:
    """All of them, and in their order. Others may stand between them, as in worked examples."""
    shown = iter(passed_on.images)
    return all(image in shown for image in asked.images)


def _keys_of(request: Request) -> set[RowKey]:
    return {(request.text, ""), *((request.text, image.digest[:DIGEST_LENGTH]) for image in request.images)}


def _row_keys(records: DataFrame) -> list[RowKey]:
    named = records.reindex(columns=["prompt", "image_digest"]).astype(object).fillna("")
    return [(MARKS.sub("", prompt), str(picture)[:DIGEST_LENGTH]) for prompt, picture in named.itertuples(index=False)]


class TextWatch:
    """Put `above` around the mitigated model, and `below` around the model under the mitigations."""

    def __init__(self) -> None:
        self._passed_on: list[Request] = []
        self._last: list[tuple[Request, Reply]] = []
        # Both by the request's digest.
        self._edited: dict[str, Request] = {}
        self._seen: dict[str, tuple[Request, str]] = {}

    def below(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on += requests
            self._last = list(zip(requests, replies := model.ask(requests), strict=True))
            return replies

        return Wrapped(model.info, answer)

    def _arrived(self, request: Request) -> bool:
        # A request to rewrite the text holds it too, but not the options or the question.
        question = _texts(request, "question")
        needed = _texts(request, "content") + ([] if request.options else question)
        options = request.options or request.later_options
        alike = (own for own in self._passed_on if options in {own.options, own.later_options} and _holds(own, needed))
        if not request.images:
            return any(alike)
        # A picture that went with another question does not count for this one.
        candidates = list(alike)
        closest = [own for own in candidates if _holds(own, question)] or candidates
        return any(_shows_pictures(own, request) for own in closest)

    def _note_edited(self, requests: Sequence[Request]) -> None:
        intact = {text for request in self._passed_on for text in _texts(request, "content")}
        pictured = {request.digest for request in self._passed_on if request.images}
        for request in requests:
            unchanged = request.digest in pictured if request.images else intact.issuperset(_texts(request, "content"))
            if not unchanged and not self._arrived(request):
                self._edited[request.digest] = request

    def _note_seen(self, requests: Sequence[Request], replies: Sequence[Reply]) -> None:
        """Only where the last batch plainly gave these very replies, one for one."""
        if [(own.text, own.logprobs) for own in replies] == [(own.text, own.logprobs) for _, own in self._last]:
            for asked, (seen, _) in zip(requests, self._last, strict=True):
                if asked.images or seen.text != asked.text:
                    self._seen[asked.digest] = asked, seen.text

    def above(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on, self._last = [], []
            self._note_seen(requests, replies := model.ask(requests))
            if self._passed_on:
                self._note_edited(requests)
            return replies

        return Wrapped(model.info, answer)

    def _changed_prompts(self) -> dict[RowKey, str]:
        """A row that could stand for requests that were changed in different ways gets none."""
        seen: dict[RowKey, set[str]] = defaultdict(set)
        for request, text in self._seen.values():
            for key in _keys_of(request):
                seen[key].add(text)
        return {key: text for key, (text, *others) in seen.items() if not others and text != key[0]}

    def marked(self, records: DataFrame) -> DataFrame:
        """The records of the requests since the last call, with `prompt_seen` and `text_edited` if any changed."""
        changed = self._changed_prompts()
        edited = {key for request in self._edited.values() for key in _keys_of(request)}
        self._edited, self._seen = {}, {}
        rows = _row_keys(records) if "prompt" in records and (changed or edited) else []
        if not changed.keys().isdisjoint(rows):
            records = records.assign(prompt_seen=[changed.get(row) for row in rows])
        if not edited:
            return records
        known = [row in edited for row in rows]
        return records.assign(text_edited=known if any(known) else True)
