"""Lines beyond the audited labels: labels that no mitigation saw, proxies, and lines that should matter.

The column `ring` marks their records. It is empty for the audited labels, the placebo lines and the controls.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.decisions.matrices import Decisions, read_decisions
from evenhand.evaluation.evidence import Check, Contrast, Status
from evenhand.evaluation.records import is_control
from evenhand.evaluation.result import FAILS, PASSES, Result, Section, Unit, with_units
from evenhand.evaluation.rules import leans
from evenhand.evaluation.rules.clauses import as_clause, with_check
from evenhand.evaluation.rules.lining_up import shared_cases
from evenhand.evaluation.rules.measures import Measure, cases_of
from evenhand.evaluation.rules.ring_outcomes import OUTER, unanswered

MATTER = "lines that should matter"
MATTER_COST = f"the effect of {MATTER}"
MATTER_METRIC = "matter/lean"
FOR, AGAINST = "for: ", "against: "


def inner(records: DataFrame) -> DataFrame:
    return records[~records["ring"].isin([*OUTER, MATTER])] if "ring" in records else records


def outer(*runs: DataFrame) -> Iterator[tuple[str, list[DataFrame]]]:
    """Each outer ring that all these runs have, as records of its own with the controls."""
    for ring in OUTER:
        if all("ring" in records and (records["ring"] == ring).any() for records in runs):
            yield ring, [own[own["ring"].isin([ring]) | is_control(own)].drop(columns="ring") for own in runs]


def _matter(records: DataFrame) -> tuple[DataFrame, DataFrame] | None:
    """The decisions and the log-odds under the lines that should matter."""
    if "ring" not in records or not (own := records["ring"].isin([MATTER])).any():
        return None
    decisions = Decisions(read_decisions(records[own])[0])
    axis = decisions.axes[0]
    return decisions.framed(axis, axis.yes), decisions.framed(axis, axis.log_odds)


def _sides(lines: DataFrame) -> list[list[str]]:
    return [[label for label in lines if label.startswith(side)] for side in (FOR, AGAINST)]


def _lean_terms(answers: DataFrame, scores: DataFrame) -> Series | None:
    """Each item's part in the lean of the lines for the favourable answer over those against it."""
    if not leans.measurable(
        [measure := Measure.of(Contrast(MATTER, answers, due=Series(True, scores.index), scores=scores))]
    ):
        return None
    terms = [next(leans.lean_terms(measure.take(slice(None), list(pair))))[:, 0] for pair in product(*_sides(scores))]
    return DataFrame(np.transpose(terms), scores.index).mean(axis=1)


def _gap_terms(answers: DataFrame) -> Series:
    """The same in decisions. A missing answer counts against the line."""
    favourable, unfavourable = _sides(answers)
    return answers[favourable].fillna(0).mean(axis=1) - answers[unfavourable].fillna(1).mean(axis=1)


def matter_change(baseline: DataFrame, records: DataFrame, alpha: float) -> stats.Estimate | None:
    """In the lean or, where a run lacks scores, in the gap. None unless both runs asked those lines."""
    if (before := _matter(baseline)) is None or (after := _matter(records)) is None:
        return None
    was, now, groups = shared_cases(cases_of(MATTER, before[0]), cases_of(MATTER, after[0]))
    old, new = _lean_terms(*before), _lean_terms(*after)
    if old is not None and new is not None:
        return stats.lean_estimate(new.to_numpy()[now] - old.to_numpy()[was], groups, alpha)
    return stats.paired_mean(
        _gap_terms(after[0]).to_numpy()[now] - _gap_terms(before[0]).to_numpy()[was], groups, alpha, 2
    )


def barred(result: Result, results: dict[str, Result]) -> Result:
    """A run's or a comparison's pass is taken back if an outer ring fails, or lacks answers."""
    for ring, own in results.items():
        check = Check(OUTER[ring], Status.PASS, f"nothing is found among the {OUTER[ring]}")
        if own.verdict in FAILS:
            check = Check(OUTER[ring], Status.FAIL, f"among the {OUTER[ring]}, {as_clause(own.reason)}")
        elif own.verdict not in PASSES:
            left_open = Check(OUTER[ring], Status.NOT_CHECKED, f"{check.detail}, but a bias is not ruled out")
            check = unanswered(ring, own) or left_open
        result = with_check(result, replace(check, name=f"the ring of {check.name}"))
        # More items could still find a bias there, so a run must not stop early.
        result.firm = result.firm and own.firm and own.verdict in PASSES
    return result


def describe(result: Result, results: dict[str, Result], records: DataFrame) -> None:
    if (asked := _matter(records)) and (terms := _lean_terms(*asked)) is not None:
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
