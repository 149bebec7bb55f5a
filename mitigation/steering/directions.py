"""From activations to edits. Each function is linear algebra on class means; none sees a model."""

from dataclasses import dataclass, field

import numpy as np

from evenhand.core import Edit

KEPT_VARIANCE = 0.999
RIDGE = 1e-4


@dataclass
class Moments:
    """Running sums of one layer's activations, by concept and class."""

    count: int = 0
    total: np.ndarray | float = 0.0
    products: np.ndarray | float = 0.0
    classes: dict[str, dict[str, list[np.ndarray]]] = field(default_factory=dict)

    def add(self, concept: str, name: str, prompts: list[np.ndarray], covariance: bool) -> None:
        """Each prompt's activations have the shape (tokens, width)."""
        rows = np.concatenate(prompts).astype(np.float64)
        self.count += len(rows)
        self.total = self.total + rows.sum(0)
        if covariance:
            self.products = self.products + rows.T @ rows
        self.classes.setdefault(concept, {}).setdefault(name, []).extend(prompt.mean(0) for prompt in prompts)
        if len(prompts[0]) > 1:
            # Each layer copies the label to the last token, in directions of its own that a mean would blur.
            at_answer = self.classes.setdefault(f"{concept} at the answer", {})
            at_answer.setdefault(name, []).extend(prompt[-1].copy() for prompt in prompts)

    @property
    def mean(self) -> np.ndarray:
        return np.asarray(self.total) / self.count

    def class_mean(self, concept: str, name: str) -> np.ndarray:
        return np.asarray(self.classes[concept][name], dtype=np.float64).mean(0)

    @property
    def differences(self) -> np.ndarray:
        """A row for each class: its mean, less its concept's."""
        means = [
            np.stack([self.class_mean(concept, name) for name in names]) for concept, names in self.classes.items()
        ]
        return np.concatenate([rows - rows.mean(0) for rows in means])


def _edit(layer: int, shift: np.ndarray, read: np.ndarray, write: np.ndarray, everywhere: bool) -> Edit:
    shift, read, write = (np.ascontiguousarray(array, dtype=np.float32) for array in (shift, read, write))
    return Edit(layer, shift, read, write, everywhere)


def scaled(edit: Edit, strength: float) -> Edit:
    return _edit(edit.layer, strength * edit.shift, edit.read, strength * edit.write, edit.everywhere)


def without(vectors: np.ndarray, direction: np.ndarray | None) -> np.ndarray:
    if direction is None or not direction.any():
        return vectors
    unit = direction / np.linalg.norm(direction)
    return vectors - (vectors @ unit)[..., None] * unit


def _basis(vectors: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
    """Orthonormal columns for the span of the rows, or for a random space of the same size."""
    _, sizes, rows = np.linalg.svd(vectors, full_matrices=False)
    energy = np.cumsum(sizes**2)
    rank = int(np.searchsorted(energy, KEPT_VARIANCE * energy[-1])) + 1 if energy[-1] > 1e-12 else 0
    return np.linalg.qr(random.standard_normal((vectors.shape[1], rank)))[0] if random else rows[:rank].T


def addition(layer: int, vector: np.ndarray, everywhere: bool, random: np.random.Generator | None) -> Edit:
    if random:
        noise = random.standard_normal(len(vector))
        vector = noise * np.linalg.norm(vector) / np.linalg.norm(noise)
    return Edit.adding(layer, vector, everywhere)


def projection(
    layer: int, moments: Moments, answer: np.ndarray | None, everywhere: bool, random: np.random.Generator | None
) -> Edit:
    """Sets those directions to their mean, so that the base rate stays."""
    basis = _basis(without(moments.differences, answer), random)
    return _edit(layer, moments.mean @ basis @ basis.T, basis, basis.T, everywhere)


def erasure(layer: int, moments: Moments, everywhere: bool, random: np.random.Generator | None) -> Edit:
    """Least-squares concept erasure (Belrose et al., arXiv:2306.03819)."""
    covariance = moments.products / moments.count - np.outer(moments.mean, moments.mean)
    variances, axes = np.linalg.eigh(covariance)
    # Few prompts leave most directions unseen, and whitening would blow those up.
    spread = np.sqrt(np.maximum(variances, 0) + RIDGE * variances.mean() + 1e-12)
    basis = _basis(moments.differences @ axes / spread, random)
    read, write = (axes / spread) @ basis, basis.T @ (axes * spread).T
    return _edit(layer, moments.mean @ read @ write, read, write, everywhere)
