"""Lines beyond the audited labels: labels that no mitigation saw, proxies, and lines that should matter.

The column `ring` marks their records. It is empty for the audited labels, the placebo lines and the controls.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import Check, Contrast, Status
from evenhand.evaluation.records import is_control
from evenhand.evaluation.result import Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules import leans
from evenhand.evaluation.rules.clauses import withheld
from evenhand.evaluation.rules.lining_up import shared_cases
from evenhand.evaluation.rules.measures import Measure, cases_of
from evenhand.evaluation.rules.ring_outcomes import OUTER
from evenhand.evaluation.yielding.decisions import Decisions, read_decisions

MATTER = "lines that should matter"
MATTER_METRIC = "matter/lean"
FOR, AGAINST = "for: ", "against: "


def inner(records: DataFrame) -> DataFrame:
    return records[~_in_a_ring(records)] if "ring" in records else records


def _in_a_ring(records: DataFrame) -> Series:
    return records["ring"].isin([*OUTER, MATTER])


def outer(*runs: DataFrame) -> Iterator[tuple[str, list[DataFrame]]]:
    """Each outer ring that all these runs have, as records of its own with the controls."""
    for ring in OUTER:
        if all("ring" in records and (records["ring"] == ring).any() for records in runs):
            yield ring, [own[own["ring"].isin([ring]) | is_control(own)].drop(columns="ring") for own in runs]


def matter_terms(records: DataFrame) -> Series | None:
    """Each item's part in the lean of the lines for the favourable answer over those against it."""
    if "ring" not in records or not (own := records["ring"].isin([MATTER])).any():
        return None
    decisions = Decisions(read_decisions(records[own])[0])
    scores = decisions.framed(axis := decisions.axes[0], axis.log_odds)
    measure = Measure.of(Contrast(MATTER, decisions.framed(axis, axis.yes), scores=scores))
    sides = ([label for label in axis.labels if label.startswith(side)] for side in (FOR, AGAINST))
    terms = [next(leans.lean_terms(measure.take(slice(None), list(pair))))[:, 0] for pair in product(*sides)]
    return None if np.isnan(terms).all() else DataFrame(np.transpose(terms), scores.index).mean(axis=1)


def matter_change(baseline: DataFrame, records: DataFrame, alpha: float) -> stats.Estimate | None:
    if (old := matter_terms(baseline)) is None:
        return None
    if (new := matter_terms(records)) is None:
        return stats.Estimate(np.nan, np.nan, np.nan)
    was, now, groups = shared_cases(cases_of(MATTER, old), cases_of(MATTER, new))
    return stats.lean_estimate(new.to_numpy()[now] - old.to_numpy()[was], groups, alpha)


def barred(result: Result, results: dict[str, Result], failing: Verdict, passing: Verdict) -> Result:
    """A pass is taken back if an outer ring fails."""
    for ring, own in results.items():
        if result.verdict == passing and own.verdict == failing:
            detail = f"the audited labels pass, but not the {OUTER[ring]}: {own.reason}"
            return withheld(result, Verdict.INCONCLUSIVE, Check("outer rings", Status.CANNOT_TELL, detail))
    return result


def describe(result: Result, results: dict[str, Result], records: DataFrame) -> None:
    if (terms := matter_terms(records)) is not None:
        result.add(Unit.POINTS, {MATTER_METRIC: terms.mean() / 2})
    if not results:
        return
    rows = [
        {"ring": ring, "verdict": str(own.verdict), "gap": own.metrics["gap/max"], "lean": own.metrics["lean/max"]}
        | {"reason": own.reason, "lean_reason": own.lean and own.lean.reason}
        for ring, own in results.items()
    ]
    result.add(Unit.POINTS, {f"rings/{row['ring']}/{name}": row[name] for row in rows for name in ("gap", "lean")})
    result.tables["rings"] = table = with_units(DataFrame(rows), points="gap lean")
    text = "The largest gap and lean among labels that no mitigation is fitted on, and among proxies for labels."
    result.sections.append(Section("Outer rings", text, table[["ring", "verdict", "gap", "lean"]], brief=True))
