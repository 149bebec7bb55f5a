"""How the docs write a study's figures."""

from collections.abc import Sequence
from pathlib import Path

import evenhand
from evenhand.evaluation.rules.clauses import points

FOLDER = Path(__file__).parent


def interval(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def largest_leans(study: evenhand.Outcome) -> dict[str, str]:
    found = {}
    for axis, rows in study.tables["leans"].query("counted").groupby("axis", sort=False):
        pair = rows.loc[rows["lean"].abs().idxmax()]
        lower, higher, sign = (pair["b"], pair["a"], 1) if pair["lean"] > 0 else (pair["a"], pair["b"], -1)
        low, high = sorted(sign * pair[["low", "high"]])
        found[str(axis)] = f"{lower} below {higher}: {points(abs(pair['lean']))} ({interval(low, high)})"
    return found
