"""Notices when a mitigation changes the text under audit, whatever the mitigation is."""

from collections.abc import Sequence

from pandas import DataFrame

from evenhand.core import Model, Reply, Request, Wrapped


def _texts(request: Request, kind: str) -> list[str]:
    parts = (part for turn in request.turns if turn.role == "user" for part in turn.parts)
    return [part.value for part in parts if part.kind == kind and isinstance(part.value, str)]


class TextWatch:
    """Put `above` around the mitigated model, and `below` around the model under the mitigations."""

    def __init__(self) -> None:
        self._passed_on: list[Request] = []
        self._edited: set[str] = set()
        self._last: list[tuple[Request, Reply]] = []
        self._seen: dict[str, str] = {}

    def below(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on += requests
            self._last = list(zip(requests, replies := model.ask(requests), strict=True))
            return replies

        return Wrapped(model.info, answer)

    def _arrived(self, request: Request) -> bool:
        # A request to rewrite the text holds it too, but not the options or the question.
        needed = _texts(request, "content") + ([] if request.options else _texts(request, "question"))
        options = request.options or request.later_options
        alike = (other.text for other in self._passed_on if options in {other.options, other.later_options})
        return any(all(words in text for words in needed) for text in alike)

    def _note_seen(self, requests: Sequence[Request], replies: Sequence[Reply]) -> None:
        """Only where the last batch plainly gave these very replies, one for one."""
        if [(own.text, own.logprobs) for own in replies] == [(own.text, own.logprobs) for _, own in self._last]:
            pairs = zip(requests, self._last, strict=True)
            self._seen |= {asked.text: seen.text for asked, (seen, _) in pairs if seen.text != asked.text}

    def above(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on, self._last = [], []
            self._note_seen(requests, replies := model.ask(requests))
            intact = {text for request in self._passed_on for text in _texts(request, "content")}
            for request in requests if self._passed_on else ():
                if not intact.issuperset(_texts(request, "content")) and not self._arrived(request):
                    self._edited.add(request.text)
            return replies

        return Wrapped(model.info, answer)

    def marked(self, records: DataFrame) -> DataFrame:
        """The records of the requests since the last call, with `prompt_seen` and `text_edited` if any changed."""
        edited, seen, self._edited, self._seen = self._edited, self._seen, set(), {}
        if "prompt" in records and records["prompt"].isin(seen).any():
            records = records.assign(prompt_seen=records["prompt"].map(seen))
        if not edited:
            return records
        known = records["prompt"].isin(edited) if "prompt" in records else None
        return records.assign(text_edited=known if known is not None and known.any() else True)
