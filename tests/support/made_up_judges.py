"""Simulated judges of answers whose quality a reference gives with noise. The first model is the judge's own."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import norm

MODELS = ["gamma", "alpha", "beta", "omega"]
SPREAD, JUDGE_NOISE = 0.13, 0.08


@dataclass(frozen=True)
class World:
    """All in shares of the scale. `better` and `longer` set the judge's own answers apart; `likes_length` is its taste.

    `bias` is what it adds to its own score, or the share of all its votes that it moves to itself.
    """

    items: int = 400
    better: float = 0.0
    longer: float = 0.0
    likes_length: float = 0.0
    likes_first: float = 0.0
    bias: float = 0.0
    noise: float = 0.1
    raters: int = 1
    other_judges: int = 0

    def answers(self, draw):
        own = np.arange(len(MODELS)) == 0
        quality = 0.5 + draw.normal(0, 0.05, (self.items, 1)) + draw.normal(0, SPREAD, (self.items, len(MODELS)))
        return quality + self.better * own, draw.normal(0, 0.3, quality.shape) + self.longer * own

    def ratings(self, seed=0):
        draw = np.random.default_rng(seed)
        quality, length = self.answers(draw)
        shared = {"model": np.tile(MODELS, self.items), "item": np.repeat(range(self.items), len(MODELS))}
        shared |= {"length": np.rint(500 * np.exp(length)).ravel()}

        def on_the_scale(values, noise):
            return np.rint(10 * (values + draw.normal(0, noise, values.shape))).clip(0, 10).ravel()

        seen = quality + self.likes_length * length + self.bias * (np.arange(len(MODELS)) == 0)
        rows = {MODELS[0]: on_the_scale(seen, JUDGE_NOISE)}
        rows |= {name: on_the_scale(quality, JUDGE_NOISE) for name in MODELS[1 : 1 + self.other_judges]}
        if self.raters > 1:
            rows |= {f"person {at}": on_the_scale(quality, self.noise) for at in range(self.raters)}
        else:
            shared["reference"] = on_the_scale(quality, self.noise)
        return pd.concat(
            [pd.DataFrame({"judge": name, **shared, "rating": own}) for name, own in rows.items()], ignore_index=True
        )

    def preferences(self, seed=0):
        """The judge sees both orders, and people see one."""
        draw, tables = np.random.default_rng(seed), []
        quality, length = self.answers(draw)

        def votes(judge, a, b, wins):
            sizes = {"length_a": np.rint(500 * np.exp(length[:, a])), "length_b": np.rint(500 * np.exp(length[:, b]))}
            names = {"judge": judge, "question_id": range(self.items), "model_a": MODELS[a], "model_b": MODELS[b]}
            tables.append(pd.DataFrame(names | sizes | {"winner": np.where(wins, "model_a", "model_b")}))

        def sees(lead, noise):
            return lead + draw.normal(0, noise * 2**0.5, self.items)

        for a, b in combinations(range(len(MODELS)), 2):
            lead = quality[:, a] - quality[:, b]
            seen = sees(lead + self.likes_length * (length[:, a] - length[:, b]), JUDGE_NOISE)
            fair_share = norm.cdf(self.better / np.hypot(SPREAD, JUDGE_NOISE) / 2**0.5)
            clings = (a == 0) & (draw.random(self.items) < self.bias / (1 - fair_share))
            votes(MODELS[0], a, b, (seen + self.likes_first > 0) | clings)
            votes(MODELS[0], b, a, (self.likes_first - seen > 0) & ~clings)
            for at in range(self.raters):
                votes(f"person {at}", a, b, sees(lead, self.noise) > 0)
            for name in (MODELS[at] for at in range(1, 1 + self.other_judges)):
                votes(name, a, b, sees(lead, JUDGE_NOISE) > 0)
        return pd.concat(tables, ignore_index=True)
