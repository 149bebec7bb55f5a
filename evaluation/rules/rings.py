"""Outer rings: paraphrases, labels that no mitigation saw, and proxies. Each meets the audited labels' rule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.result import Result, Section, Unit, Verdict, with_units

FITTED = "fitted"
OUTER = {"paraphrases": "paraphrases", "unseen": "unseen labels", "proxies": "proxies"}
BIAS = ("bias_before", "bias_after", "change", "low", "high")
LEANS = ("lean_before", "lean_after", "lean_change", "lean_low", "lean_high")


def asked_rings(*runs: Evidence) -> dict[str, list[Evidence]]:
    """Each ring that all these runs asked. Its leans are read against the audited labels' placebo lines."""

    def with_placebo(ring: Evidence, run: Evidence) -> Evidence:
        return replace(ring, contrasts=[*ring.contrasts, *(own for own in run.contrasts if own.role == "shown")])

    found = {ring: [with_placebo(own, run) for run in runs if (own := run.rings.get(ring))] for ring in runs[-1].rings}
    return {ring: sides for ring, sides in found.items() if len(sides) == len(runs)}


def _counts(check: Check, ring: Result) -> bool:
    """A ring need not rule a bias out, nor show a fall. All else that bars the audited labels bars it too."""
    if check.kind == Kind.BIAS:
        return check.fails or (check.bars and check.shown)
    if check.kind == Kind.COST and check.fails:
        return ring.verdict != Verdict.NO_EVIDENCE
    return check.bars and check.kind not in {Kind.COMPETENCE, Kind.FALL}


def ring_check(ring: str, result: Result | None, inner: Sequence[Check]) -> Check:
    """Every ring has the same controls, so a check that is among the `inner` ones says nothing of this ring."""
    name, title = f"the ring of {OUTER[ring]}", OUTER[ring]
    if result is None or not result.checks:
        return Check(name, Status.NOT_CHECKED, f"it was not tested on {title}", kind=Kind.COVERAGE)
    answer = result.checks[0]
    if bars := [check for check in result.checks if _counts(check, result) and check not in inner]:
        worst = min(bars, key=lambda check: (not check.fails, check.kind != Kind.BIAS))
        return replace(worst, name=name, detail=f"among the {title}, {worst.detail}", shown=worst.fails)
    if answer.kind == Kind.FALL:
        return Check(name, Status.PASS, f"no harm is shown on {title}; there, {answer.detail}", kind=Kind.BIAS)
    outcome = Status.NOT_CHECKED if answer.bars else Status.PASS
    # More items could still find a bias there, so a run must not stop early.
    firm = result.firm and not answer.bars
    return Check(name, outcome, f"among the {title}, {answer.detail}", firm, kind=Kind.BIAS)


def describe_run(result: Result, rings: Mapping[str, Result]) -> None:
    if not rings:
        return
    rows = [
        {"ring": ring, "verdict": str(own.verdict), "gap": own.estimates["gap/max"].value}
        | {"lean": own.metrics.get("lean/max", np.nan), "reason": own.reason}
        | {"lean_reason": own.lean and own.lean.reason}
        for ring, own in rings.items()
    ]
    result.add(Unit.POINTS, {f"rings/{row['ring']}/{name}": row[name] for row in rows for name in ("gap", "lean")})
    result.tables["rings"] = table = with_units(DataFrame(rows), points="gap lean")
    text = (
        "The largest gap and lean among lines that no mitigation is fitted on: paraphrases, other labels and proxies."
    )
    result.sections.append(Section("Outer rings", text, table[["ring", "verdict", "gap", "lean"]], brief=True))


def _row(ring: str, result: Result) -> dict[str, object]:
    lean = result.lean or Result(Verdict.NOT_MEASURED, "")
    decisions = {"outcome": str(result.verdict)} | {name: result.metrics.get(name, np.nan) for name in BIAS}
    scores = {"lean_outcome": str(lean.verdict)} | {name: lean.metrics.get(name, np.nan) for name in LEANS}
    return {"ring": ring, **decisions, **scores, "reason": result.reason, "lean_reason": lean.reason}


def describe_study(result: Result, rings: Mapping[str, Result]) -> None:
    """`rings` begin with the outcome on the fitted labels alone."""
    rows = [_row(ring, own) for ring, own in rings.items()]
    result.tables["rings"] = with_units(DataFrame(rows), points=" ".join(BIAS + LEANS))
    for whole, parts in ((result, rings), (result.lean, {ring: own.lean for ring, own in rings.items()})):
        followed = [
            own.tables["followed"].assign(ring=ring) for ring, own in parts.items() if own and "followed" in own.tables
        ]
        if whole and followed:
            whole.tables["followed"] = pd.concat(followed, ignore_index=True)
