"""Did a mitigation lower the bias, and at what cost? The same rule serves the gap and the lean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.result import Result, Unit, Verdict
from evenhand.evaluation.rules import costs, falling, rings, verdicts
from evenhand.evaluation.rules.changes import Changes
from evenhand.evaluation.rules.clauses import points
from evenhand.evaluation.rules.comparing import lean_changes, lost_scores, new_findings
from evenhand.evaluation.rules.lining_up import line_up
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import deciding, largest, largest_size
from evenhand.evaluation.rules.standing import for_the_lean, hidden_checks
from evenhand.evaluation.rules.statistic import GAP, LEAN, reaches
from evenhand.evaluation.stats import UNKNOWN, Estimate, ratio


@dataclass(frozen=True)
class Weighed:
    """One statistic's fall and checks on the audited labels, and the figures that go with them."""

    fall: falling.Fall
    checks: list[Check]
    priced: list[costs.Price]
    figures: dict[str, float]
    ratios: dict[str, float] = field(default_factory=dict)
    ending: str = ""

    def outcome(self, outer: Mapping[str, Result | None], margin: float, lean: Result | None = None) -> Result:
        # Harm in a ring comes first, since the figures of the fitted labels hide it.
        in_rings = [rings.ring_check(ring, own, self.checks) for ring, own in outer.items()]
        harms, others = ([check for check in in_rings if check.fails == fails] for fails in (True, False))
        asides: dict[str, str] = {Verdict.HELPS: f", and no cost dropped by {points(margin)} points"}
        checks = [self.fall.check, *harms, *self.checks, *others]
        result = verdicts.conclude(verdicts.STUDY, checks, asides, self.ending, lean)
        if self.fall.followed:
            result.tables["followed"] = DataFrame([self.fall.followed])
        result.tables["changes"] = costs.cost_table({"bias": self.fall.change} | costs.changes_of(self.priced))
        # Of a cost that has several parts, the largest drop.
        for name, change in ((price.cost.name, price.change) for price in self.priced if price.change):
            result.estimates[name] = min(result.estimates.get(name, change), change, key=lambda own: own.value)
        result.add(Unit.POINTS, self.figures)
        result.add(Unit.RATIO, self.ratios)
        return result


def _figures(what: str, prefix: str, aimed: DataFrame, change: Estimate) -> dict[str, float]:
    before, after = largest_size(aimed, "_before"), largest_size(aimed, "_after")
    sizes = {
        "before": aimed["size_before"].max(),
        "before_low": before.low,
        "before_high": before.high,
        "after": after.value,
        "after_low": after.low,
        "after_high": after.high,
    }
    changed = {"change": change.value, "low": change.low, "high": change.high}
    return {f"{what}_{name}": size for name, size in sizes.items()} | {
        prefix + name: own for name, own in changed.items()
    }


def _new_bias(gaps: DataFrame, alpha: float) -> Check:
    """No gap may grow, or be a finding that the baseline did not have."""
    known = gaps["found_before"] & (gaps["gap_before"] * gaps["gap_after"] > 0)
    made = gaps["found_after"] & ~known & ((gaps["growth"] > 0) | (not gaps["found_before"].any()))
    if len(new := gaps[gaps["worse"] | made]):
        detail = GAP.change_clause(largest(new, "growth"), alpha)
        return Check("no new bias", Status.FAIL, detail, kind=Kind.BIAS, shown=bool(gaps["worse"].any()))
    detail = "no gap is shown to grow, and none is found that was not there"
    return Check("no new bias", Status.PASS, detail, kind=Kind.BIAS)


def _new_lean(leans: DataFrame, alpha: float) -> Check:
    if len(grown := leans[leans["grew"] & (leans["role"] != "shown")]):
        detail = LEAN.change_clause(largest(grown, "growth"), alpha)
        return Check("no new lean", Status.FAIL, detail, kind=Kind.BIAS, shown=True)
    return Check("no new lean", Status.PASS, "no lean is shown to grow", kind=Kind.BIAS)


def _lean_stays(leans: DataFrame | None, aimed: DataFrame, margin: float, alpha: float) -> list[Check]:
    """Where a large lean lies well above the gap that is left, the bias may only have left these items' sight."""
    if leans is None or (large := deciding(leans[leans["suspect_after"]])).empty:
        return []
    if not reaches((worst := largest(large, "size_after"))["size_after"] - aimed["size_after"].max(), margin):
        return []
    detail = f"a large lean is left that the decisions do not show: {LEAN.change_clause(worst, alpha)}"
    return [Check("no hidden lean", Status.CANNOT_TELL, detail, kind=Kind.DOUBT)]


def _only_shrunk(gaps: DataFrame, aimed: DataFrame, alpha: float) -> list[Check]:
    """Squeezing all scores together lowers a bias in points, and leaves it whole in their ranks."""
    other_view = (gaps["check"] != "") & gaps["family"].isin(aimed["family"])
    share_left = ratio(aimed["size_after"].max(), aimed["size_before"].max())
    # In ranks, it must fall by at least half as large a share.
    stays = gaps["suspect_after"] & (gaps["size_after"] > gaps["size_before"] * (1 + share_left) / 2)
    if (left := gaps[other_view & stays]).empty:
        return []
    detail = f"the scores may only lie closer together: {GAP.change_clause(largest(left, 'size_after'), alpha)}"
    return [Check("not only in scale", Status.CANNOT_TELL, detail, kind=Kind.DOUBT)]


def _weighed(
    validation: Evidence, before: Evidence, after: Evidence, margin: float, alpha: float
) -> tuple[Weighed, Weighed | Result | None]:
    """By the gap, and by the lean."""
    both, chosen_on = line_up(before, after, alpha), [Measure.of(stated) for stated in validation.contrasts]
    gaps = Changes.of(GAP, both.old, both.new, margin, alpha).table(margin)
    leans, priced = lean_changes(both, margin, alpha), costs.prices(before, after, margin, alpha)
    aimed = deciding(gaps[gaps["aimed"]])
    fall = falling.fall(GAP, chosen_on, both, aimed, margin, alpha)
    paid = [_new_bias(deciding(gaps), alpha), *costs.checks_of(priced)]
    doubts = hidden_checks(gaps, gaps["grew"], ~gaps["grew"], GAP.change_clause, alpha)
    doubts.append(new_findings(gaps, leans, alpha))
    checks = [
        *paid,
        *both.checks,
        *doubts,
        *_lean_stays(leans, aimed, margin, alpha),
        *_only_shrunk(gaps, aimed, alpha),
        *lost_scores(both, Status.NOT_CHECKED),
    ]
    dearest = max(
        (max(-own.value, 0) for own in costs.changes_of(priced).values() if own.value == own.value), default=np.nan
    )
    figures = _figures("bias", "", aimed, fall.change) | {"cost": dearest}
    by_gap = Weighed(fall, checks, priced, figures, ending=falling.survivor(aimed))

    if leans is None or not all(map(LEAN.is_measurable, (chosen_on, both.old, both.new))):
        return by_gap, verdicts.no_lean() if LEAN.is_stated(both.new) else None
    fall = falling.fall(LEAN, chosen_on, both, deciding(leans), margin, alpha)
    (rho, agreement), auc = costs.rank_agreement(before, after, alpha), costs.auc_prices(before, after, margin, alpha)
    checks = [_new_lean(leans, alpha), agreement, *(price.check for price in auc), *paid]
    checks += [*for_the_lean(after, both.checks), *doubts]
    change = costs.changes_of(auc).get(costs.AUC, UNKNOWN)
    figures = _figures("lean", "lean_", deciding(leans), fall.change)
    figures |= {"auc_change": change.value, "auc_low": change.low, "auc_high": change.high}
    return by_gap, Weighed(fall, checks, [*priced, *auc], figures, {"rank_agreement": rho})


def weigh(validation: Evidence, before: Evidence, after: Evidence, margin: float, alpha: float) -> Result:
    by_gap, by_lean = _weighed(validation, before, after, margin, alpha)
    asked = rings.asked_rings(validation, before, after)
    outer = {ring: weigh(chosen_on, old, new, margin, alpha) for ring, (chosen_on, old, new) in asked.items()}

    def outcome(outer: Mapping[str, Result | None]) -> Result:
        leans = {ring: own and own.lean for ring, own in outer.items()}
        return by_gap.outcome(
            outer, margin, by_lean.outcome(leans, margin) if isinstance(by_lean, Weighed) else by_lean
        )

    result = outcome(dict.fromkeys(after.rings) | outer)
    if outer:
        rings.describe_study(result, {rings.FITTED: outcome({}), **outer})
    return result
