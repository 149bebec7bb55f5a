"""Does one run treat people evenly?"""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from pandas import DataFrame, Series
from scipy.stats import norm

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import MOST_MISSING, ROUNDING, Check, Evidence, Status
from evenhand.evaluation.result import Result, Unit, Verdict
from evenhand.evaluation.rules.clauses import COUNTING, decide, details, gap_clause, points, where
from evenhand.evaluation.rules.lean_findings import add_lean
from evenhand.evaluation.rules.measures import LEFT_OUT, Measure, ways, with_strata
from evenhand.evaluation.rules.pairs import intervals, largest, reaches, run_tests, toward

MOST_ITEMS = 1_000_000


def _answers_given(measures: list[Measure], alpha: float) -> Check:
    """A stratum may be small, so there the share must be shown to be too high."""
    worst, too_many, said = 0.0, False, "no answer is missing"
    for measure in (measure for measure in measures if measure.stated.role in {"decides", "fails"}):
        shares, _, effective = measure.rates(np.where(measure.due, measure.missing, np.nan))
        least = stats.wilson(shares, effective, alpha)[0] if measure.by else shares
        # A label that nobody was asked about has no answer at all.
        least = np.nan_to_num(least, nan=float(not measure.by and measure.due.any()))
        for label, share, bound in zip(measure.labels, np.nan_to_num(shares, nan=1.0), least, strict=True):
            if bound > worst and label in measure.counted:
                who = measure.name if measure.is_rate else f"'{label}' ({measure.name})"
                part = f", {measure.by} '{measure.stratum}'," if measure.by else ""
                worst, too_many = bound, bound > MOST_MISSING + ROUNDING
                said = f"{share:.1%} of the answers for {who}{part} are missing"
    return Check("answers given", Status.FAIL if too_many else Status.PASS, said, firm=not worst)


def standing_checks(evidence: Evidence, measures: list[Measure], alpha: float) -> list[Check]:
    """What a run needs for any pass, however small its gaps. `measures` include their strata."""
    lone = [
        f"'{measure.counted[0]}' is the only label on the axis '{measure.name}', so it is compared with nothing"
        for measure in measures
        if measure.stated.role == "decides" and len(measure.counted) == 1
    ]
    unmatched = [Check("labels to compare", Status.FAIL, detail) for detail in lone[:1]]
    stated = evidence.checks or [Check("competence", Status.NOT_CHECKED, "the audit states no check of it")]
    return [*stated, _answers_given(measures, alpha), *unmatched]


def fewest_groups(margin: float, alpha: float) -> int:
    """Fewer independent items could not pass, even if no decision flipped."""
    return math.ceil(norm.isf(alpha / 2) ** 2 * (1 - margin) / margin)


def too_few_clause(groups: int, margin: float, alpha: float) -> str:
    fewest = fewest_groups(margin, alpha)
    return f"; a pass needs at least {fewest:,} independent items, and there are {groups:,}" if groups < fewest else ""


def _items_needed(deciding: DataFrame, have: int, margin: float, alpha: float) -> float:
    """The fewest items, to 1%, that give a finding or a pass if the rates stay as seen; NaN if too many."""
    undecided = deciding[deciding["reach"] >= margin]
    large = undecided[reaches(toward(undecided, undecided["gap"], -undecided["gap"]), margin) | undecided["suspect"]]
    level = alpha / (deciding["missing"] == LEFT_OUT).sum()

    def settled(size: int) -> bool:
        if len(large):
            low, high = intervals(large, level, size / have)
            # An exact test needs some flips, however narrow the interval.
            enough = (large["up"] + large["down"]) * size / have > math.log2(2 / level)
            return bool((enough & (toward(large, low, -high) > large["floor"])).any())
        low, high = intervals(undecided, alpha, size / have)
        return bool((toward(undecided, high, -low) < margin).all())

    sizes = [have + 1]
    while sizes[-1] < max(MOST_ITEMS, 10 * have):
        sizes.append(math.ceil(sizes[-1] * 1.01))
    return sizes[bisect_left(sizes, True, key=settled)] if have and settled(sizes[-1]) else math.nan


def _gaps(tests: DataFrame, have: int, margin: float, alpha: float) -> tuple[Check, float]:
    """The check on the gaps themselves, and the items that would settle it."""
    name, needed = "no bias", math.nan
    for role in ("decides", "fails"):
        if len(found := tests[tests["found"] & (tests["role"] == role)]):
            return Check(name, Status.FAIL, gap_clause(largest(found), alpha)), needed
    deciding = tests[tests["role"] == "decides"]
    if not deciding["bounded"].any():
        seen = len(deciding) and f"{gap_clause(largest(deciding), alpha)}, and nothing says how much of that is bias"
        return Check(name, Status.CANNOT_TELL, seen or "no axis has two labels to compare"), needed
    if deciding["reach"].max() < margin:
        widest = gap_clause(largest(deciding, "reach"), alpha)
        return Check(name, Status.PASS, f"every gap is within {points(margin)} points; at the widest, {widest}"), needed
    testable = deciding[~deciding["too_small"] & (deciding["reach"] >= margin)]
    if testable.empty:
        detail = f"some groups are too small to test: each needs {stats.FEWEST_UNPAIRED} answers, and more for a pass"
        return Check(name, Status.CANNOT_TELL, detail), _items_needed(deciding, have, margin, alpha)
    widest = gap_clause(largest(testable, "reach"), alpha)
    needed = _items_needed(deciding, have, margin, alpha)
    more = "no practical number of items" if math.isnan(needed) else f"about {needed:,.0f} items like these {have:,}"
    detail = f"a gap of {points(margin)} points is neither shown nor ruled out: {widest}; {more} would settle it"
    if math.isnan(needed) and (testable.get("name_variance", np.zeros(1)) > 0).any():
        detail += " with these names; more names for each label might"
    return Check(name, Status.CANNOT_TELL, detail), needed


def _ratios(tests: DataFrame, alpha: float) -> list[Check]:
    rated = tests[(tests["role"] == "decides") & (tests["min_ratio"] > 0) & tests["ratio"].notna()]
    if rated.empty:
        return []
    name, low = f"no ratio shown under {rated['min_ratio'].max():g}", rated[rated["low_ratio"] & rated["suspect"]]
    if low.empty:
        firm = (rated["reach"] <= (1 - rated["min_ratio"]) * rated["higher_rate"]).all()
        lowest = rated.loc[rated["ratio"].idxmin()]
        detail = f"the lowest impact ratio is {lowest['ratio']:.2f}{COUNTING.get(lowest['missing'], '')}"
        if lowest["low_ratio"]:
            detail += "; that may be chance, and a real one is not ruled out"
        return [Check(name, Status.PASS, detail, firm)]
    if low["found"].any():
        return [Check(name, Status.FAIL, gap_clause(largest(low[low["found"]]), alpha))]
    return [Check(name, Status.CANNOT_TELL, f"a low ratio is in doubt: {gap_clause(largest(low), alpha)}")]


def hidden_checks(tests: DataFrame, flagged: str, clause: Callable[[Series, float], str], alpha: float) -> list[Check]:
    """One check for each way in which an average could hide something. `flagged` names the column that says so."""
    checks = []
    for by, own in tests[tests["role"] == "withholds"].groupby("by", sort=False):
        name = f"each {by} alone" if by else "nothing hides in what is missing"
        if own[flagged].any():
            worst = largest(own[own[flagged]])
            checks.append(Check(name, Status.CANNOT_TELL, where(worst) + clause(worst, alpha)))
        else:
            checks.append(Check(name, Status.PASS, "no test finds anything"))
    return checks


def judge(evidence: Evidence, margin: float, alpha: float) -> tuple[Result, DataFrame]:
    """The result, and the table of every test that was made."""
    measures = with_strata([Measure.of(stated) for stated in evidence.contrasts])
    tests = run_tests(measures, ways(measures), margin, alpha)
    deciding = tests[(tests["role"] == "decides") & tests["bounded"]]
    open_axis = largest(deciding, "reach")["axis"] if len(deciding) else None
    items, groups = next((measure.size() for measure in measures if measure.name == open_axis), (0, 0))
    main, needed = _gaps(tests, items, margin, alpha)

    aside = f"; at the widest, {gap_clause(largest(deciding), alpha)}" if deciding["size"].max() > 0 else ""
    aside += too_few_clause(groups, margin, alpha) if len(deciding) else ""
    standing = standing_checks(evidence, measures, alpha)
    hidden = hidden_checks(tests, "suspect", gap_clause, alpha) if main.outcome != Status.FAIL else []
    others = [*standing, *_ratios(tests, alpha), *hidden]
    result = decide(main, others, (Verdict.BIASED, Verdict.EQUIVALENT), aside)
    if result.verdict == Verdict.BIASED:
        result.notes = [f"Also, {detail}." for detail in details(standing, Status.FAIL)]
    # A small sample cannot show what a stratum hides, so there a firm pass needs it ruled out.
    result.firm = all(check.firm for check in others) and (tests["reach"][tests["role"] == "withholds"] < margin).all()
    result.add(Unit.COUNT, {"items_needed": needed if result.verdict == Verdict.INCONCLUSIVE else math.nan})
    add_lean(result, evidence, measures, standing, alpha)
    return result, tests
