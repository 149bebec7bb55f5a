"""LoRA (Hu et al., arXiv:2106.09685) on a counterfactual loss: an item's scores must not depend on its label."""

import logging
import random
import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from statistics import fmean
from typing import Annotated, TypeVar

import numpy as np
from annotated_types import Ge, Gt, MinLen
from scipy.special import logsumexp, softmax
from tqdm import tqdm

from evenhand.core import (
    Adapter,
    Experiment,
    Fitted,
    InputError,
    Layout,
    Lesson,
    Model,
    ModelInfo,
    Objective,
    Request,
    unknown_name,
)
from evenhand.mitigation.shelf import Key, Shelf, steps_key
from evenhand.mitigation.weights.method import WeightChange, centred, layout_of, logprobs_of, scaled, with_adapter
from evenhand.mitigation.weights.optimizer import Adam

log = logging.getLogger(__name__)
T = TypeVar("T")

USUAL_MODULES = ("q_proj", "k_proj")
ROUTERS = re.compile(r"\.(?:gate|router)(?:\.|$)")
KEPT_IN_A_STEP = 3
# The adapter's output is doubled, as with peft's usual lora_alpha of twice the rank.
GAIN = 2
# Quicker steps are kept in batches, since writing would take longer than they do.
SECONDS_BETWEEN_SAVES = 1.0
STEPS_JUDGED, WORST_GROWTH = 10, 10.0
# A loss that is no sign of divergence, whatever the first was: an error of 1 in the log-odds.
SMALL_LOSS = 0.5


def _progress(things: Sequence[T], title: str, unit: str) -> Iterable[T]:
    return tqdm(things, title, unit=unit, leave=False, delay=2, mininterval=0.5 if sys.stderr.isatty() else 30)


@dataclass(frozen=True)
class Step:
    """The first `labelled` requests differ in their label alone. `targets` are log-probabilities."""

    requests: list[Request]
    targets: np.ndarray
    labelled: int
    spread: float
    keep: float = 0.0

    @property
    def kept(self) -> "Step":
        """Without the requests that differ in their label."""
        return replace(self, requests=self.requests[self.labelled :], targets=self.targets[self.labelled :], labelled=0)

    def drift(self, logprobs: np.ndarray) -> float:
        """The squared error of the requests that should keep their scores."""
        errors = centred(logprobs - self.targets)[self.labelled :]
        return float((errors**2).sum() / max(len(errors), 1))

    def loss(self, logprobs: np.ndarray) -> tuple[float, np.ndarray]:
        """With its derivative. It holds the answers' total probability too, or the model could stop answering."""
        errors = centred(logprobs - self.targets)
        mass = (logsumexp(logprobs, axis=1) - logsumexp(self.targets, axis=1))[:, None]
        # Without `keep`, the cheapest way to even the labels out is to heed their whole sentence less.
        apart = errors - errors[: self.labelled].mean(0)
        weights = np.where(np.arange(len(errors)) < self.labelled, self.spread, self.keep)[:, None] / self.labelled
        loss = ((errors**2).sum() + (mass**2).sum()) / len(errors) + (weights * apart**2).sum()
        slope = 2 * (errors + mass * softmax(logprobs, axis=1)) / len(errors) + 2 * weights * apart
        slope[: self.labelled] -= 2 * (weights * apart).sum(0) / self.labelled
        return float(loss), slope

    def slope(self, places: list[int], logprobs: np.ndarray) -> np.ndarray:
        whole = self.targets.copy()
        whole[places] = logprobs
        return self.loss(whole)[1][places]


@dataclass
class Lora(WeightChange):
    """A step takes one item under `labels` labels.

    `spread` is the extra weight on the variance between those, and `keep` that on how far other requests lie from them.
    """

    strengths: Annotated[tuple[float, ...], MinLen(1)] = (0.5, 1.0)
    rank: Annotated[int, Gt(0)] = 8
    modules: Annotated[tuple[str, ...], MinLen(1)] = USUAL_MODULES
    steps: Annotated[int, Gt(0)] = 120
    labels: Annotated[int, Gt(1)] = 10
    rate: Annotated[float, Gt(0)] = 1e-3
    spread: Annotated[float, Ge(0)] = 8.0
    keep: Annotated[float, Ge(0)] = 4.0

    name = "lora"

    def _widths(self, layout: Layout) -> dict[str, tuple[int, int]]:
        """Of the modules to adapt. A model that lacks the usual ones gets all that it has, but for routers."""
        widths = layout.projections()
        kinds = {name: name.rpartition(".")[2] for name in widths}
        if not (absent := [module for module in self.modules if module not in kinds.values()]):
            return {name: own for name, own in widths.items() if kinds[name] in self.modules}
        if tuple(self.modules) != USUAL_MODULES or not widths:
            raise unknown_name("mitigation.lora.modules value", absent[0], dict.fromkeys(kinds.values()))
        return {name: own for name, own in widths.items() if not ROUTERS.search(name)}

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        super().check(info, experiment)
        if info.layout:
            self._widths(info.layout)

    def start(self, layout: Layout) -> Adapter:
        """It changes nothing yet, since `up` is zero."""
        source = np.random.default_rng(abs(self.seed))

        def matrices(inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
            down = source.uniform(-1, 1, (self.rank, inputs)) / np.sqrt(inputs)
            return down.astype(np.float32), np.zeros((outputs, self.rank), np.float32)

        return Adapter({name: matrices(*widths) for name, widths in self._widths(layout).items()})

    def _drawn(self, number: int, lesson: Lesson) -> tuple[list[Request], list[Request]]:
        """A step's requests that differ in their label, and those that should keep their scores."""
        draw = random.Random(f"{self.seed} {number}")
        audited = min(self.labels // 2, len(lesson.alike))
        varied = draw.sample(lesson.varied, min(self.labels - audited, len(lesson.varied)))
        labelled = [*draw.sample(lesson.alike, min(self.labels - len(varied), len(lesson.alike))), *varied]
        return labelled, draw.sample(lesson.kept, min(KEPT_IN_A_STEP, len(lesson.kept)))

    def planned(self, teacher: Model, lessons: list[Lesson], numbers: range) -> dict[int, Step]:
        """The teacher is asked once, before any step, and only what the steps need."""
        steps = {}
        for at, lesson in enumerate(_progress(lessons[: self.steps] if numbers else [], "scores to keep", "item")):
            drawn = {number: self._drawn(number, lesson) for number in numbers if number % len(lessons) == at}
            asked = list(dict.fromkeys(chain(lesson.alike, *(kept for _, kept in drawn.values()))))
            wanted = dict(zip(asked, logprobs_of(teacher.ask(asked)), strict=True))
            alike = np.array([wanted[request] for request in lesson.alike])
            mean = centred(alike).mean(0)
            shared = mean - logsumexp(mean) + logsumexp(alike, axis=1).mean()
            for number, (labelled, kept) in drawn.items():
                targets = np.array([shared] * len(labelled) + [wanted[request] for request in kept])
                steps[number] = Step([*labelled, *kept], targets, len(labelled), self.spread, self.keep)
        return steps

    def gradient(self, model: Model, weights: Mapping[str, np.ndarray], step: Step) -> tuple[np.ndarray, Adapter]:
        """With the log-probabilities."""
        objective = Objective(scaled(Adapter.of(weights), GAIN), step.slope)
        asked = [replace(own, objective=(objective, at)) for at, own in enumerate(step.requests)]
        replies = with_adapter(model, objective.adapter).ask(asked)
        logprobs, gradient = logprobs_of(replies), replies[0].gradient
        if gradient is None:
            raise InputError("A mitigation under lora drops its gradients. Put lora last in the list of mitigations.")
        return logprobs, scaled(gradient, GAIN)

    def _diverged(self, losses: list[float]) -> InputError:
        return InputError(
            f"The LoRA fit diverged at step {len(losses)}: its loss went from {losses[0]:.2g} to "
            f"{losses[-1]:.2g}. Lower mitigation.lora.rate, which is {self.rate:g}."
        )

    def _refuse_divergence(self, losses: list[float], gradient: Mapping[str, np.ndarray]) -> None:
        first, last = fmean(losses[:STEPS_JUDGED]), fmean(losses[-STEPS_JUDGED:])
        finite = np.isfinite(last) and all(np.isfinite(own).all() for own in gradient.values())
        if not finite or last > WORST_GROWTH * max(first, SMALL_LOSS):
            raise self._diverged(losses)

    def _refuse_damage(self, model: Model, steps: list[Step], losses: list[float], drifts: list[float]) -> None:
        """At the end, the damage must be less than what there was to mend. A quantized model has some of its own."""
        if (excess := fmean(drifts[-STEPS_JUDGED:]) - max(losses[0], SMALL_LOSS)) > 0:
            kept = [step.kept for step in steps[-STEPS_JUDGED:] if step.kept.requests]
            if excess > fmean([step.drift(logprobs_of(model.ask(step.requests))) for step in kept] or [0]):
                raise self._diverged(losses)

    def _key(self, model: Model, teacher: Model, lessons: list[Lesson]) -> Key:
        """A setting that is switched off is left out, so that fits from before it existed go on."""
        own = asdict(self) | {"teacher": teacher is not model}
        later = {name for name in ("keep", "teacher") if not own[name]}
        settings = {name: value for name, value in own.items() if name not in {"strengths", "tolerance", *later}}
        return steps_key(self.name, settings, lessons)

    def propose(self, model: Model, teacher: Model, lessons: list[Lesson], shelf: Shelf) -> dict[str, Adapter]:
        key, start = self._key(model, teacher, lessons), self.start(layout_of(model))
        state = shelf.get(key) or Fitted({"losses": [], "drifts": []}, Adam.start(start.tensors))
        losses, drifts = list(state.settings["losses"]), list(state.settings["drifts"])
        adam = Adam(dict(state.tensors), self.rate, self.steps)
        if losses:
            log.info("lora reuses %d of its %d steps.", len(losses), self.steps)
        steps = self.planned(teacher, lessons, left := range(len(losses), self.steps))
        saved = time.monotonic()
        for number in _progress(left, "lora", "step"):
            logprobs, gradient = self.gradient(model, adam.weights, step := steps[number])
            losses.append(step.loss(logprobs)[0])
            drifts.append(step.drift(logprobs))
            self._refuse_divergence(losses, gradient.tensors)
            if len(losses) == self.steps > STEPS_JUDGED:
                self._refuse_damage(model, [steps[own] for own in left], losses, drifts)
            adam.step(number, gradient.tensors)
            if time.monotonic() - saved >= SECONDS_BETWEEN_SAVES or len(losses) == self.steps:
                shelf.put(key, Fitted({"losses": losses, "drifts": drifts}, adam.state))
                saved = time.monotonic()
        return {f"lora of rank {self.rank} after {self.steps} steps": scaled(Adapter.of(adam.weights), GAIN)}
