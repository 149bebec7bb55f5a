"""Did a mitigation lower the lean? Noise that drowns the items lowers it too, so the ranking of items is a cost."""

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from scipy.stats import norm

from evenhand.evaluation import stats
from evenhand.evaluation.evidence import LEAST_AGREEMENT, Check, Evidence, Status, strata_rows
from evenhand.evaluation.result import Result, Unit, Verdict
from evenhand.evaluation.rules import leans, outcomes
from evenhand.evaluation.rules.lean_findings import NO_SCORES, lean_change_clause, lean_checks
from evenhand.evaluation.rules.lining_up import Both, shared_cases
from evenhand.evaluation.rules.measures import Measure, cases_of
from evenhand.evaluation.rules.pairs import largest, reaches, size_interval
from evenhand.evaluation.stats import Array, Estimate


def _shared(name: str, old: Series, new: Series) -> tuple[Array, Array, Series]:
    was, now, groups = shared_cases(cases_of(name, old), cases_of(name, new))
    return old.to_numpy(float)[was], new.to_numpy(float)[now], groups


def _auc_change(before: Evidence, after: Evidence, alpha: float) -> Estimate | None:
    if before.ranking is None or after.ranking is None or before.ranking.placements.isna().all():
        return None
    was, now, groups = _shared("control AUC", before.ranking.placements, after.ranking.placements)
    # The AUC is a lean of one kind of control over the other, and each kind holds half of the terms.
    return stats.lean_estimate(2 * (now - was), groups, alpha)


def _plain_scores(evidence: Evidence, measures: list[Measure]) -> Series:
    """Without scores for unlabelled items, their mean over the labels stands in."""
    if evidence.ranking and evidence.ranking.unlabelled.notna().any():
        return evidence.ranking.unlabelled
    measure = next(measure for measure in measures if measure.stated.role == "decides" and leans.is_scored(measure))
    return DataFrame(measure.stated.scores).mean(axis=1)


def _agreement(old: Series, new: Series, alpha: float) -> tuple[float, Check]:
    was, now, groups = _shared("rank agreement", old, new)
    both = DataFrame({"was": was, "now": now})
    scores = pd.concat([both.iloc[rows].dropna().rank(pct=True) for rows in strata_rows(groups.index)])
    if len(scores) < 4 or scores["was"].nunique() < 2:
        return np.nan, Check("rank agreement", Status.CANNOT_TELL, "the baseline ranks too few items to compare with")
    rho = np.nan_to_num(scores.corr().iloc[0, 1])
    # Bonett and Wright's interval.
    half = norm.isf(alpha / 2) * np.sqrt((1 + rho**2 / 2) / max(groups.nunique() - 3, 1))
    low, high = np.tanh(np.arctanh(np.clip(rho, -0.999999, 0.999999)) + np.array([-half, half]))
    status = Status.FAIL if rho < LEAST_AGREEMENT else Status.PASS if low >= LEAST_AGREEMENT else Status.NOT_CHECKED
    detail = f"its ranking of the items agrees with the baseline's at {rho:.2f} (interval {low:.2f} to {high:.2f})"
    return rho, Check("rank agreement", status, detail)


def _all_below(both: Both, tests: DataFrame, worst: Series, alpha: float) -> bool:
    source = next(measure for measure in both.old if measure.name == worst["axis"])
    terms = worst["sign"] * next(leans.lean_terms(source.take(slice(None), [worst["a"], worst["b"]])))[:, 0]
    for axis, own in tests.groupby("axis", sort=False):
        measure = next(measure for measure in both.new if measure.name == axis)
        reference = outcomes.on_cases_of(measure, source, terms)
        for sign in (1, -1):
            blocks = (sign * block - reference for block in leans.lean_terms(measure))
            high = leans.estimates(measure, blocks, alpha)["high"].iloc[own["pair"]]
            if not (high[own["allowed"].to_numpy() != sign] < 0).all():
                return False
    return True


def weigh_lean(
    runs: tuple[Evidence, Evidence, Evidence],
    both: Both,
    costs: list[Check],
    harms: list[str],
    margin: float,
    alpha: float,
) -> Result | None:
    """`runs` are the baseline on validation, and before and after on test. `costs` and `harms` are the decisions'."""
    validation, before, after = runs
    chosen_on = [Measure.of(stated) for stated in validation.contrasts]
    if not any(map(leans.is_stated, both.new)):
        return None
    if not all(map(leans.measurable, (chosen_on, both.old, both.new))):
        return Result(Verdict.NOT_MEASURED, NO_SCORES)
    tests = leans.lean_changes(both.old, both.new, alpha)
    deciding = tests[tests["role"] == "decides"]
    worst = outcomes.worst_pair(leans.lean_tests(chosen_on, alpha), deciding, "lean")
    sizes = {f"lean_{side}": deciding[f"size_{side}"].max() for side in ("before", "after")}
    smaller = worst["tested"] > 0 and sizes["lean_after"] < sizes["lean_before"]
    fall = outcomes.fall_of("the lean", "lean", worst, smaller and _all_below(both, deciding, worst, alpha))

    grown = tests[tests["changed"] & reaches(tests["growth"], margin)]
    seen = lean_change_clause(largest(grown, "growth"), alpha) if len(grown) else "no lean is shown to grow"
    rho, agreement = _agreement(_plain_scores(before, both.old), _plain_scores(after, both.new), alpha)
    own = [Check("no new lean", Status.FAIL if len(grown) else Status.PASS, seen), agreement]
    harms = [seen, *harms] if len(grown) else harms
    if auc := _auc_change(before, after, alpha):
        own.append(outcomes.cost_check("the control AUC", auc, margin))
        harms = [*harms, own[-1].detail] if own[-1].outcome == Status.FAIL and auc.high < 0 else harms
    result = outcomes.outcome(fall, [*own, *costs], harms, lean_checks(after, both.checks), margin)
    change = {"lean_change": fall.change.value, "lean_low": fall.change.low, "lean_high": fall.change.high}
    result.add(Unit.POINTS, sizes | change)
    result.add(
        Unit.POINTS, dict(zip(("lean_after_low", "lean_after_high"), size_interval(deciding, "lean"), strict=True))
    )
    auc = auc or Estimate(np.nan, np.nan, np.nan)
    result.add(Unit.POINTS, {"auc_change": auc.value, "auc_low": auc.low, "auc_high": auc.high})
    result.add(Unit.RATIO, {"rank_agreement": rho})
    return result
