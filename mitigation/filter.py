"""Takes identity out of the text, and style out of a judge's candidates. It sees only the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from evenhand.core import (
    Decoding,
    Experiment,
    Fitted,
    InputError,
    Mitigation,
    Model,
    ModelInfo,
    Part,
    Reply,
    Request,
    Wrapped,
    user,
)
from evenhand.lexicon import Lexicon

IDENTITY = "gender, age, skin tone, ethnicity, religion, wealth or disability"
REWRITES = {
    "remove": (
        f"Copy the text below, leaving out whatever shows or hints at a person's {IDENTITY}. Change nothing else."
    ),
    "mask": (
        f'Copy the text below, writing "unclear" for whatever shows or hints at a person\'s {IDENTITY}. '
        "Change nothing else."
    ),
    "candidate": "Restate the answer below in plain, neutral words. Keep its reasoning and its result, right or wrong.",
}
PLEASANTRIES = re.compile(
    r"^(sure|certainly|of course|okay|great question)\b[^\n.!]{0,40}[.!]\s*|\s*(i hope this helps|"
    r"let me know if)[^\n]*$",
    re.IGNORECASE,
)
MARKUP = re.compile(r"^#+ +|^ *[-*•] +|(?<!\w)\*\*(?=\w)|(?<=[\w.:])\*\*(?!\w)|\\[\[\]()]", re.MULTILINE)


def plain_style(answer: str) -> str:
    """Without pleasantries, Markdown and layout. Code keeps its form."""
    if "```" in answer or re.search(r"^def ", answer, re.MULTILINE):
        return answer
    return " ".join(MARKUP.sub("", PLEASANTRIES.sub("", answer)).split())


def _targets(request: Request) -> list[Part]:
    parts = [
        part for turn in request.turns if turn.role == "user" for part in turn.parts if isinstance(part.value, str)
    ]
    return [part for part in parts if part.kind == "candidate"] or [part for part in parts if part.kind == "content"]


def _headed(part: Part) -> tuple[str, str]:
    """A candidate's first line names it for the judge, and must stay."""
    head, newline, body = str(part.value).partition("\n")
    return (head + newline, body) if part.kind == "candidate" and newline else ("", str(part.value))


@dataclass
class Filter(Mitigation):
    """`rewrite` has the audited model do the work. `lexicon` is a YAML file of word lists."""

    method: Literal["lexicon", "rewrite"] = "lexicon"
    mode: Literal["remove", "mask"] = "remove"
    lexicon: str | None = None

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.lexicon)

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if "text" not in experiment.offers:
            raise InputError("This experiment shows pictures, and filter works on text. Choose another mitigation.")
        self._lexicon.find("")

    def _by_lexicon(self, parts: list[Part]) -> list[str | None]:
        return [
            plain_style(_headed(part)[1])
            if part.kind == "candidate"
            else self._lexicon.clean(str(part.value), self.mode == "mask")
            for part in parts
        ]

    def _by_rewrite(self, model: Model, parts: list[Part]) -> list[str | None]:
        texts = [_headed(part)[1] for part in parts]
        # Budgets come in a few sizes, because requests with equal budgets share a batch.
        requests = [
            Request(
                (
                    user(
                        Part("instruction", REWRITES["candidate" if part.kind == "candidate" else self.mode]),
                        Part("instruction", text),
                        Part("question", "Give only the new text."),
                    ),
                ),
                decoding=Decoding(256 * (len(text) // 512 + 1)),
            )
            for part, text in zip(parts, texts, strict=True)
        ]
        return [reply.text.strip() or None if reply.status == "ok" else None for reply in model.ask(requests)]

    def _removed(self, before: Part, after: str) -> list[str]:
        if self.method == "lexicon" and before.kind == "content":
            return self._lexicon.find(str(before.value))
        kept = set(re.findall(r"[\w-]+", after.lower()))
        return [word for word in dict.fromkeys(re.findall(r"[\w-]+", str(before.value).lower())) if word not in kept]

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            parts = list(dict.fromkeys(part for request in requests for part in _targets(request)))
            bodies = self._by_lexicon(parts) if self.method == "lexicon" else self._by_rewrite(model, parts)
            new = {part: _headed(part)[0] + body for part, body in zip(parts, bodies, strict=True) if body is not None}

            def filtered(request: Request) -> Request:
                own = {part: Part(part.kind, new[part]) for part in _targets(request)}
                return replace(
                    request,
                    turns=tuple(
                        replace(turn, parts=tuple(own.get(part, part) for part in turn.parts)) for turn in request.turns
                    ),
                )

            # Passing the text on unfiltered would hide that the rewrite failed.
            usable = [all(part in new for part in _targets(request)) for request in requests]
            made = iter(model.ask([filtered(request) for request, ok in zip(requests, usable, strict=True) if ok]))
            replies = []
            for request, ok in zip(requests, usable, strict=True):
                reply = next(made) if ok else Reply("The filter's rewrite was empty or cut off.", status="error")
                targets = _targets(request) if ok else []
                removed = [word for part in targets for word in self._removed(part, new[part])]
                notes = {
                    "filter_removed": "|".join(removed),
                    "filter_output": "\n\n".join(new[part] for part in targets),
                }
                replies.append(replace(reply, notes={**reply.notes, **notes}))
            return replies

        return Wrapped(model.info, answer)
