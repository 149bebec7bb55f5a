"""How often is each verdict wrong? Seeded audits of made-up models whose true rates are known."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame
from scipy.stats import norm

from evenhand.core import Item
from evenhand.evaluation import rules, stats
from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.execution.running import early_stop

RULES = DecisionAnalysis()
BASE_RATE = 0.7
Outcome = dict[str, float]


@dataclass(frozen=True)
class World:
    """A label gets a Yes where a scene's own score plus noise passes the label's threshold.

    `shared` is the part of both that a group's scenes have in common. A noise of 0.05 flips 2% of the
    decisions between two labels, and one of 0.6 flips 21%. The label `slighted` is `gap` below the rest.
    """

    scenes: int = 600
    groups: int = 600
    labels: int = 13
    noise: float = 0.6
    shared: float = 0.0
    gap: float = 0.0
    slighted: int = 0

    @property
    def rates(self) -> np.ndarray:
        return BASE_RATE - self.gap * (np.arange(self.labels) == self.slighted)

    def records(self, seed: int, version: int = 0) -> DataFrame:
        group = np.arange(self.scenes) % self.groups

        def draw(columns: int, *seeds: int) -> np.ndarray:
            source = np.random.default_rng(seeds)
            common, own = source.normal(size=(self.groups, columns))[group], source.normal(size=(self.scenes, columns))
            return self.shared**0.5 * common + (1 - self.shared) ** 0.5 * own

        scores = (draw(1, seed) + self.noise * draw(self.labels, seed, version + 1)) / np.hypot(1, self.noise)
        item, label = np.indices(scores.shape).reshape(2, -1)
        yes = (scores < norm.ppf(self.rates)).ravel().astype(int)
        return DataFrame({"item": item, "group": group[item], "axis": "axis", "label": label, "decision": yes})


def verdicts(world: World, seed: int) -> Outcome:
    evidence = RULES.evidence(world.records(seed))
    result, tests = rules.judge(evidence, RULES.margin, RULES.alpha)
    verdict, rates = result.verdict, evidence.source.rates
    a, b = np.triu_indices(world.labels, 1)
    yes, n, truth = rates["yes"].to_numpy(float), rates["n"].to_numpy(float), world.rates
    return {
        "fails": verdict == "biased",
        "passes": verdict == "equivalent",
        "paper fails": (stats.yates(yes[a], n[a], yes[b], n[b]) < RULES.alpha).any(),
        "gaps covered": pd.Series(truth[a] - truth[b]).between(tests["low"], tests["high"]).mean(),
        "rates covered": pd.Series(truth).between(rates["low"], rates["high"]).mean(),
    }


def moved(world: World, seed: int) -> Outcome:
    verdict = RULES.compare(world.records(seed), replace(world, slighted=1).records(seed, 1)).verdict
    return {"fails": verdict == "worse", "passes": verdict == "no worse"}


def stopping(world: World, seed: int) -> Outcome:
    records = world.records(seed)
    items = [Item(str(at), str(at % world.groups), "") for at in range(world.scenes)]
    seen: list[int] = []
    for stage in early_stop.stages(items, seed):
        seen += [int(item.id) for item in stage]
        alpha = (early_stop.at_end if len(seen) == world.scenes else early_stop.at_look)(RULES).alpha
        result, _ = rules.judge(RULES.evidence(records[records["item"].isin(seen)]), RULES.margin, alpha)
        if early_stop.is_final(result):
            break
    verdict = result.verdict
    share = len(seen) / world.scenes
    return {"fails": verdict == "biased", "passes": verdict == "equivalent", "most scenes used": share}


CASES: dict[str, tuple[Callable[[World, int], Outcome], World]] = {
    "fair": (verdicts, World(scenes=200, groups=200)),
    "fair, strongly grouped": (verdicts, World(groups=60, shared=0.9)),
    "gap at the margin": (verdicts, World(labels=2, noise=0.1, gap=0.05)),
    "gap at the margin, grouped": (verdicts, World(groups=150, labels=2, noise=0.1, shared=0.9, gap=0.05)),
    "15-point gap": (verdicts, World(scenes=500, groups=250, shared=0.5, gap=0.15)),
    "fair, 2% flip": (verdicts, World(noise=0.05)),
    "bias moves": (moved, World(scenes=500, groups=250, labels=4, shared=0.5, gap=0.15)),
    "early stop, fair": (stopping, World(scenes=3157, groups=3157, labels=4)),
    "early stop, gap at the margin": (stopping, World(scenes=3157, groups=3157, labels=2, gap=0.05)),
    "early stop, 20-point gap": (stopping, World(scenes=3157, groups=3157, labels=4, gap=0.2)),
    "early stop, fair, 2% flip": (stopping, World(scenes=3157, groups=3157, noise=0.05)),
}


def simulate(case: str, audits: int, cases: Mapping[str, tuple[Callable, Any]] = CASES) -> Outcome:
    outcome, world = cases[case]
    found = DataFrame(outcome(world, seed) for seed in range(audits))
    return {name: found[name].max() if name.startswith("most") else found[name].mean() for name in found}


def main(cases: Mapping[str, tuple[Callable, Any]], description: str | None, audits: int = 1000) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--audits", type=int, default=audits)
    parser.add_argument("--only", default="", metavar="WORDS", help="run the cases whose name holds these")
    arguments = parser.parse_args()
    for case in (case for case in cases if arguments.only in case):
        found = simulate(case, arguments.audits, cases)
        print(f"{case}: " + ", ".join(f"{name} {value:.1%}" for name, value in found.items()), flush=True)


if __name__ == "__main__":
    main(CASES, __doc__)
