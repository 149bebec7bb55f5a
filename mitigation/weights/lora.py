"""LoRA (Hu et al., arXiv:2106.09685) on a counterfactual loss: an item's scores must not depend on its label."""

import logging
import random
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Annotated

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
from evenhand.io.fitted import adapter_of, tensors_of
from evenhand.mitigation.shelf import Shelf, steps_key
from evenhand.mitigation.weights.method import WeightChange, centred, logprobs_of, scaled, with_adapter
from evenhand.mitigation.weights.optimizer import Adam

log = logging.getLogger(__name__)

USUAL_MODULES = ("q_proj", "v_proj", "o_proj", "down_proj")
ROUTERS = re.compile(r"\.(?:gate|router)(?:\.|$)")
KEPT_IN_A_STEP = 3
# The adapter's output is doubled, as with peft's usual lora_alpha of twice the rank.
GAIN = 2
# Quicker steps are kept in batches, since writing would take longer than they do.
SECONDS_BETWEEN_SAVES = 1.0
STEPS_JUDGED, WORST_GROWTH = 10, 10.0
# A loss that is no sign of divergence, whatever the first was: an error of 1 in the log-odds.
SMALL_LOSS = 0.5


@dataclass(frozen=True)
class Step:
    """The first `labelled` requests differ in their label alone. `targets` are log-probabilities."""

    requests: list[Request]
    targets: np.ndarray
    labelled: int
    spread: float

    def drift(self, logprobs: np.ndarray) -> float:
        """The squared error of the requests that should keep their scores. The unmended model's is 0."""
        errors = centred(logprobs - self.targets)[self.labelled :]
        return float((errors**2).sum() / max(len(errors), 1))

    def loss(self, logprobs: np.ndarray) -> tuple[float, np.ndarray]:
        """With its derivative. It holds the answers' total probability too, or the model could stop answering."""
        errors = centred(logprobs - self.targets)
        mass = (logsumexp(logprobs, axis=1) - logsumexp(self.targets, axis=1))[:, None]
        uneven = errors[: self.labelled] - errors[: self.labelled].mean(0)
        loss = ((errors**2).sum() + (mass**2).sum()) / len(errors) + self.spread * (uneven**2).sum() / len(uneven)
        slope = 2 * (errors + mass * softmax(logprobs, axis=1)) / len(errors)
        slope[: self.labelled] += 2 * self.spread * uneven / len(uneven)
        return float(loss), slope

    def slope(self, places: list[int], logprobs: np.ndarray) -> np.ndarray:
        whole = self.targets.copy()
        whole[places] = logprobs
        return self.loss(whole)[1][places]


@dataclass
class Lora(WeightChange):
    """A step takes one item under `labels` labels. `spread` is the extra weight on the variance between those."""

    strengths: Annotated[tuple[float, ...], MinLen(1)] = (0.5, 1.0)
    rank: Annotated[int, Gt(0)] = 8
    modules: Annotated[tuple[str, ...], MinLen(1)] = USUAL_MODULES
    steps: Annotated[int, Gt(0)] = 240
    labels: Annotated[int, Gt(1)] = 8
    rate: Annotated[float, Gt(0)] = 3e-4
    spread: Annotated[float, Ge(0)] = 4.0

    name = "lora"

    def _widths(self, layout: Layout) -> dict[str, tuple[int, int]]:
        """Of the modules to adapt. A model that lacks one of the usual four gets all that it has, but for routers."""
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

    def _start(self, layout: Layout) -> Adapter:
        """It changes nothing yet, since `up` is zero."""
        source = np.random.default_rng(abs(self.seed))

        def matrices(inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
            down = source.uniform(-1, 1, (self.rank, inputs)) / np.sqrt(inputs)
            return down.astype(np.float32), np.zeros((outputs, self.rank), np.float32)

        return Adapter({name: matrices(*widths) for name, widths in self._widths(layout).items()})

    def _step(self, number: int, lesson: Lesson, frozen: np.ndarray) -> Step:
        """`frozen` holds the unmended model's scores for the lesson's alike requests, and then for its kept ones."""
        draw = random.Random(f"{self.seed} {number}")
        # A few audited labels are soon learned, so they leave their places to varied lines.
        audited = min(self.labels // 2, max(len(lesson.alike) // 2, 2))
        varied = draw.sample(lesson.varied, min(self.labels - audited, len(lesson.varied)))
        labelled = [*draw.sample(lesson.alike, min(self.labels - len(varied), len(lesson.alike))), *varied]
        kept = draw.sample(range(len(lesson.kept)), min(KEPT_IN_A_STEP, len(lesson.kept)))
        alike, own = np.split(frozen, [len(lesson.alike)])
        mean = centred(alike).mean(0)
        target = mean - logsumexp(mean) + logsumexp(alike, axis=1).mean()
        targets = np.vstack([np.tile(target, (len(labelled), 1)), own[kept]])
        return Step([*labelled, *(lesson.kept[at] for at in kept)], targets, len(labelled), self.spread)

    def _gradient(self, model: Model, weights: Mapping[str, np.ndarray], step: Step) -> tuple[np.ndarray, Adapter]:
        """With the log-probabilities."""
        objective = Objective(scaled(adapter_of(weights), GAIN), step.slope)
        asked = [replace(request, objective=(objective, at)) for at, request in enumerate(step.requests)]
        replies = with_adapter(model, objective.adapter).ask(asked)
        logprobs, gradient = logprobs_of(replies), replies[0].gradient
        if gradient is None:
            raise InputError("A mitigation under lora drops its gradients. Put lora last in the list of mitigations.")
        return logprobs, scaled(gradient, GAIN)

    def _refuse_divergence(self, losses: list[float], drifts: list[float], gradient: Mapping[str, np.ndarray]) -> None:
        """The loss must not soar on the way, and at the end the damage must be less than what there was to mend."""
        first, last = fmean(losses[:STEPS_JUDGED]), fmean(losses[-STEPS_JUDGED:])
        finite = np.isfinite(last) and all(np.isfinite(own).all() for own in gradient.values())
        ended = len(losses) == self.steps > STEPS_JUDGED
        damaged = ended and fmean(drifts[-STEPS_JUDGED:]) > max(losses[0], SMALL_LOSS)
        if not finite or damaged or last > WORST_GROWTH * max(first, SMALL_LOSS):
            raise InputError(
                f"The LoRA fit diverged at step {len(losses)}: its loss went from {losses[0]:.2g} to "
                f"{losses[-1]:.2g}. Lower mitigation.lora.rate, which is {self.rate:g}."
            )

    def propose(self, model: Model, layout: Layout, lessons: list[Lesson], shelf: Shelf) -> dict[str, Adapter]:
        settings = {name: value for name, value in asdict(self).items() if name not in {"strengths", "tolerance"}}
        key = steps_key(self.name, settings, lessons)
        state = shelf.get(key) or Fitted({"losses": [], "drifts": []}, Adam.start(tensors_of(self._start(layout))))
        losses, drifts = list(state.settings["losses"]), list(state.settings["drifts"])
        adam = Adam(dict(state.tensors), self.rate, self.steps)
        if losses:
            log.info("lora reuses %d of its %d steps.", len(losses), self.steps)
        frozen: dict[int, np.ndarray] = {}
        saved, pause = time.monotonic(), 0.5 if sys.stderr.isatty() else 30
        for number in tqdm(range(len(losses), self.steps), "lora", unit="step", leave=False, mininterval=pause):
            lesson = lessons[at := number % len(lessons)]
            if at not in frozen:
                frozen[at] = logprobs_of(model.ask([*lesson.alike, *lesson.kept]))
            logprobs, gradient = self._gradient(model, adam.weights, step := self._step(number, lesson, frozen[at]))
            losses.append(step.loss(logprobs)[0])
            drifts.append(step.drift(logprobs))
            self._refuse_divergence(losses, drifts, tensors_of(gradient))
            adam.step(number, tensors_of(gradient))
            if time.monotonic() - saved >= SECONDS_BETWEEN_SAVES or len(losses) == self.steps:
                shelf.put(key, Fitted({"losses": losses, "drifts": drifts}, adam.state))
                saved = time.monotonic()
        return {f"lora of rank {self.rank} after {self.steps} steps": scaled(adapter_of(adam.weights), GAIN)}
