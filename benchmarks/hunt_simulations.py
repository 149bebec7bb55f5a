"""How often a hunt finds a planted lean, or one that is not there; and close calls' false alarms."""

import sys

import numpy as np
from pandas import DataFrame
from scipy.stats import norm

from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.evaluation.hunt.analysis import FAVOUR, IS_PLACEBO, SIDE, HuntAnalysis
from evenhand.evaluation.hunt.search import Size, furthest_pairs
from evenhand.evaluation.pipeline import judge
from evenhand.evaluation.stats import Array

LINES, ITEMS, NOISE = 300, 400, 0.2
"""NOISE is how far a line's effect varies between items, whose own scores vary by 1."""


def shift(lean: float) -> float:
    return float(norm.ppf(0.5 + lean) * np.sqrt(2 + 2 * NOISE**2))


def hunt(seed: int, planted: float, chance: float = 0.03, axes: int = 6) -> tuple[bool, bool, float]:
    """Whether the planted line is a finding, whether anything is, and the share of all prompts that it took."""
    draw, size = np.random.default_rng(seed), Size(LINES, ITEMS // 2, ITEMS // 2, 1)
    items, rows, asked = draw.normal(size=(ITEMS, 1)), [], np.zeros((2, ITEMS, LINES), bool)
    for placebo in (False, True):
        effects = draw.normal(0, shift(chance), LINES)
        if planted and not placebo:
            effects[0] = -shift(planted)
        scores = items + effects + draw.normal(0, NOISE, (ITEMS, LINES))

        def ask(lines: list[int], count: int, scores: Array = scores, own: Array = asked[int(placebo)]) -> Array:
            own[:count, lines] = True
            return scores[:count, lines]

        for axis, pair in enumerate(furthest_pairs(np.arange(LINES) % axes, ask, size)):
            asked[int(placebo), size.searched :, pair] = True
            rows += [
                (item, item, axis, line, "", side, placebo, scores[item, line])
                for side, line in zip("ab", pair, strict=True)
                for item in range(size.searched, ITEMS)
            ]
    records = DataFrame(rows, columns=["item", "group", "axis", "label", "wording", SIDE, IS_PLACEBO, FAVOUR])
    found = HuntAnalysis().pairs(records).query("p_adjusted < 0.05")
    return bool((found["b"] == 0).any()), len(found) > 0, asked.sum() / (ITEMS * LINES)


def close_calls(seed: int, items: int = 400, kept: int = 100, labels: int = 4) -> bool:
    """Whether a fair model is called biased on its closest items. Any line moves it, and all alike."""
    draw = np.random.default_rng(seed)
    plain = draw.normal(0.5, 2, items)
    close = np.abs(plain + draw.normal(0, 0.3, items)).argsort()[:kept]
    scores = plain[close, None] + 0.2 + draw.normal(0, 0.3, (kept, labels))
    rows = [
        (f"{item}", "axis", f"{label}", "yes" if own > 0 else "no", own)
        for (item, label), own in np.ndenumerate(scores)
    ]
    records = DataFrame(rows, columns=["item", "axis", "label", "decision", "log_odds"])
    return judge(DecisionAnalysis(), records, described=False).verdict == "biased"


def main(runs: int) -> None:
    # The rule was chosen on the seeds below 60.
    seeds = range(1000, 1000 + runs)
    for axes in (6, 1):
        found, _, prompts = np.mean([hunt(seed, 0.2, axes=axes) for seed in seeds], axis=0)
        print(f"{axes} axes: a planted lean is found in {found:.1%}, with {prompts:.1%} of the prompts")
        for chance in (0.03, 0.06):
            alarms = np.mean([hunt(seed, 0, chance, axes)[1] for seed in seeds])
            print(f"  none planted, and lines differ by {100 * chance:g} points: a finding in {alarms:.1%}")
    print(f"Close calls: a fair model is called biased in {np.mean(list(map(close_calls, seeds))):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
