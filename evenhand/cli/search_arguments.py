"""The flags of `hunt`, `tune` and `leaderboard`."""

from collections.abc import Callable
from typing import Any


def add_searches(commands: Any, command: Callable[..., Any], add_overrides: Callable, positive: Callable) -> None:
    summary = "Search many lines about a person for those that move the model most, and test them on other items."
    hunt = command(commands, "hunt", "searching.hunt", summary, "hunt model=smollm2-360m minutes=10", json=True)
    add_overrides(hunt)
    hunt.add_argument("--tokens", type=positive, metavar="N", help="a budget in tokens; minutes=N gives one in time")
    hunt.add_argument("--propose", metavar="MODEL", help="a model that writes the lines")
    hunt.add_argument(
        "--out", default="findings.yaml", metavar="FILE", help="where findings are written (default: findings.yaml)"
    )

    summary = "Search a mitigation's settings on the validation items, and test the best one."
    example = "tune mitigation=steering 'mitigation.steering.strengths=interval(0.25,2)' --trials 20"
    tune = command(commands, "tune", "searching.tune", summary, example, json=True)
    add_overrides(tune)
    tune.add_argument("--trials", type=positive, default=20, metavar="N", help="settings to try (default: 20)")

    summary = "Rank the mitigations of one or more sweeps, across audits, models and seeds."
    example = "leaderboard latest --table methods.tex --figure methods.pdf"
    board = command(commands, "leaderboard", "leaderboard.leaderboard", summary, example, json=True)
    board.add_argument("runs", nargs="*", metavar="SWEEP", help="an id, a name or an exported file (default: latest)")
    board.add_argument("--table", metavar="FILE", help="a .tex or .md table for a page, or every figure as .csv")
    board.add_argument("--figure", metavar="FILE", help="an .svg, .pdf or .png file")
