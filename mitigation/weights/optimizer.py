"""Adam (Kingma and Ba, arXiv:1412.6980) on named arrays, so that a fit's whole state is one file of tensors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

WARM_UP = 0.1
DECAYS = (0.9, 0.99)
EPSILON = 1e-8


@dataclass
class Adam:
    """Each array of `state` stacks the weights and their two running moments. The rate rises to `peak`, and falls."""

    state: dict[str, np.ndarray]
    peak: float
    steps: int

    @staticmethod
    def start(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: np.stack([own, np.zeros_like(own), np.zeros_like(own)]) for name, own in weights.items()}

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {name: stacked[0].copy() for name, stacked in self.state.items()}

    def rate(self, number: int) -> float:
        return float(np.interp((number + 0.5) / self.steps, [0, WARM_UP, 1], [0, self.peak, 0]))

    def step(self, number: int, gradient: Mapping[str, np.ndarray]) -> None:
        # Of length 1, so that late steps, whose errors are small, count as much as early ones.
        length = np.sqrt(sum(np.square(own, dtype=float).sum() for own in gradient.values())) + EPSILON
        rate, (first, second) = self.rate(number), (1 - decay ** (number + 1) for decay in DECAYS)
        for name, (weights, mean, square) in self.state.items():
            slope = gradient[name] / np.float32(length)
            mean += (1 - DECAYS[0]) * (slope - mean)
            square += (1 - DECAYS[1]) * (slope**2 - square)
            weights -= rate * (mean / first) / (np.sqrt(square / second) + EPSILON)
