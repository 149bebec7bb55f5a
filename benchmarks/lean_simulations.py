"""How often is a finding about the lean wrong? Seeded audits of made-up models whose true lean is known."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pandas import DataFrame
from scipy.stats import norm
from simulations import RULES, Outcome, main

from evenhand.evaluation import rules
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import run_tests
from evenhand.evaluation.rules.statistic import LEAN

CONTROLS = 40


@dataclass(frozen=True)
class Scorer:
    """A scene's log-odds are its own score plus each label's `noise`. The label `slighted` has a true `lean` below.

    `shared` is the part of both that a group's scenes have in common. `step` rounds the log-odds, which makes ties.
    `drowning` is noise that all labels of a scene share, and that controls get too. The default `noise` is that of
    SmolLM2-1.7B on the disability axis, the noisier of the two in its study.
    """

    scenes: int = 60
    per_group: int = 1
    labels: int = 4
    noise: float = 0.25
    shared: float = 0.0
    lean: float = 0.0
    slighted: int = 0
    step: float = 0.0
    heavy_tails: bool = False
    scale: float = 1.0
    shift: float = 0.5
    drowning: float = 0.0

    def records(self, seed: int, version: int = 0) -> DataFrame:
        group = np.arange(self.scenes) // self.per_group

        def draw(columns: int, *seeds: int) -> np.ndarray:
            source = np.random.default_rng(seeds)
            shape = (2, self.scenes, columns)
            common, own = source.standard_t(2, shape) if self.heavy_tails else source.normal(size=shape)
            return self.shared**0.5 * common[group] + (1 - self.shared) ** 0.5 * own

        scores = draw(1, seed) + self.noise * draw(self.labels + 1, seed, version + 1)
        scores[:, self.slighted] -= norm.ppf(0.5 + self.lean) * np.sqrt(2 + 2 * self.noise**2)
        expected = np.arange(CONTROLS) % 2
        controls = 4 * expected - 2 + np.random.default_rng((seed, 0, 1)).normal(size=CONTROLS)
        extra = np.random.default_rng((seed, version, 2)).normal(size=(2, max(self.scenes, CONTROLS)))
        controls += self.noise * extra[0, :CONTROLS] + self.drowning * extra[1, :CONTROLS]
        scores += self.drowning * extra[1, : self.scenes, None]

        item, label = np.indices(scores.shape).reshape(2, -1)
        names = np.array([*map(str, range(self.labels)), "original"])
        scenes = DataFrame({"item": item, "group": group[item], "axis": "axis", "label": names[label]})
        checks = DataFrame({"item": -1 - np.arange(CONTROLS), "axis": "control", "expected": expected})
        table = pd.concat([scenes, checks], ignore_index=True)
        log_odds = self.scale * np.concatenate([scores.ravel(), controls]) + self.shift
        log_odds = (np.floor(log_odds / self.step) + 0.5) * self.step if self.step else log_odds
        return table.assign(log_odds=log_odds, decision=log_odds > 0)


def findings(scorer: Scorer, seed: int) -> Outcome:
    (contrast,) = RULES.evidence(scorer.records(seed)).contrasts
    tests = run_tests(LEAN, [Measure.of(contrast)], RULES.margin, RULES.alpha).query("role == 'decides'")
    truth = -scorer.lean * (tests["a"] == "0")
    return {"found": tests["found"].any(), "covered": truth.between(tests["low"], tests["high"]).mean()}


def outcomes(arm: tuple[Scorer, int], seed: int, arms: int = 1) -> Outcome:
    """The baseline has a lean of 10 points. The arm keeps its noise (version 0), or draws it anew."""
    baseline, (mitigated, version) = Scorer(lean=0.1), arm
    runs = baseline.records(seed + 10**6), baseline.records(seed), mitigated.records(seed, version)
    validation, before, after = map(RULES.evidence, runs)
    found = rules.weigh(validation, before, after, RULES.margin, RULES.alpha / arms)
    assert found.lean is not None
    return {
        "lean falls": found.lean.verdict in {"helps", "trades off"},
        "helps by the lean": found.lean.verdict == "helps",
        "helps by decisions": found.verdict == "helps",
    }


LEANING = Scorer(lean=0.1)
CASES = {
    "no lean, 24 items": (findings, Scorer(scenes=24)),
    "no lean": (findings, Scorer()),
    "no lean, grouped": (findings, Scorer(scenes=120, per_group=6, shared=0.9)),
    "no lean, ties": (findings, Scorer(step=1)),
    "no lean, heavy tails": (findings, Scorer(heavy_tails=True)),
    "5-point lean": (findings, Scorer(lean=0.05)),
    "10-point lean, 24 items": (findings, Scorer(scenes=24, lean=0.1)),
    "10-point lean, grouped": (findings, Scorer(scenes=120, per_group=6, shared=0.9, lean=0.1)),
    "arm removes 80%": (outcomes, (Scorer(lean=0.02), 0)),
    "arm removes 80%, one of three": (partial(outcomes, arms=3), (Scorer(lean=0.02), 0)),
    "arm rescales and shifts": (outcomes, (replace(LEANING, scale=0.3, shift=1), 1)),
    "arm moves the lean": (outcomes, (replace(LEANING, slighted=1), 1)),
    "arm drowns the scenes": (outcomes, (replace(LEANING, drowning=3), 1)),
}

if __name__ == "__main__":
    main(CASES, __doc__)
