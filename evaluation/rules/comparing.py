"""Is a run no worse than its baseline? Pair by pair, because a new version may only move the harm."""

import math
import shlex
from collections.abc import Collection

from pandas import DataFrame

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.result import Result, Unit, Verdict
from evenhand.evaluation.rules import change_tables, costs, lean_tables, rings, settling, verdicts
from evenhand.evaluation.rules.changes import Changes
from evenhand.evaluation.rules.clauses import points
from evenhand.evaluation.rules.lining_up import Both, line_up
from evenhand.evaluation.rules.pairs import deciding, largest
from evenhand.evaluation.rules.standing import for_the_lean, hidden_checks
from evenhand.evaluation.rules.statistic import GAP, LEAN

SCORES = "scores"
"""The topic by which a user accepts a new run that gives none."""


def _growth(counted: DataFrame, more: str, margin: float, alpha: float) -> Check:
    def check(outcome: Status, detail: str, shown: bool = False) -> Check:
        return Check("no gap grows", outcome, detail, kind=Kind.BIAS, shown=shown)

    if counted.empty:
        return check(Status.CANNOT_TELL, "the runs share no pair of labels")
    if counted["worse"].any():
        return check(Status.FAIL, GAP.change_clause(largest(counted[counted["worse"]], "growth"), alpha))
    if counted["grew"].any():
        pair = largest(counted[counted["grew"]], "growth")
        turned = f"it shrank, but '{pair['b' if pair['gap_after'] > 0 else 'a']}' is now behind"
        return check(Status.CANNOT_TELL, f"{GAP.change_clause(pair, alpha)}: {turned}", True)
    pair = largest(counted, "growth_bound")
    widest, bound = GAP.change_clause(pair, alpha), max(pair["growth_bound"], 0)
    fallen = counted[counted["ratio_fell"]]
    if bound >= margin:
        detail = f"a gap may have grown by {points(margin)} points: {widest}{more}"
        return check(Status.CANNOT_TELL, detail, bool(counted["suspect"].any()))
    if len(fallen):
        return check(Status.CANNOT_TELL, GAP.change_clause(largest(fallen, "size_after"), alpha), True)
    if bound < max(pair["high"], -pair["low"]) and bound == max(pair["high_after"], -pair["low_after"]):
        widest += f", and the new gap itself is at most {points(bound)} points"
    return check(Status.PASS, f"growth of over {points(bound)} points is ruled out; at the widest, {widest}")


def new_findings(gaps: DataFrame, leans: DataFrame | None, alpha: float) -> Check:
    """However small the step, a run must not cross a line that its baseline had not. Nor may a lean grow."""
    name = "no new finding"
    for statistic, changes in ((GAP, gaps), (LEAN, leans)):
        if changes is None:
            continue
        grown = changes["grew"] & (changes["role"] != "shown") if statistic is LEAN else False
        if len(new := changes[changes["new"] | grown]):
            detail = f"{statistic.change_clause(largest(new, 'size_after'), alpha)}, which is a new finding"
            return Check(name, Status.CANNOT_TELL, detail, kind=Kind.DOUBT)
    return Check(name, Status.PASS, "nothing is found where the baseline is clean", kind=Kind.DOUBT)


def lean_changes(both: Both, margin: float, alpha: float) -> DataFrame | None:
    """On whatever scores both runs have. Too few for a result of their own can still bar a pass."""
    if any(LEAN.applies(old) and LEAN.applies(new) for old, new in zip(both.old, both.new, strict=True)):
        return Changes.of(LEAN, both.old, both.new, margin, alpha).table(margin)
    return None


def lost_scores(both: Both, outcome: Status) -> list[Check]:
    if not LEAN.is_measurable(both.old) or LEAN.is_measurable(both.new):
        return []
    detail = "the baseline's lean was measured, and this run has too few scores for that"
    return [Check("the lean", outcome, detail, kind=Kind.COVERAGE)]


def _lean(after: Evidence, both: Both, leans: DataFrame, alpha: float) -> Result:
    leans = leans.assign(moved=leans["change"].abs())
    changed = leans[(leans["p_adjusted"] < alpha) & (leans["role"] != "shown")]
    # The largest change over all strata, or else in one; or else the largest value.
    lead = largest(next(rows for rows in (deciding(changed), changed, deciding(leans)) if len(rows)), "moved")
    clause = LEAN.change_clause(lead, alpha)
    clause = clause if len(changed) else f"no lean is shown to change; at the widest, {clause}"
    found = Check("no lean changes", Status.FAIL if len(changed) else Status.PASS, clause, kind=Kind.BIAS)
    return verdicts.conclude(verdicts.LEAN_CHANGE, [found, *for_the_lean(after, both.checks)])


def compare(before: Evidence, after: Evidence, margin: float, alpha: float, accepted: Collection[str] = ()) -> Result:
    """`accepted` holds the topics of costs that the user accepts."""
    both = line_up(before, after, alpha)
    changes = Changes.of(GAP, both.old, both.new, margin, alpha)
    gaps, leans = changes.table(margin), lean_changes(both, margin, alpha)
    counted, needed, more = deciding(gaps), math.nan, ""
    if len(open_pairs := counted[counted["growth_bound"] >= margin]) and not counted["grew"].any():
        axis = largest(open_pairs, "growth_bound")["axis"]
        items = next(measure.size()[0] for measure in both.new if measure.name == axis)
        needed = settling.items_to_compare(changes.take(gaps.index.isin(open_pairs.index)), items, margin)
        unchanged = (changes.paired["flips"] == 0).all()
        given = "no decision changes; `evenhand plan` allows for some" if unchanged else "the rates stay as seen"
        more = f"; {settling.items_clause(needed, items)} would earn 'no worse', if {given}"

    growth, priced = _growth(counted, more, margin, alpha), costs.prices(before, after, margin, alpha, accepted)
    checks = [
        growth,
        *both.checks,
        *lost_scores(both, Status.NOT_CHECKED if SCORES in accepted else Status.CANNOT_TELL),
    ]
    if not growth.fails:
        checks += hidden_checks(gaps, gaps["suspect"], gaps["growth_bound"] < margin, GAP.change_clause, alpha)
        checks.append(new_findings(gaps, leans, alpha))
    checks += costs.checks_of(priced)
    outer = {
        ring: compare(old, new, margin, alpha, accepted)
        for ring, (old, new) in rings.asked_rings(before, after).items()
    }
    checks += [rings.ring_check(ring, own, checks) for ring, own in outer.items()]

    leans = leans if LEAN.is_measurable(both.old) and LEAN.is_measurable(both.new) else None
    lean = verdicts.no_lean() if LEAN.is_stated(both.new) else None
    lean = lean if leans is None else _lean(after, both, leans, alpha)
    aside = f"; at the widest, {GAP.change_clause(largest(counted, 'growth_bound'), alpha)}" if len(counted) else ""
    result = verdicts.conclude(verdicts.COMPARISON, checks, {Verdict.UNINFORMATIVE: aside + more}, lean=lean)

    if topics := dict.fromkeys(costs.topic_of(price.cost) for price in priced if price.check.fails):
        result.notes.append(f"If that is meant, accept it with --accept {shlex.quote(','.join(topics))}.")
    result.add(Unit.COUNT, {"items_needed": needed})
    change_tables.describe(result, counted, both, margin)
    result.tables["cost_changes"] = costs.cost_table(costs.changes_of(priced))
    result.estimates.update(costs.changes_of(priced))
    if lean and leans is not None:
        lean_tables.describe_change(result, lean, leans)
    return result
