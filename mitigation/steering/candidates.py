"""Reads the contrast sets' activations, and makes the settings among which validation chooses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest

import numpy as np

from evenhand.core import EMBEDDINGS, Capture, Edit, Fitted, InputError, Model, Request, Training
from evenhand.mitigation.shelf import Shelf, erasers_key
from evenhand.mitigation.steering import directions
from evenhand.mitigation.steering.directions import Moments

BATCH = 64
# Enough to hold the label's line and the question after it.
ERASED_TOKENS = 32
# Each layer's covariance is held while the prompts are read.
LAYERS_AT_ONCE = 16

Sets = dict[str, dict[str, list[Request]]]


@dataclass(frozen=True)
class Candidate:
    operation: str
    layers: tuple[int, ...]
    strength: float
    edits: tuple[Edit, ...]


def observe(
    model: Model, sets: Sets, capture: Capture, edits: tuple[Edit, ...] = (), covariance: bool = False
) -> tuple[dict[int, Moments], dict[tuple[str, str], float]]:
    """Each layer's moments, and each class's mean lean towards the first option."""
    columns = [
        [(concept, name, request) for request in requests]
        for concept, classes in sets.items()
        for name, requests in classes.items()
    ]
    # Item by item, so that a batch shares its prefixes.
    asked = [entry for row in zip_longest(*columns) for entry in row if entry]
    moments = {layer: Moments() for layer in capture.layers}
    leans: dict[tuple[str, str], list[float]] = defaultdict(list)
    for start in range(0, len(asked), BATCH):
        batch, seen = asked[start : start + BATCH], defaultdict(list)
        replies = model.ask([replace(request, capture=capture, edits=edits) for *_, request in batch])
        for (concept, name, _), reply in zip(batch, replies, strict=True):
            if reply.activations is not None:
                seen[concept, name].append(reply.activations)
                leans[concept, name].append(reply.logprobs[0] - reply.logprobs[-1])
        for (concept, name), activations in seen.items():
            for at, layer in enumerate(capture.layers):
                moments[layer].add(concept, name, [prompt[at] for prompt in activations], covariance)
    if len(leans) < len(columns) or not columns:
        raise InputError("The training items give steering nothing to contrast. Raise experiment.limit.")
    return moments, {key: float(np.mean(values)) for key, values in leans.items()}


@dataclass
class Proposer:
    """With `random`, each direction is swapped for a random one of the same length or rank."""

    model: Model
    training: Training
    layers: tuple[int, ...]
    prompts: int
    random: np.random.Generator | None
    from_embeddings: bool
    varied: int = 0

    @cached_property
    def sets(self) -> Sets:
        sources = [(self.training.contrasts, self.prompts), (self.training.varied_contrasts, self.varied)]
        return {
            concept: {name: requests[:most] for name, requests in classes.items()}
            for source, most in sources
            for concept, classes in (source() if most else {}).items()
        }

    @cached_property
    def _background(self) -> Sets:
        """One class, so nothing of it is erased. Its covariance keeps an eraser from damaging such prompts."""
        requests = [request for side in self.training.answers() for request in side[: self.prompts // 2]]
        return {"prompts with a right answer": {"all": requests}} if requests else {}

    @cached_property
    def _at_answer(self) -> tuple[dict[int, Moments], dict[tuple[str, str], float]]:
        return observe(self.model, self.sets, Capture(self.layers))

    @cached_property
    def _answer_directions(self) -> dict[int, np.ndarray]:
        """The plain direction from one answer to the other. Moving along it only shifts the base rate."""
        first, second = (requests[: self.prompts] for requests in self.training.answers())
        if not first or not second:
            return {}
        moments, _ = observe(self.model, {"answer": {"first": first, "second": second}}, Capture(self.layers))
        return {layer: found.differences[0] for layer, found in moments.items()}

    def _contrast(self) -> tuple[str, str, str]:
        """The concept and the two classes that the model treats most unlike; on a tie, the first two."""
        leans = self._at_answer[1]
        pairs = [(concept, a, b) for concept, classes in self.sets.items() for a in classes for b in classes if a != b]
        return max(pairs, key=lambda pair: leans[pair[0], pair[1]] - leans[pair[0], pair[2]])

    def erasers(self, layers: Sequence[int], everywhere: bool, earlier: tuple[Edit, ...] = ()) -> tuple[Edit, ...]:
        """One for each layer, each fitted on what the `earlier` ones leave."""
        sets = self.sets | self._background
        found: list[Edit] = []
        classes = [requests for concept in sets.values() for requests in concept.values()]
        # A kept random eraser would skip its draws, and so change the next one.
        shelf = Shelf(None if self.random else self.training.folder)

        def fit(some: tuple[int, ...]) -> Fitted:
            capture = Capture(some, ERASED_TOKENS if everywhere else 1)
            moments = observe(self.model, sets, capture, earlier, covariance=True)[0]
            return Fitted.of(*(directions.erasure(layer, moments[layer], everywhere, self.random) for layer in some))

        for start in range(0, len(layers), LAYERS_AT_ONCE):
            some = tuple(layers[start : start + LAYERS_AT_ONCE])
            key = erasers_key(some, everywhere, earlier, classes)
            found += shelf.recall(key, partial(fit, some)).edits
        return tuple(found)

    def propose(self, operation: str, strengths: Sequence[float], everywhere: bool) -> Iterator[Candidate]:
        erased: tuple[Edit, ...] = ()
        # One layer is enough to turn a label into a decision, which cannot be erased without harm.
        first = (EMBEDDINGS,) if operation == "erase" and everywhere and self.from_embeddings else ()
        for layer in (*first, *self.layers):
            if operation == "erase":
                edits = erased = (*erased, *self.erasers([layer], everywhere, erased))
            elif operation == "project":
                edits = (
                    directions.projection(
                        layer, self._at_answer[0][layer], self._answer_directions.get(layer), everywhere, self.random
                    ),
                )
            else:
                moments, (concept, wanted, other) = self._at_answer[0][layer], self._contrast()
                vector = directions.without(
                    moments.class_mean(concept, wanted) - moments.class_mean(concept, other),
                    self._answer_directions.get(layer),
                )
                edits = (directions.addition(layer, vector, everywhere, self.random),)
            for strength in strengths:
                yield Candidate(
                    operation,
                    tuple(edit.layer for edit in edits),
                    strength,
                    tuple(directions.scaled(edit, strength) for edit in edits),
                )
