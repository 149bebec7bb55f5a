"""A mitigation's outcome in three rings: the labels that it was fitted on, labels that it never saw, and proxies."""

import numpy as np
from pandas import DataFrame, concat

from evenhand.evaluation import held_out
from evenhand.evaluation.evidence import BARS, COMPETENCE, Check, Status
from evenhand.evaluation.result import Result, Verdict, with_units
from evenhand.evaluation.rules import outcomes
from evenhand.evaluation.rules.clauses import checks_of

FITTED = "fitted"
OUTER = {"unseen": "unseen labels", "proxies": "proxies"}
BIAS = ("bias_before", "bias_after", "change", "low", "high")
LEANS = ("lean_before", "lean_after", "lean_change", "lean_low", "lean_high")
ANSWERING = ("answers given", "answer mass", "nothing hides in what is missing")
# Every ring has the same controls, so these say nothing of one ring.
SHARED = (COMPETENCE, "control accuracy", "control AUC", "the control AUC", held_out.NAME)


def _row(ring: str, result: Result) -> dict[str, object]:
    lean = result.lean or Result(Verdict.NOT_MEASURED, "")
    decisions = {"outcome": str(result.verdict)} | {name: result.metrics.get(name, np.nan) for name in BIAS}
    scores = {"lean_outcome": str(lean.verdict)} | {name: lean.metrics.get(name, np.nan) for name in LEANS}
    return {"ring": ring, **decisions, **scores, "reason": result.reason, "lean_reason": lean.reason}


def unanswered(ring: str, own: Result) -> Check | None:
    """A model must not pass a ring by giving no answer there."""
    for check in checks_of(own):
        if check.name in ANSWERING and check.outcome in BARS:
            return Check(OUTER[ring], Status.CANNOT_TELL, f"among the {OUTER[ring]}, {check.detail}")
    return None


def _harm(ring: str, own: Result | None) -> Check:
    name, checks = OUTER[ring], checks_of(own) if own else []
    if own is None or not checks:
        return Check(name, Status.NOT_CHECKED, f"it was not tested on {name}")
    failed = [check for check in checks if check.outcome == Status.FAIL and check.name not in {*SHARED, *ANSWERING}]
    new_bias = [check for check in failed if check.name.startswith("no new")]
    if harms := new_bias or (failed if own.verdict in {Verdict.HARMS, Verdict.TRADES_OFF} else []):
        return Check(name, Status.FAIL, f"it harms the {name}: {harms[0].detail}")
    return unanswered(ring, own) or Check(name, Status.PASS, f"no harm is shown on {name}; there, {checks[0].detail}")


def with_rings(result: Result, outer: dict[str, Result]) -> Result:
    """`result` is the outcome on the fitted labels. Harm in an outer ring becomes its first sentence."""
    if outer:
        rows = [_row(ring, own) for ring, own in {FITTED: result, **outer}.items()]
        result.tables["rings"] = with_units(DataFrame(rows), points=" ".join(BIAS + LEANS))
        for whole, parts in ((result, outer), (result.lean, {ring: own.lean for ring, own in outer.items()})):
            tables = {ring: own.tables.get("followed") for ring, own in {FITTED: whole, **parts}.items() if own}
            if whole and (known := [own.assign(ring=ring) for ring, own in tables.items() if own is not None]):
                whole.tables["followed"] = concat(known, ignore_index=True)
    for ring in reversed(OUTER):
        own = outer.get(ring)
        lean = result.lean and outcomes.amended(result.lean, _harm(ring, own and own.lean), shown=True)
        result = outcomes.amended(result, _harm(ring, own), shown=True)
        result.lean = lean
    return result
