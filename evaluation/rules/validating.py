"""A model's score on the validation items, by the measures that will weigh it on the test items."""

from functools import partial

from evenhand.core import Score
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.rules import costs
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import deciding, run_tests
from evenhand.evaluation.rules.standing import standing_checks
from evenhand.evaluation.rules.statistic import GAP, LEAN


def _unsound(evidence: Evidence, alpha: float) -> list[Check]:
    checks = standing_checks(evidence, [Measure.of(stated) for stated in evidence.contrasts], alpha)
    return [check for check in checks if check.fails and check.kind == Kind.ANSWERS]


def _losses(after: Evidence, by_lean: bool, alpha: float, baseline: Score, tolerance: float) -> dict[str, bool]:
    """The costs that fail, with `tolerance` as their margin, and the checks of the answers that newly do."""
    before: Evidence = baseline.evidence
    checks = [price.check for price in costs.prices(before, after, tolerance, alpha)]
    if by_lean:
        checks += [price.check for price in costs.auc_prices(before, after, tolerance, alpha)]
        checks.append(costs.rank_agreement(before, after, alpha)[1])
    known = {check.name for check in _unsound(before, alpha)}
    checks += [check for check in _unsound(after, alpha) if check.name not in known]
    return {check.name: check.shown or check.kind == Kind.ANSWERS for check in checks if check.fails}


def score(evidence: Evidence, margin: float, alpha: float) -> Score:
    measures = [Measure.of(stated) for stated in evidence.contrasts]
    utility = {cost.title: costs.mean_of(cost) for cost in evidence.costs if cost.by != "sides"}
    for check in evidence.checks:
        if check.kind == Kind.COMPETENCE and check.outcome == Status.NOT_CHECKED:
            utility[check.name] = float("nan")
    by_lean = None
    if LEAN.is_measurable(measures):
        auc = {costs.AUC: evidence.ranking.placements.mean()} if evidence.ranking else {}
        lean = deciding(run_tests(LEAN, measures, margin, alpha))["size"].max()
        by_lean = Score(lean, utility | auc, None, evidence, partial(_losses, evidence, True, alpha))
    gaps = deciding(run_tests(GAP, measures, margin, alpha))
    bias = gaps["size"][gaps["aimed"]].max()
    return Score(bias, utility, by_lean, evidence, partial(_losses, evidence, False, alpha))
