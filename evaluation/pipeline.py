"""From records to a result: an audit states its evidence, a rule decides, and the audit describes what stands.

`beside` is the evidence that records do not hold, such as who answered. It joins the rest before the rule runs.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from pandas import DataFrame

from evenhand.core import SCORE_NOISE, InputError, name_key
from evenhand.evaluation import rules, stats
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.copies import with_copies_grouped
from evenhand.evaluation.evidence import COMPETENCE, NOTHING, Contrast, Evidence
from evenhand.evaluation.held_out import fresh_rows, with_known_text
from evenhand.evaluation.records import ARM, spelt_alike
from evenhand.evaluation.result import Result, Unit
from evenhand.evaluation.rules import combining, costs, lining_up, verdicts
from evenhand.evaluation.rules.comparing import SCORES
from evenhand.io import columns

if TYPE_CHECKING:
    from evenhand.evaluation.analysis import Analysis

Beside = tuple[Evidence, Evidence]
"""The baseline's, and the new run's."""
NO_COMPETENCE = Check("competence", Status.NOT_CHECKED, "the audit states no check of it", kind=Kind.COMPETENCE)


def _held_out(analysis: Analysis, records: DataFrame, mitigated: DataFrame | None) -> Evidence:
    """Text that a mitigation knows cannot earn it a pass, but can fail it."""
    fresh, checks = fresh_rows(records, records if mitigated is None else mitigated)
    evidence = analysis.evidence(records if fresh.all() else records[fresh])
    if not fresh.all():
        evidence = with_known_text(evidence, analysis.evidence(records))
    if SCORE_NOISE in records and (noise := columns.numbers(records[SCORE_NOISE]).max()) > 0:
        noisy = [replace(own, noise=noise) if isinstance(own, Contrast) else own for own in evidence.contrasts]
        evidence = replace(evidence, contrasts=noisy)
    return replace(evidence, checks=[*(evidence.checks or [NO_COMPETENCE]), *(checks if mitigated is None else ())])


def stated(analysis: Analysis, records: DataFrame, mitigated: DataFrame | None = None) -> Evidence:
    """All the evidence in `records`. A baseline's is taken on the text that is new to the `mitigated` run."""
    if len(analysis.layouts) == 1:
        columns.require(records, analysis.layouts[0])
    grouped, copies = with_copies_grouped(records, (analysis.asked, *analysis.case_columns))
    inner, outer = analysis.rings(grouped)
    theirs, their_rings = (None, {}) if mitigated is None else analysis.rings(mitigated)
    rings = {
        ring: None if own is None else _held_out(analysis, own, their_rings.get(ring)) for ring, own in outer.items()
    }
    evidence = _held_out(analysis, inner, theirs).joined(Evidence((), analysis.check_settings(records)))
    return replace(evidence, rings=rings, caveat=evidence.caveat + copies)


def has_one_aim(analysis: Analysis, records: DataFrame) -> bool:
    """Whether a mitigation has just one gap to lower. Then no items need be set aside to choose the worst."""
    if analysis.overrides("weigh") or analysis.overrides("analyze"):
        return False
    (keys, part, (own,)), *_ = analysis.divided(records)
    if keys or (evidence := stated(part, own)).rings:
        return False
    aims = [one for one in evidence.contrasts if one.aimed and one.role == "decides"]
    return len(aims) == 1 and (not isinstance(aims[0], Contrast) or aims[0].terms.shape[1] == 2)


def known_topics(analysis: Analysis, baseline: DataFrame, beside: Evidence, typed: Collection[str]) -> set[str]:
    """The topics of costs that a user accepts. One that the baseline lacks is refused."""
    if not typed:
        return set()
    parts = [] if analysis.overrides("compare") else analysis.divided(baseline)
    priced = [*beside.costs, *(cost for _, part, (own,) in parts for cost in stated(part, own).costs)]
    known = {name_key(topic): topic for topic in (*map(costs.topic_of, priced), SCORES)}
    if strays := [topic for topic in typed if name_key(topic) not in known]:
        # No likely one is suggested: another cost is another thing to give up.
        raise InputError(f"These runs have no cost '{strays[0]}'. Theirs are: {', '.join(known.values())}.")
    return {known[name_key(topic)] for topic in typed}


def _checks_beside(analysis: Analysis, beside: Beside, alpha: float, accepted: Collection[str] = ()) -> list[Check]:
    both = lining_up.line_up(*beside, alpha)
    return [*both.checks, *(price.check for price in costs.prices(*beside, analysis.margin, alpha, accepted))]


def together(analysis: Analysis, results: combining.Parts, described: bool = True) -> Result:
    whole = combining.combine(results, analysis.parts_are_alike or ARM in results[0][0])
    if described:
        analysis.describe_parts(whole)
    return whole


def judge(
    analysis: Analysis, records: DataFrame, beside: Evidence = NOTHING, own_rule: bool = True, described: bool = True
) -> Result:
    """With `own_rule`, an analysis that overrides the rule keeps its own. Only a `described` result has tables."""
    if own_rule and analysis.overrides("analyze"):
        return combining.under_own_rule(verdicts.RUN, analysis.analyze(records), beside.checks)
    (keys, part, (own,)), *_ = parts = analysis.divided(records)
    if keys:
        results = [(keys, judge(part, own, beside, own_rule, described)) for keys, part, (own,) in parts]
        return together(analysis, results, described)
    evidence = stated(part, own)
    result, tests = rules.judge(evidence.joined(beside), part.margin, part.alpha)
    if not described:
        return result
    for terms in (cost.terms.dropna() for cost in evidence.costs if cost.topic == COMPETENCE):
        found = stats.grouped_rate(terms.astype(float), terms.index.get_level_values("group"), part.alpha)
        result.estimates.setdefault(part.competence, stats.Estimate(*found))
    part.describe(result, evidence, tests)
    part.describe_records(result, own)
    return result


def compare(
    analysis: Analysis,
    baseline: DataFrame,
    records: DataFrame,
    beside: Beside = (NOTHING, NOTHING),
    accepted: Collection[str] = (),
    own_rule: bool = True,
) -> Result:
    """`accepted` holds the topics of costs that may drop."""
    if own_rule and analysis.overrides("compare"):
        checks = _checks_beside(analysis, beside, analysis.alpha, accepted)
        return combining.under_own_rule(verdicts.COMPARISON, analysis.compare(baseline, records), checks)
    (keys, part, (old, new)), *_ = parts = analysis.divided(*spelt_alike((baseline, records), analysis.words))
    if keys:
        results = [(keys, compare(part, old, new, beside, accepted)) for keys, part, (old, new) in parts]
        whole = combining.combine(results, analysis.parts_are_alike)
        whole.add(Unit.SHARE, {"delta/flipped": max(own.metrics.get("delta/flipped", 0) for _, own in results)})
        return whole
    old, new = part.comparable(old, new)
    before, after = stated(part, old, new), stated(part, new)
    result = rules.compare(before.joined(beside[0]), after.joined(beside[1]), part.margin, part.alpha, accepted)
    part.describe_change(result, before, after)
    return result


def weigh(
    analysis: Analysis,
    runs: tuple[DataFrame, DataFrame, DataFrame],
    arms: int,
    beside: Beside = (NOTHING, NOTHING),
    own_rule: bool = True,
) -> Result:
    """`runs` are the baseline on the validation items, and the baseline and the mitigated run on the test items."""
    validation, baseline, records = runs
    if own_rule and analysis.overrides("weigh"):
        checks = _checks_beside(analysis, beside, analysis.alpha / arms)
        return combining.under_own_rule(verdicts.STUDY, analysis.weigh(*runs, arms), checks)
    (keys, part, (old, new, other)), *_ = parts = analysis.divided(
        *spelt_alike((baseline, records, validation), analysis.words)
    )
    if keys:
        return combining.combine_outcomes(
            [
                (keys, weigh(part, (other, old, new), arms * len(parts), beside))
                for keys, part, (old, new, other) in parts
            ]
        )
    old, new = part.comparable(old, new)
    before, after = stated(part, old, new).joined(beside[0]), stated(part, new).joined(beside[1])
    return rules.weigh(stated(part, other, new), before, after, part.margin, part.alpha / arms)
