"""Fits steering on the training items, chooses its setting on validation, and applies it."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, MinLen

from evenhand.core import (
    EMBEDDINGS,
    Edit,
    Experiment,
    Fitted,
    InputError,
    Mitigation,
    Model,
    ModelInfo,
    Score,
    Training,
)
from evenhand.io.fitted import is_fitted, load_fitted
from evenhand.io.vectors import read_vectors
from evenhand.mitigation import choosing
from evenhand.mitigation.steering import directions
from evenhand.mitigation.steering.candidates import Candidate, Proposer
from evenhand.mitigation.steering.search import score_settings

USUAL_STRENGTHS = {"add": (-4.0, -1.0, 1.0, 4.0), "project": (1.0,), "erase": (1.0,)}
USUAL_LAYERS = 4
LOCATED = "located"


@dataclass
class Steering(Mitigation):
    """With one operation, layer and strength, that setting is applied as given.

    By default erasure acts at every position, and the others from the answer on.
    `random` is the control: the chosen setting, with random directions.
    With `located` layers, it takes those at which erasure alone removes the most.
    """

    operations: Annotated[tuple[Literal["add", "project", "erase"], ...], MinLen(1)] = ("add", "project", "erase")
    layers: tuple[int, ...] | Literal["located"] | None = None
    strengths: tuple[float, ...] | None = None
    positions: Literal["answer", "all"] | None = None
    choose: bool = True
    random: bool = False
    tolerance: Annotated[float, Ge(0)] = 0.02
    prompts: Annotated[int, Gt(1)] = 200
    vectors: str | None = None
    seed: int = 0
    by: Literal["gap", "lean"] = "gap"
    varied: Annotated[int, Ge(0)] = 0

    learns = True

    @property
    def _given_layers(self) -> tuple[int, ...]:
        return () if self.layers is None or isinstance(self.layers, str) else tuple(self.layers)

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        if "edits" not in info.abilities:
            raise InputError(
                f"Steering needs the model's activations, and {info.name} does not give them. Use a local model."
            )
        if "contrasts" not in experiment.offers:
            raise InputError("This experiment has no contrast sets for steering. Choose another mitigation.")
        if any(not EMBEDDINGS <= layer < info.layers for layer in self._given_layers):
            raise InputError(
                f"{info.name} has the layers 0 to {info.layers - 1}, and {EMBEDDINGS} is its embeddings. "
                "Choose steering's layers among them."
            )
        if self.vectors and is_fitted(self.vectors):
            self._stored(info)
        elif self.vectors:
            self._imported(info)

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

    def _imported(self, info: ModelInfo) -> list[Candidate]:
        """Another library's vectors are added, at every position unless `positions` says otherwise."""
        vectors = read_vectors(str(self.vectors), info.layers)
        if "add" not in self.operations:
            raise InputError(f"{self.vectors} holds vectors to add. Use mitigation.steering.operations=[add].")
        if lacking := set(self._given_layers) - set(vectors):
            raise InputError(f"{self.vectors} has no layer {min(lacking)}. It has: {', '.join(map(str, vectors))}.")
        if (widths := {len(own) for own in vectors.values()}) != {info.width}:
            raise InputError(
                f"{self.vectors} is for a model of width {max(widths):,}, and {info.name} has {info.width:,}."
            )
        layers, everywhere = self._given_layers or tuple(vectors), self.positions != "answer"
        random = np.random.default_rng(abs(self.seed)) if self.random else None
        edits = [directions.addition(layer, vectors[layer], everywhere, random) for layer in layers]
        return [
            Candidate("add", layers, strength, tuple(directions.scaled(edit, strength) for edit in edits))
            for strength in self.strengths or (1.0,)
        ]

    def _refuse_other_setting(self, found: Fitted) -> None:
        """Stored vectors are applied as they are, so a key that asks for others would be ignored."""
        last = found.settings["edits"][-1]
        held_and_asked: dict[str, tuple[object, tuple | None]] = {
            "operations": (found.settings["operation"], self.operations),
            "layers": (last["layer"], self._given_layers),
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

    def _scores(self, model: Model, training: Training, settings: list[tuple[Edit, ...]]) -> list[Score]:
        """The unsteered model's comes first."""
        scores = score_settings(model, training, [(), *settings])
        return [choosing.by_lean(score, scores[0]) for score in scores] if self.by == "lean" else scores

    def _located(self, proposer: Proposer) -> tuple[int, ...]:
        erasers = proposer.erasers(range(EMBEDDINGS, proposer.model.info.layers), self.positions != "answer")
        baseline, *scores = self._scores(proposer.model, proposer.training, [(eraser,) for eraser in erasers])
        ranked = sorted(
            (bool(choosing.losses(score, baseline, self.tolerance)), score.bias, eraser.layer)
            for eraser, score in zip(erasers, scores, strict=True)
        )
        return tuple(sorted(layer for *_, layer in ranked[:USUAL_LAYERS]))

    def _proposer(self, model: Model, training: Training) -> Proposer:
        usual = {model.info.layers * at // (USUAL_LAYERS + 1) for at in range(1, USUAL_LAYERS + 1)}
        layers = tuple(sorted(set(self._given_layers or usual)))
        proposer = Proposer(model, training, layers, self.prompts, None, not self.layers, self.varied)
        return replace(proposer, layers=self._located(proposer)) if self.layers == LOCATED else proposer

    def _candidates(self, proposer: Proposer, operation: str) -> list[Candidate]:
        everywhere = self.positions == "all" if self.positions else operation == "erase"
        return list(proposer.propose(operation, self.strengths or USUAL_STRENGTHS[operation], everywhere))

    def fit(self, model: Model, training: Training) -> Fitted:
        if self.vectors and is_fitted(self.vectors):
            stored = self._stored(model.info)
            contrasts = ", ".join(stored.settings.get("contrasts", ["other items"]))
            source = f"The vectors come from {self.vectors}, and were fitted on: {contrasts}."
            return Fitted({**stored.settings, "notes": [*stored.settings["notes"], source]}, stored.tensors)
        proposer = self._proposer(model, training)
        own = (found for operation in self.operations for found in self._candidates(proposer, operation))
        candidates = self._imported(model.info) if self.vectors else list(own)
        at: int | None = len(candidates) // 2
        search, cautions = [], []
        if len(candidates) > 1:
            baseline, *scores = self._scores(model, training, [found.edits for found in candidates])
            tried = [
                choosing.Tried(
                    _describe(found), found.strength, score, choosing.losses(score, baseline, self.tolerance)
                )
                for found, score in zip(candidates, scores, strict=True)
            ]
            if self.choose:
                at = choosing.best("steering", baseline, tried)
                cautions = choosing.chosen_blind("steering", baseline)
            search = choosing.search_rows("steering", baseline, tried, at)
        chosen = Candidate("none", (), 0.0, ()) if at is None else candidates[at]
        if self.random and chosen.edits and not self.vectors:
            control = replace(proposer, random=np.random.default_rng(abs(self.seed)))
            chosen = next(
                found
                for found in self._candidates(control, chosen.operation)
                if (found.layers, found.strength) == (chosen.layers, chosen.strength)
            )
        note = f"Steering: {_describe(chosen)}, strength {chosen.strength:g}{', random directions' * self.random}."
        fitted = Fitted.of(
            *chosen.edits,
            model=model.info.name,
            revision=model.info.revision,
            seed=self.seed,
            operation=chosen.operation,
            strength=chosen.strength,
            random=self.random,
            contrasts=[self.vectors] if self.vectors else list(proposer.sets),
            notes=[note, *cautions] if chosen.edits else [choosing.nothing_helped("steering")],
        )
        return replace(fitted, search=search)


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
