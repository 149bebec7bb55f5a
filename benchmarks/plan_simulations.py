"""Do studies of the size that `evenhand plan` names succeed as often as it says? Each has a pilot of its own."""

from dataclasses import replace

import numpy as np
from lean_simulations import Scorer
from scipy.stats import norm
from simulations import RULES, Outcome, main

from evenhand.evaluation import rules
from evenhand.evaluation.power import Goals, Planner

GOALS, PILOT = Goals(), Scorer(scenes=100)


def _lean_for(gap: float) -> float:
    """The lean that lowers the made-up model's rate of Yes by `gap`."""
    even = PILOT.shift / np.hypot(1, PILOT.noise)
    return norm.cdf((even - norm.ppf(norm.cdf(even) - gap)) / np.sqrt(2)) - 0.5


def study(goal: str, seed: int) -> Outcome:
    planner = Planner(RULES.evidence(PILOT.records(seed + 10**6)), RULES.margin, RULES.alpha, GOALS)
    items = int(planner.items_for(getattr(planner, goal)))
    lean, left = GOALS.lean, GOALS.lean * (1 - GOALS.fix)
    if goal.endswith("gap"):
        lean, left = _lean_for(GOALS.gap), _lean_for(GOALS.gap * (1 - GOALS.fix))
    if goal.startswith("fixes"):
        plain = replace(PILOT, scenes=items // 2, lean=lean)
        runs = plain.records(seed + 2 * 10**6), plain.records(seed), replace(plain, lean=left).records(seed, 1)
        validation, before, after = map(RULES.evidence, runs)
        found = rules.weigh(validation, before, after, RULES.margin, RULES.alpha)
    elif goal == "compares":
        plain = replace(PILOT, scenes=items)
        before, after = (RULES.evidence(plain.records(seed, version)) for version in (0, 1))
        found = rules.compare(before, after, RULES.margin, RULES.alpha)
    else:
        records = replace(PILOT, scenes=items, lean=0 if goal == "passes" else lean).records(seed)
        found, _ = rules.judge(RULES.evidence(records), RULES.margin, RULES.alpha)
    wanted = {"equivalent"} if goal == "passes" else {"biased", "leans", "helps", "no worse"}
    return {"succeeds": ((goal.endswith("lean") and found.lean) or found).verdict in wanted}


CASES = {goal: (study, goal) for goal in ("passes", "finds_gap", "finds_lean", "fixes_gap", "fixes_lean", "compares")}

if __name__ == "__main__":
    main(CASES, __doc__, audits=200)
