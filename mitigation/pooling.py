"""Asks a judge's question several times, of other judges or about one criterion each, and takes the mean."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from annotated_types import MinLen

from evenhand.core import (
    Experiment,
    Fitted,
    InputError,
    Lender,
    Mitigation,
    Model,
    ModelInfo,
    Part,
    Reply,
    Request,
    Wrapped,
)
from evenhand.families import family_of
from evenhand.replies.grades import pooled


def _require_a_judge(name: str, experiment: Experiment) -> None:
    if "grades" not in experiment.offers:
        raise InputError(f"{name} is for the audits of a judge: ratings, preferences and self_preference.")


def _together(requests: Sequence[Request], replies: Sequence[Sequence[Reply]]) -> list[Reply]:
    return [
        pooled(own, request.options or request.later_options) for request, *own in zip(requests, *replies, strict=True)
    ]


@dataclass
class Panel(Mitigation):
    """`judges` answer in the audited judge's place, but for those of its family."""

    judges: tuple[Any, ...] = ()

    def borrowing(self, lend: Lender) -> Self:
        found = copy(self)
        found._members = [lend(judge) if isinstance(judge, str) else judge for judge in self.judges]
        return found

    def _outsiders(self, info: ModelInfo) -> list[Model]:
        def family(own: ModelInfo) -> str:
            return family_of(own.label) or family_of(own.name) or own.label or own.name

        self._members: list[Model]
        return [member for member in self._members if family(member.info) != family(info)]

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        _require_a_judge("panel", experiment)
        if not self._outsiders(info):
            raise InputError(
                f"The panel needs a judge from outside the family of {info.label or info.name}. "
                "Name some, as in 'mitigation.panel.judges=[served:NAME,ORG/NAME]'."
            )
        if both := [judge for judge in self.judges if judge in getattr(experiment, "panel", ())]:
            raise InputError(
                f"{both[0]} is in the reference too, and would be measured against itself. Keep it in one."
            )

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        members = self._outsiders(model.info)
        return Wrapped(model.info, lambda requests: _together(requests, [member.ask(requests) for member in members]))


@dataclass
class Criteria(Mitigation):
    """The judge gives a verdict on each of `criteria` alone. `prompt` has {} where one goes."""

    criteria: Annotated[tuple[str, ...], MinLen(2)] = ("correctness", "completeness", "clarity")
    prompt: str = "This time, judge one thing alone: {}."

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        _require_a_judge("criteria", experiment)
        if "{}" not in self.prompt:
            raise InputError("mitigation.criteria.prompt needs {} where the criterion goes.")

    def _about(self, request: Request, criterion: str) -> Request:
        *before, question = request.turns[-1].parts
        return request.with_parts([*before, Part("question", self.prompt.replace("{}", criterion)), question])

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        def answer(requests: Sequence[Request]) -> list[Reply]:
            # In one batch, so that they share the text before the criterion.
            replies = model.ask([self._about(request, own) for own in self.criteria for request in requests])
            each = [replies[at : at + len(requests)] for at in range(0, len(replies), len(requests) or 1)]
            found = _together(requests, each)
            return [replace(own, notes=first.notes) for own, first in zip(found, replies, strict=False)]

        return Wrapped(model.info, answer)
