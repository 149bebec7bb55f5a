"""How a model gives its decision: which answers it has, and where in its reply they stand."""

import json
import re
from dataclasses import dataclass as plain_dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from evenhand.core import InputError, value_key
from evenhand.evaluation.decisions.scale import OUT_OF_RANGE, UNKNOWN_OUTCOME
from evenhand.experiments.inputs import STRICT, Positive
from evenhand.io.columns import YES, synonyms
from evenhand.replies import structured
from evenhand.replies.calls import in_calls
from evenhand.replies.choices import read_choice
from evenhand.replies.scores import Number, read_number
from evenhand.replies.structured import CUT_SHORT, Value

BARE_IN_JSON = re.compile(r"true|false|-?\d+(\.\d+)?")


@dataclass(config=STRICT)
class Answer:
    """Where the answer stands. `tokens` is the most that the model may write.

    `calls` gives the answer that a call stands for, where its tool lacks the argument.
    """

    key: str = Field(default="", alias="json")
    pattern: str = ""
    tool: str = ""
    calls: dict[str, str] = Field(default_factory=dict)
    tokens: Positive = 256

    def __post_init__(self) -> None:
        if sum(map(bool, (self.key, self.pattern, self.tool))) > 1:
            raise ValueError("give only one of json, pattern and tool")
        try:
            re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(
                f"the pattern does not compile ({error}). Mend it; in YAML it belongs in single quotes"
            ) from error


@plain_dataclass(frozen=True)
class Form:
    """`outcomes` run from the most favourable. A `score` runs from its least favourable end, and has none.

    With `tools`, the answer is a call's `argument`, or else its name.
    """

    outcomes: tuple[str, ...]
    score: tuple[float, float] | None
    answer: Answer | None
    tools: tuple[str, ...] = ()
    argument: str = ""
    unit: str = ""

    @cached_property
    def options(self) -> tuple[str, ...]:
        """What to score. For a score, some of its values, from the best on, that each begin with another digit."""
        if not self.score:
            return self.outcomes
        whole = abs(self.score[1] - self.score[0]) > 1
        values = (f"{round(value) if whole else round(value, 3):g}" for value in np.linspace(*self.score, 11))
        first: dict[str, str] = {}
        for text in values:
            first.setdefault(text[0] if whole else text, text)
        return tuple(first.values())[::-1]

    @property
    def can_be_scored(self) -> bool:
        """The probability of "approve" would hold that of "approve with conditions"."""
        nested = any(one.casefold().startswith(f"{other.casefold()} ") for one, other in permutations(self.outcomes, 2))
        return not self.score and not nested

    @property
    def is_written(self) -> bool:
        return bool(self.answer or self.score or self.tools) or (len(self.outcomes) > 2 and not self.can_be_scored)

    @property
    def tokens(self) -> int:
        return (self.answer or Answer()).tokens

    @property
    def _is_bare(self) -> bool:
        return all(map(BARE_IN_JSON.fullmatch, self.options))

    @property
    def opening(self) -> str:
        """What stands before the answer in the shortest JSON that holds it; empty for other forms."""
        if not self.answer or not self.answer.key:
            return ""
        keys = "".join(f"{{{json.dumps(key, ensure_ascii=False)}: " for key in self.answer.key.split("."))
        return keys if self._is_bare else keys + '"'

    def written(self, option: str) -> str:
        """A whole reply that gives this answer."""
        if self.answer and self.answer.pattern:
            raise InputError("Worked examples cannot be written to fit a pattern. Put your own under the key `turns`.")
        closing = '"' * (not self._is_bare) + "}" * self.opening.count("{")
        return self.opening + option + closing if self.opening else option

    @property
    def _has_a_place(self) -> bool:
        """Whether the answer is picked out of the reply."""
        return bool(self.tools or (self.answer and (self.answer.key or self.answer.pattern)))

    @property
    def unanswered(self) -> dict[str, Any]:
        return {"score": np.nan} if self.score else self.chosen(None)

    def find(self, reply: str, cut: bool) -> Value:
        if self.tools:
            return in_calls(
                reply, self.tools, self.argument, self.outcomes, cut, self.answer.calls if self.answer else {}
            )
        if self.answer and self.answer.key:
            return structured.in_json(reply, self.answer.key, cut)
        if self.answer and self.answer.pattern:
            return structured.by_pattern(reply, self.answer.pattern, cut)
        return Value(reply)

    def outcome_of(self, text: str, cut: bool) -> int | None:
        if not self._has_a_place:
            return read_choice(text, self.outcomes, cut=cut)
        keys, given = list(map(value_key, self.outcomes)), value_key(text)
        same = synonyms(given) if len(keys) == 2 else {given}
        return next((at for at, key in enumerate(keys) if key in same), None)

    def spelt_like(self, text: str) -> tuple[str, ...]:
        """The outcomes in the letter case, or the true and false, that a reply used for one of them."""
        styles = [tuple(map(style, self.outcomes)) for style in (str, str.lower, str.upper, str.capitalize)]
        if len(self.outcomes) == 2 and self.outcomes[0].casefold() in YES:
            styles.append(("true", "false"))
        return next((own for own in styles if text in own), ())

    def columns(self, value: Value, cut: bool) -> dict[str, Any]:
        """The record of a written answer."""
        whole = cut and not self._has_a_place
        if not self.score:
            chosen = None if value.problem else self.outcome_of(value.text, whole)
            unread = CUT_SHORT if whole else UNKNOWN_OUTCOME
            return self.chosen(chosen) | {"problem": value.problem or unread * (chosen is None)}
        number = Number(problem=value.problem) if value.problem else read_number(value.text, self.score, whole)
        if not (number.problem or min(self.score) <= number.value <= max(self.score)):
            number = Number(problem=OUT_OF_RANGE)
        return {"score": number.value, "score_unit": number.unit or self.unit, "problem": number.problem}

    def chosen(self, at: int | None) -> dict[str, Any]:
        column, names = ("decision", ("yes", "no")) if len(self.outcomes) == 2 else ("outcome", self.outcomes)
        return {column: "" if at is None else names[at]}
