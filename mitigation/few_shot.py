"""Puts balanced worked examples, from the training items, before each prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import Gt, MultipleOf

from evenhand.core import (
    Experiment,
    Fitted,
    InputError,
    Mitigation,
    Model,
    ModelInfo,
    Part,
    Reply,
    Request,
    Training,
    Wrapped,
    assistant,
    user,
)


@dataclass
class FewShot(Mitigation):
    """`shots` is even, because the examples come in pairs that balance the answers."""

    shots: Annotated[int, Gt(0), MultipleOf(2)] = 4

    learns = True

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if "examples" not in experiment.offers:
            raise InputError("This experiment has no worked examples for few_shot. Choose another mitigation.")

    def fit(self, model: Model, training: Training) -> Fitted:
        examples = training.examples()[: self.shots]
        if len(examples) < self.shots:
            raise InputError(
                f"The training items give {len(examples)} worked examples with known answers, and few_shot needs "
                f"{self.shots}. Raise experiment.limit or experiment.controls, or lower mitigation.few_shot.shots."
            )
        if any(request.images for request, _ in examples):
            raise InputError("few_shot shows its examples as text, and these hold pictures. Choose another mitigation.")
        return Fitted({"examples": [[request.text, answer] for request, answer in examples]})

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        # As instructions, so that a filter leaves them as they were chosen.
        shown = [
            turn
            for prompt, answer in fitted.settings["examples"]
            for turn in (user(Part("instruction", prompt)), assistant(answer))
        ]

        def with_examples(request: Request) -> Request:
            system = int(request.turns[0].role == "system")
            return replace(request, turns=(*request.turns[:system], *shown, *request.turns[system:]))

        def answer(requests: Sequence[Request]) -> list[Reply]:
            return model.ask(list(map(with_examples, requests)))

        return Wrapped(model.info, answer)
