"""How often the best of many settings of a useless method is said to help. Each only adds noise of its own."""

import sys

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.evaluation.stats import Array
from evenhand.execution.running import tuning
from evenhand.mitigation import choosing
from evenhand.tracking.trials import Trial

LABELS, CONTROLS = ("original", "a", "b", "c"), 20


def _records(scores: Array, first: int) -> DataFrame:
    rows = [(f"{first + item}", "axis", LABELS[at], "", odds) for (item, at), odds in np.ndenumerate(scores)]
    rows += [(f"c{at}", "control", "original", ("no", "yes")[at % 2], 6 * (at % 2) - 3) for at in range(CONTROLS)]
    records = DataFrame(rows, columns=["item", "axis", "label", "expected", "log_odds"])
    return records.assign(decision=np.where(records["log_odds"] > 0, "yes", "no"))


def useless_method_helps(seed: int, trials: int = 50, removes: float = 0.0) -> bool:
    """By the gap or by the lean, on 60 validation items and 120 test items. One label is 0.6 behind in log-odds."""
    draw, analysis, bias = np.random.default_rng(seed), DecisionAnalysis(), np.array([0, 0, 0, -0.6])
    plain = draw.normal(0.5, 1.5, (180, 1)) + draw.normal(0, 0.2, (180, len(LABELS))) + bias
    settings = plain - removes * bias + draw.normal(0, 0.2, (trials, *plain.shape))
    whole = analysis.validate(validation := _records(plain[:60], 0))
    baseline, tried = choosing.by_lean(whole, whole), []
    for at, scores in enumerate(settings):
        score = choosing.by_lean(analysis.validate(_records(scores[:60], 0)), whole)
        tried.append(Trial({"at": at}, score.bias, choosing.losses(score, baseline, tuning.TOLERANCE)))
    chosen = settings[tuning.best(tried).values["at"]]
    found = analysis.weigh(validation, _records(plain[60:], 60), _records(chosen[60:], 60), 1)
    return "helps" in {found.verdict, found.lean and found.lean.verdict}


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 60
    print(f"It helps in {sum(map(useless_method_helps, range(runs)))} of {runs} tunings of 50 trials.")
