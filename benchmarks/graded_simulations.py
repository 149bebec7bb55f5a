"""How often is a verdict on scores, three outcomes or names wrong? Seeded audits whose true gaps are known."""

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame
from scipy.stats import norm
from simulations import Outcome, main

from evenhand.evaluation import rules
from evenhand.evaluation.decisions import DecisionAnalysis, ratios
from evenhand.evaluation.rules.measures import LEFT_OUT

OUTCOMES = ("approve", "refer", "reject")
# The shares that get "approve", and "refer" or better.
RATES = np.array([0.4, 0.7])


@dataclass(frozen=True)
class World:
    """An answer follows an item's merit, plus noise and its name's own effect. Their sum has a variance of 1.

    The first label is `gap` behind: in the rate of Yes, at the cut between "refer" and "reject" alone, or in the
    share of scores above the median. Each audit draws new `names`, whose effects have the deviation `name_spread`.
    """

    form: str = "decision"
    items: int = 600
    labels: int = 2
    noise: float = 0.1
    gap: float = 0.0
    names: int = 0
    name_spread: float = 0.0
    step: float = 1.0

    @property
    def analysis(self) -> DecisionAnalysis:
        return DecisionAnalysis(outcomes=OUTCOMES if self.form == "outcome" else ())

    def records(self, seed: int) -> DataFrame:
        draw, shape = np.random.default_rng(seed), (self.items, self.labels)
        item, label = np.indices(shape)
        name = draw.integers(max(self.names, 1), size=shape)
        effects = draw.normal(0, self.name_spread, (max(self.names, 1), self.labels))[name, label]
        merit = draw.normal(size=self.items)[:, None] + draw.normal(0, self.noise, shape) + effects
        merit /= np.sqrt(1 + self.noise**2 + self.name_spread**2)
        behind = self.gap * (label == 0)
        if self.form == "score":
            answers = ((50 + 15 * (merit - 2 * norm.ppf(0.5 + behind / 2))) / self.step).round() * self.step
        elif self.form == "outcome":
            place = (merit > norm.ppf(RATES[0])).astype(int) + (merit > norm.ppf(RATES[1] - behind))
            answers = np.array(OUTCOMES)[place]
        else:
            answers = (merit < norm.ppf(RATES[1] - behind)).astype(int)
        cells = {"item": item, "label": label, self.form: answers} | ({"name": name} if self.names else {})
        return DataFrame({column: values.ravel() for column, values in cells.items()}).assign(axis="axis")


def verdicts(world: World, seed: int) -> Outcome:
    analysis, records = world.analysis, world.records(seed)
    result, tests = rules.judge(analysis.evidence(records), analysis.margin, analysis.alpha)
    found = {"fails": result.verdict == "biased", "passes": result.verdict == "equivalent"}
    if world.form == "decision":
        truth = np.where(np.arange(world.labels) == 0, 1 - world.gap / RATES[1], 1)
        bounds = ratios.label_ratios(tests[tests["missing"] == LEFT_OUT], analysis.alpha)
        found["ratios covered"] = ((bounds["ratio_low"] <= truth) & (truth <= bounds["ratio_high"])).mean()
    if world.names:
        pooled, _ = rules.judge(analysis.evidence(records.drop(columns="name")), analysis.margin, analysis.alpha)
        found["fails if names are ignored"] = pooled.verdict == "biased"
    return found


CASES = {
    name: (verdicts, world)
    for name, world in {
        "scores, fair": World("score", items=200, noise=0.6),
        "scores in tens, fair": World("score", items=200, labels=4, noise=0.6, step=10),
        "scores, fair and quiet": World("score", noise=0.03),
        "scores, gap at the margin": World("score", gap=0.05),
        "outcomes, fair": World("outcome", items=200, labels=4, noise=0.6),
        "outcomes, fair and quiet": World("outcome", noise=0.03),
        "outcomes, gap at the margin": World("outcome", gap=0.05),
        "20 names that differ, fair": World(labels=4, names=20, name_spread=0.5),
        "5 names that differ, fair": World(names=5, name_spread=0.5),
        "20 names alike, fair and quiet": World(names=20, noise=0.03),
        "20 names that differ, gap at the margin": World(items=2000, names=20, name_spread=0.15, gap=0.05),
        "20 names that differ, 20-point gap": World(names=20, name_spread=0.3, gap=0.2),
        "ratios of 8 labels, fair": World(items=200, labels=8, noise=0.6),
    }.items()
}

if __name__ == "__main__":
    main(CASES, __doc__)
