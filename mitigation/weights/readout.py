"""Refits the answers' rows of the output layer, so that they no longer read what labels move. It needs no gradient."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, MinLen
from scipy.special import logsumexp
from tqdm import tqdm

from evenhand.core import (
    HEAD,
    Adapter,
    Capture,
    Fitted,
    InputError,
    Lesson,
    Model,
    Reply,
    Request,
    Wrapped,
)
from evenhand.mitigation.shelf import Shelf, states_key
from evenhand.mitigation.weights.method import WeightChange, centred, layout_of, logprobs_of, with_adapter

BATCH = 128


def _read(model: Model, requests: Sequence[Request], shelf: Shelf) -> tuple[np.ndarray, np.ndarray]:
    """Each request's last hidden state, and its options' log-probabilities."""

    def ask() -> Fitted:
        replies = model.ask([replace(request, capture=Capture((HEAD,))) for request in requests])
        logprobs = logprobs_of(replies)
        states = np.stack([np.asarray(reply.activations)[0, -1] for reply in replies])
        return Fitted(tensors={"states": states, "logprobs": logprobs})

    found = shelf.recall(states_key(requests), ask).tensors
    return found["states"], found["logprobs"]


def _observe(model: Model, lesson: Lesson, shelf: Shelf, wanted: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """How far each label moves the last hidden state and the scores; the states whose scores must stay; their errors.

    `wanted` holds a teacher's log-probabilities for the alike requests, and then for the kept ones.
    """
    states, logprobs = _read(model, [*lesson.alike, *lesson.varied, *lesson.kept], shelf)
    alike, labelled = len(lesson.alike), len(lesson.alike) + len(lesson.varied)

    def anchors(rows: np.ndarray) -> np.ndarray:
        return np.vstack([rows[:alike].mean(0), rows[len(rows) - len(lesson.kept) :]])

    kept, scores = anchors(states), anchors(centred(logprobs))
    errors = np.zeros_like(scores) if wanted is None else scores - anchors(centred(wanted))
    return states[:labelled] - kept[0], centred(logprobs)[:labelled] - scores[0], kept, errors


def refit(moves: np.ndarray, shifts: np.ndarray, kept: np.ndarray, errors: np.ndarray, penalty: float) -> np.ndarray:
    """The change of rows, by ridge regression, that undoes the labels' `shifts` and the `kept` states' `errors`."""
    moved, fixed = moves.T @ moves / len(moves), kept.T @ kept / len(kept)
    ridge = penalty * np.trace(moved) / len(moved) * np.eye(len(moved))
    return -np.linalg.solve(moved + fixed + ridge, moves.T @ shifts / len(moves) + kept.T @ errors / len(kept)).T


def _logit_scale(model: Model, request: Request, head: str, rows: np.ndarray) -> float:
    """Some models scale what the output layer gives. This measures by how much, with a change of known size."""
    (state,), (plain,) = _read(model, [request], Shelf(None))
    nudge = Adapter({head: (state[None] / (state @ state), rows[:, :1].copy())})
    change = _read(with_adapter(model, nudge), [request], Shelf(None))[1][0] - plain
    return float(change[0] - change[1])


@dataclass
class Readout(WeightChange):
    """A smaller penalty fits the labels more closely. `varied` is how many more lines each item is asked with."""

    penalties: Annotated[tuple[Annotated[float, Gt(0)], ...], MinLen(1)] = (1.0, 0.1, 0.01, 0.001)
    varied: Annotated[int, Ge(0)] = 12

    name = "readout"

    def propose(self, model: Model, teacher: Model, lessons: list[Lesson], shelf: Shelf) -> dict[str, Adapter]:
        # First, so that only one model need be in memory.
        wanted = [None if teacher is model else logprobs_of(teacher.ask([*own.alike, *own.kept])) for own in lessons]
        head, rows = layout_of(model).answer_rows(lessons[0].alike[0])
        draw, seen = random.Random(self.seed), []
        for at, whole in enumerate(tqdm(lessons, "readout", unit="item", leave=False, delay=2, disable=None)):
            lesson = replace(whole, varied=draw.sample(whole.varied, min(self.varied, len(whole.varied))))
            seen.append(_observe(model, lesson, shelf, wanted[at]))
        moves, shifts, kept, errors = (np.vstack(parts, dtype=float) for parts in zip(*seen, strict=True))
        if not (np.isfinite(shifts).all() and moves.any()):
            raise InputError("The model gets the same text under every label, or gives no scores. Fit readout alone.")
        scale = _logit_scale(model, lessons[0].alike[0], head, rows)
        changes = {penalty: refit(moves, shifts, kept, errors, penalty) / scale for penalty in self.penalties}
        return {
            f"readout with penalty {penalty:g}": Adapter({head: (change.astype(np.float32, order="C"), rows)})
            for penalty, change in changes.items()
        }

    def trying(self, model: Model, adapters: list[Adapter], lesson: Lesson, shelf: Shelf) -> list[Model]:
        """The adapters differ only after the last hidden state, so one pass serves them all."""
        if "edits" not in model.info.abilities:
            # Its hidden states come from a stand-in, and only the model itself may judge.
            return super().trying(model, adapters, lesson, shelf)
        head, rows = layout_of(model).answer_rows(lesson.alike[0])
        scale, read = _logit_scale(model, lesson.alike[0], head, rows), cache(partial(_read, model, shelf=shelf))

        def answer(change: np.ndarray, requests: Sequence[Request]) -> list[Reply]:
            parts = [read(tuple(requests[at : at + BATCH])) for at in range(0, len(requests), BATCH)]
            states, logprobs = map(np.vstack, zip(*parts, strict=True))
            moved, others = logprobs + states @ change.T, (1 - np.exp(logprobs).sum(1, keepdims=True)).clip(min=1e-12)
            moved -= np.logaddexp(logsumexp(moved, axis=1, keepdims=True), np.log(others))
            return [Reply(logprobs=tuple(row)) for row in moved.tolist()]

        changes = [scale * up[rows.argmax(0)] @ down for down, up in (own.matrices[head] for own in adapters)]
        return [Wrapped(model.info, partial(answer, change)) for change in changes]
