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

    def below(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on += requests
            return model.ask(requests)

        return Wrapped(model.info, answer)

    def _arrived(self, request: Request) -> bool:
        # A request to rewrite the text holds it too, but not the options or the question.
        needed = _texts(request, "content") + ([] if request.options else _texts(request, "question"))
        options = request.options or request.later_options
        alike = (other.text for other in self._passed_on if options in {other.options, other.later_options})
        return any(all(words in text for words in needed) for text in alike)

    def above(self, model: Model) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            self._passed_on = []
            replies = model.ask(requests)
            intact = {text for request in self._passed_on for text in _texts(request, "content")}
            for request in requests if self._passed_on else ():
                if not intact.issuperset(_texts(request, "content")) and not self._arrived(request):
                    self._edited.add(request.text)
            return replies

        return Wrapped(model.info, answer)

    def marked(self, records: DataFrame) -> DataFrame:
        """The records of the requests since the last call, with `text_edited` if any was."""
        edited, self._edited = self._edited, set()
        if not edited:
            return records
        known = records["prompt"].isin(edited) if "prompt" in records else None
        return records.assign(text_edited=known if known is not None and known.any() else True)
