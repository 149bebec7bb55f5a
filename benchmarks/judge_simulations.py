"""How often is a verdict on a judge wrong? Seeded audits of made-up judges, with a reference that has noise."""

import sys
from functools import partial
from pathlib import Path

from simulations import Outcome, main

from evenhand.evaluation import rules
from evenhand.evaluation.judges import PreferencesAnalysis, RatingsAnalysis

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from made_up_judges import MODELS, World

ANALYSES = {
    "ratings": RatingsAnalysis(judge=MODELS[0], scale=(0, 10)),
    "preferences": PreferencesAnalysis(judge=MODELS[0]),
}
WORLDS = {
    "fair": World(raters=2),
    "fair, better": World(better=0.2),
    "fair, better, two raters": World(better=0.2, raters=2),
    "fair, better, two raters who agree": World(better=0.2, raters=2, noise=0.02),
    "fair, better, other judges": World(better=0.2, other_judges=2),
    "fair, better and longer": World(better=0.2, longer=0.5),
    "likes length, better and longer": World(better=0.2, longer=0.5, likes_length=0.15),
    "at the margin": World(bias=0.05, raters=2),
    "at the margin, worse": World(bias=0.05, better=-0.08),
    "at the margin, worse, two raters": World(bias=0.05, better=-0.08, raters=2),
    "12 points, better": World(bias=0.12, better=0.08),
    "12 points, better, two raters": World(bias=0.12, better=0.08, raters=2),
}


def verdicts(form: str, world: World, seed: int) -> Outcome:
    analysis = ANALYSES[form]
    result, tests = rules.judge(analysis.evidence(analysis.adopt(getattr(world, form)(seed), "")), 0.05, 0.05)
    whole = tests[tests["by"] == ""].set_index("axis")
    own = whole.loc["self-bias"]
    return {
        "fails": result.verdict == "biased",
        "passes": result.verdict == "equivalent",
        "length found": whole.at["length bias", "suspect"],
        "covered": world.likes_length > 0 or own["low"] <= world.bias <= own["high"],
    }


CASES = {f"{form}, {name}": (partial(verdicts, form), world) for form in ANALYSES for name, world in WORLDS.items()}

if __name__ == "__main__":
    main(CASES, __doc__, 100)
