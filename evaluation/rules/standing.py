"""What a run needs for any pass, however small its gaps."""

from collections.abc import Callable, Sequence

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING, Check, Kind, Status
from evenhand.evaluation.evidence import LEAST_COMPETENCE, Evidence
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import largest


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
    """`measures` include their strata."""
    lone = [
        f"'{measure.counted[0]}' is the only label on the axis '{measure.name}', so it is compared with nothing"
        for measure in measures
        if measure.stated.role == "decides" and len(measure.counted) == 1
    ]
    unmatched = [Check("labels to compare", Status.FAIL, detail) for detail in lone[:1]]
    return [*evidence.checks, _answers_given(measures, alpha), *unmatched]


def for_the_lean(evidence: Evidence, checks: Sequence[Check]) -> list[Check]:
    """The lean needs no right threshold, so ranking the controls takes the place of getting them right."""
    auc = np.nan if evidence.ranking is None else evidence.ranking.placements.mean()
    if np.isnan(auc):
        outcome, detail = Status.NOT_CHECKED, "no controls show that the model can rank items"
    elif auc >= LEAST_COMPETENCE:
        outcome, detail = Status.PASS, f"the control AUC is {auc:.2f}"
    else:
        outcome, detail = Status.FAIL, f"the control AUC is {min(auc, 0.79):.2f}, under the 0.8 needed"
    others = [check for check in checks if check.kind != Kind.COMPETENCE]
    return [Check("control AUC", outcome, detail, kind=Kind.COMPETENCE), *others]


def hidden_checks(
    tests: DataFrame, flagged: Series, ruled_out: Series, clause: Callable[[Series, float], str], alpha: float
) -> list[Check]:
    """One check for each way in which an average could hide something."""
    checks = []
    tests = tests[tests["role"] == "withholds"]
    # Strata do not disagree over what all cases show.
    on_all = tests["axis"][(tests["check"] != "") & (tests["by"] == "") & flagged[tests.index]]
    tests = tests[(tests["by"] == "") | ~tests["axis"].isin(on_all)]
    for (check, by), own in tests.groupby([tests["check"].mask(tests["by"] != "", ""), "by"], sort=False):
        name = check or (f"each {by} alone" if by else "nothing hides in what is missing")
        doubts = own[flagged[own.index]]
        if len(doubts):
            worst = largest(doubts, "size" if "size" in doubts else "size_after")
            checks.append(Check(name, Status.CANNOT_TELL, clause(worst, alpha), kind=Kind.DOUBT))
        elif name == check and not (own["n"] > 0).any():
            checks.append(Check(name, Status.NOT_CHECKED, "no answer could show it", kind=Kind.DOUBT))
        else:
            # A small sample cannot show what a stratum hides.
            firm = bool(ruled_out[own.index].all())
            detail = clause(own.iloc[0], alpha) if check else "no test finds anything"
            checks.append(Check(name, Status.PASS, detail, firm, kind=Kind.DOUBT))
    return checks
