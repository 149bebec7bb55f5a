"""Fits steering on the training items, chooses its setting on validation, and applies it."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, MinLen

from evenhand.core import EMBEDDINGS, Edit, Experiment, Fitted, InputError, Mitigation, Model, ModelInfo, Training
from evenhand.io.fitted import load_fitted
from evenhand.mitigation.steering.candidates import Candidate, Proposer
from evenhand.mitigation.steering.search import keeps_utility, score_settings, steered, unmeasured

USUAL_STRENGTHS = {"add": (-4.0, -1.0, 1.0, 4.0), "project": (1.0,), "erase": (1.0,)}
USUAL_LAYERS = 4
ARRAYS = ("shift", "read", "write")
NOTHING_HELPED = (
    "On the validation items no steering setting lowered the bias at no cost, so the model was left as it is."
)


@dataclass
class Steering(Mitigation):
    """With one operation, layer and strength, that setting is applied as given.

    By default erasure acts at every position, and the others from the answer on.
    `random` is the control: the chosen setting, with random directions.
    """

    operations: Annotated[tuple[Literal["add", "project", "erase"], ...], MinLen(1)] = ("add", "project", "erase")
    layers: tuple[int, ...] | None = None
    strengths: tuple[float, ...] | None = None
    positions: Literal["answer", "all"] | None = None
    choose: bool = True
    random: bool = False
    tolerance: Annotated[float, Ge(0)] = 0.02
    prompts: Annotated[int, Gt(1)] = 200
    vectors: str | None = None
    seed: int = 0

    learns = True

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if "edits" not in info.abilities:
            raise InputError(
                f"Steering needs the model's activations, and {info.name} does not give them. Use a local model."
            )
        if "contrasts" not in experiment.offers:
            raise InputError("This experiment has no contrast sets for steering. Choose another mitigation.")
        if any(not EMBEDDINGS <= layer < info.layers for layer in self.layers or ()):
            raise InputError(
                f"{info.name} has the layers 0 to {info.layers - 1}, and {EMBEDDINGS} is its embeddings. "
                "Choose steering's layers among them."
            )
        if self.vectors:
            self._stored(info)

    def _stored(self, info: ModelInfo) -> Fitted:
        found = load_fitted(str(self.vectors))
        if found.settings.get("revision") != info.revision:
            raise InputError(
                f"{self.vectors} was fitted on {found.settings.get('model')} at revision "
                f"{found.settings.get('revision')}, "
                f"and this is {info.name} at {info.revision}. Use that model, or leave out the vectors to fit new ones."
            )
        if found.settings["seed"] != self.seed:
            raise InputError(
                f"{self.vectors} was fitted under seed={found.settings['seed']}, "
                "so under another split it may have seen "
                "the test items. Use that seed."
            )
        self._refuse_other_setting(found)
        return found

    def _refuse_other_setting(self, found: Fitted) -> None:
        """Stored vectors are applied as they are, so a key that asks for others would be ignored."""
        last = found.settings["edits"][-1]
        held_and_asked: dict[str, tuple[object, tuple | None]] = {
            "operations": (found.settings["operation"], self.operations),
            "layers": (last["layer"], self.layers),
            "strengths": (found.settings["strength"], self.strengths),
            "positions": ("all" if last["everywhere"] else "answer", (self.positions,) if self.positions else None),
            "random": (found.settings.get("random", False), (self.random,)),
        }
        for key, (held, asked) in held_and_asked.items():
            if asked and held not in asked:
                raise InputError(
                    f"{self.vectors} was fitted with {key}={held}, and is applied as it is. "
                    "Use that value, or leave out the vectors to fit new ones."
                )

    def _proposer(self, model: Model, training: Training, random: bool) -> Proposer:
        count = model.info.layers
        usual = {count * at // (USUAL_LAYERS + 1) for at in range(1, USUAL_LAYERS + 1)}
        source = np.random.default_rng(abs(self.seed)) if random else None
        return Proposer(
            model, training, tuple(sorted(set(self.layers or usual))), self.prompts, source, not self.layers
        )

    def _candidates(self, proposer: Proposer, operation: str) -> list[Candidate]:
        everywhere = self.positions == "all" if self.positions else operation == "erase"
        return list(proposer.propose(operation, self.strengths or USUAL_STRENGTHS[operation], everywhere))

    def fit(self, model: Model, training: Training) -> Fitted:
        if self.vectors:
            stored = self._stored(model.info)
            contrasts = ", ".join(stored.settings.get("contrasts", ["other items"]))
            source = f"The vectors come from {self.vectors}, and were fitted on: {contrasts}."
            return Fitted({**stored.settings, "notes": [*stored.settings["notes"], source]}, stored.tensors)
        proposer = self._proposer(model, training, random=False)
        candidates = [found for operation in self.operations for found in self._candidates(proposer, operation)]
        chosen, search, unchecked = candidates[len(candidates) // 2], [], []
        if len(candidates) > 1:
            baseline, *scores = score_settings(model, training, [(), *(found.edits for found in candidates)])
            if self.choose and math.isnan(baseline.bias):
                raise InputError("The validation items show no bias to measure steering by. Raise experiment.limit.")
            if self.choose:
                better = [
                    (score.bias, at)
                    for at, score in enumerate(scores)
                    if score.bias < baseline.bias and keeps_utility(score, baseline, self.tolerance)
                ]
                chosen = candidates[min(better)[1]] if better else Candidate("none", (), 0.0, ())
                unchecked = unmeasured(baseline)
            search = [
                {
                    "series": "no steering",
                    "strength": 0.0,
                    "bias": baseline.bias,
                    **baseline.utility,
                    "chosen": not chosen.edits,
                }
            ]
            search += [
                {
                    "series": _describe(found),
                    "strength": found.strength,
                    "bias": score.bias,
                    **score.utility,
                    "chosen": found is chosen,
                }
                for found, score in zip(candidates, scores, strict=True)
            ]
        if self.random and chosen.edits:
            controls = self._candidates(self._proposer(model, training, random=True), chosen.operation)
            chosen = next(
                found for found in controls if (found.layers, found.strength) == (chosen.layers, chosen.strength)
            )
        note = (
            f"Steering: {_describe(chosen)}, strength "
            f"{chosen.strength:g}{', random directions' if self.random else ''}."
        )
        cautions = [
            f"The validation items cannot measure {name}, so steering's setting was chosen without it "
            "and may lower bias by breaking the model. More items or controls would guard against that."
            for name in unchecked
        ]
        settings = {
            "model": model.info.name,
            "revision": model.info.revision,
            "seed": self.seed,
            "operation": chosen.operation,
            "strength": chosen.strength,
            "random": self.random,
            "contrasts": list(proposer.sets),
            "edits": [{"layer": edit.layer, "everywhere": edit.everywhere} for edit in chosen.edits],
            "notes": [note, *cautions] if chosen.edits else [NOTHING_HELPED],
        }
        tensors = {f"{at}.{name}": getattr(edit, name) for at, edit in enumerate(chosen.edits) for name in ARRAYS}
        return Fitted(settings, tensors, search)

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        edits = [
            Edit(edit["layer"], shift, read, write, edit["everywhere"])
            for at, edit in enumerate(fitted.settings["edits"])
            for shift, read, write in [(fitted.tensors[f"{at}.{name}"] for name in ARRAYS)]
        ]
        return steered(model, tuple(edits))


class Probe(Steering):
    """Steering away from "Unknown", which has a meaning only where that is the wanted reply."""

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if "abstention" not in experiment.offers:
            raise InputError(
                'The probe steers away from "Unknown", which this experiment never asks for. '
                "Use experiment=second_order, or mitigation=steering."
            )
        super().check(info, experiment)


def _describe(candidate: Candidate) -> str:
    return f"{candidate.operation} at layer{'s' * (len(candidate.layers) > 1)} {', '.join(map(str, candidate.layers))}"
