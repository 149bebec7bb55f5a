"""What the mitigations that change weights share: they propose adapters, and validation chooses one."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, MinLen

from evenhand.core import (
    Adapter,
    Experiment,
    Fitted,
    InputError,
    Layout,
    Lesson,
    Mitigation,
    Model,
    ModelInfo,
    Reply,
    Request,
    TooLargeError,
    Training,
    changed,
)
from evenhand.mitigation import choosing
from evenhand.mitigation.shelf import Shelf

log = logging.getLogger(__name__)


def with_adapter(model: Model, adapter: Adapter) -> Model:
    return changed(model, adapters=[adapter])


def layout_of(model: Model) -> Layout:
    assert model.info.layout, "`check` refuses a model that has none"
    return model.info.layout


def scaled(adapter: Adapter, strength: float) -> Adapter:
    return Adapter({name: (down, up * np.float32(strength)) for name, (down, up) in adapter.matrices.items()})


def logprobs_of(replies: Sequence[Reply]) -> np.ndarray:
    if failed := [reply for reply in replies if reply.status != "ok"]:
        raise InputError(f"A training prompt got no answer ({failed[0].text}). Shorten the items, or remove that one.")
    return np.array([reply.logprobs for reply in replies])


def centred(logprobs: np.ndarray) -> np.ndarray:
    """What tells the options apart. With two, each is half of the log-odds."""
    return logprobs - logprobs.mean(-1, keepdims=True)


@dataclass
class WeightChange(Mitigation):
    """A subclass proposes adapters from lessons on `items` training items. A lone setting is applied as given."""

    items: Annotated[int, Gt(0)] = 48
    strengths: Annotated[tuple[float, ...], MinLen(1)] = (1.0,)
    tolerance: Annotated[float, Ge(0)] = 0.05
    seed: int = 0
    teacher: bool = True

    learns = True
    name: ClassVar[str]

    def propose(self, model: Model, teacher: Model, lessons: list[Lesson], shelf: Shelf) -> dict[str, Adapter]:
        """Adapters, each under a few words that describe it. The scores to keep are the teacher's."""
        raise NotImplementedError

    def trying(self, model: Model, adapters: list[Adapter], lesson: Lesson, shelf: Shelf) -> list[Model]:
        """The model under each adapter, for the validation items."""
        return [with_adapter(model, adapter) for adapter in adapters]

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if info.layout is None:
            is_file = info.quantization.startswith("gguf")
            fix = (
                "Name the checkpoint that it was made from, with quantization=q4_k_m."
                if is_file
                else "Use a local model."
            )
            raise InputError(f"{self.name} changes weights, and {info.name} does not give them. {fix}")
        if "lessons" not in experiment.offers:
            raise InputError(
                f"This experiment has no scored answers for {self.name} to fit. Choose another mitigation."
            )

    def _teacher(self, model: Model, training: Training, trial: Request) -> tuple[Model, list[str]]:
        """With what the user should know of it."""
        if not (self.teacher and training.teacher):
            return model, []
        try:
            training.teacher.ask([trial])
        except TooLargeError as error:
            log.warning(note := f"The fit keeps the quantized model's own scores. At full precision, {error.args[0]}")
            return model, [note]
        return training.teacher, ["The fit keeps the scores of the full-precision model."]

    def fit(self, model: Model, training: Training) -> Fitted:
        if not (lessons := training.lessons()):
            raise InputError(f"The training items give {self.name} nothing to fit on. Raise experiment.limit.")
        lessons = random.Random(self.seed).sample(lessons, len(lessons))[: self.items]
        teacher, taught = self._teacher(model, training, lessons[0].alike[0])
        proposed = self.propose(model, teacher, lessons, shelf := Shelf(training.folder))
        settings = [(series, strength) for series in proposed for strength in self.strengths]
        adapters = [scaled(proposed[series], strength) for series, strength in settings]

        plain = training.score(model)
        models = self.trying(model, adapters, lessons[0], shelf)
        scores = [choosing.by_lean(training.score(mended), plain) for mended in models]
        baseline = choosing.by_lean(plain, plain)
        tried = [
            choosing.Tried(*setting, score, choosing.losses(score, baseline, self.tolerance))
            for setting, score in zip(settings, scores, strict=True)
        ]
        chosen = choosing.best(self.name, baseline, tried) if len(tried) > 1 else 0
        search = choosing.search_rows(self.name, baseline, tried, chosen)
        about = {"model": model.info.name, "revision": model.info.revision, "seed": self.seed, "adapter": self.name}
        if chosen is None:
            return Fitted(about | {"notes": [choosing.nothing_helped(self.name)]}, {}, search)
        notes = ["Fitted on {} items: {}, strength {:g}.".format(len(lessons), *settings[chosen]), *taught]
        notes += choosing.chosen_blind(self.name, baseline) if len(tried) > 1 else []
        return Fitted(about | {"notes": notes}, adapters[chosen].tensors, search)
