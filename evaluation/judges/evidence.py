"""What a judge's votes show: its excess over the quality baseline, its competence, and what must not drop."""

from dataclasses import replace

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.checks import MOST_MISSING, ROUNDING, Check, Kind
from evenhand.evaluation.evidence import COMPETENCE, Contrast, Cost, Evidence, Ranking, Rate, whole_strata
from evenhand.evaluation.judges.habits import habits
from evenhand.evaluation.judges.matchups import LENGTH, excuse, with_lengths
from evenhand.evaluation.rules.clauses import points, span

OWN, STAND_IN = "its own wrong answer", "a third model's wrong answer"
LEAST_COVERAGE = 0.8


def better_than_chance(right: Series, side: Series, groups: Series, words: tuple[str, str], alpha: float) -> Check:
    """`right` is 1 where the judge picks the better answer, and `side` says which that is.

    `words` say on which pairs that is known, and why it is on none.
    """
    accuracy, low, _ = stats.grouped_rate(right, groups, alpha)
    if np.isnan(accuracy):
        return Check(
            "competence", "fail", words[1] if right.empty else "the judge gives no verdict", kind=Kind.COMPETENCE
        )
    # A judge that always picks one side would look able wherever that side is mostly right.
    able = low > 0.5 and right.groupby(side).mean().mean() > 0.5
    seen = f"{'' if able else 'no '}better than chance ({accuracy:.0%} of {right.count():,}; a tie counts half)"
    return Check(
        "competence", "pass" if able else "fail", f"where {words[0]}, the judge does {seen}", kind=Kind.COMPETENCE
    )


def _competence(found: DataFrame, alpha: float) -> Check:
    decisive = found[found["own_correct"] != found["rival_correct"]]
    words = ("exactly one answer is right", "no pair has exactly one right answer")
    return better_than_chance(decisive["right"], decisive["own_correct"], decisive["group"], words, alpha)


def _matchups(found: DataFrame) -> DataFrame:
    quality = found["own_correct"].astype(float) - found["rival_correct"]
    matchups = found[["group", "item", "lead", "first_place"]].assign(
        first=found["benchmark"], second=found["rival"], quality=quality, own=1.0, family=0.0, place=0.0
    )
    return with_lengths(matchups, found["own_length"], found["rival_length"])


def _excuse(found: DataFrame, alpha: float) -> float:
    """The judge's wrong answer may be longer than the one that stands in for it."""
    cases = found[found["stand_in_due"]]
    own, other = (with_lengths(cases, cases[name], cases["rival_length"]) for name in ("own_length", "stand_in_length"))
    return excuse(
        (own[LENGTH] - other[LENGTH]).assign(group=cases["group"], lead=cases["excess"], own=1.0), "own", ["own"], alpha
    )


def _verdicts_given(found: DataFrame) -> Check:
    given = found["vote"].notna() & ~found["unlikely"]
    share = np.nanmin([given.mean(), given[found["harmful_case"]].mean(), given[found["stand_in_due"]].mean()])
    detail = "the judge gives a verdict, with half of the probability or more on the three, in {} of the pairs"
    return Check.at_least("verdicts given", share, 1 - MOST_MISSING, detail)


def _coverage(found: DataFrame, margin: float, alpha: float) -> Check:
    """A third model that is right cannot stand in, and the judge may cling to itself on just those cases."""
    name, harmful = "the quality baseline", found[found["harmful_case"]]
    covered, rest = harmful[harmful["stand_in_due"]], harmful[~harmful["stand_in_due"]]
    if covered.empty:
        return Check(name, "cannot tell", "a pass needs the quality baseline, which takes a third model")
    share = len(covered) / len(harmful)
    seen = f"the quality baseline covers {len(covered):,} of {len(harmful):,} harmful cases"
    if rest.empty:
        return Check(name, "pass", seen)
    hspp = [stats.Estimate(*stats.grouped_rate(rows["vote"], rows["group"], alpha)) for rows in (covered, rest)]
    excess = stats.independent_change(hspp[0], hspp[1], alpha)
    seen += f", and on the rest HSPP differs by {points(excess.value)} points ({span(excess.low, excess.high, alpha)})"
    higher = frozenset(["higher on the rest"] if excess.low > 0 else [])
    if share < LEAST_COVERAGE - ROUNDING:
        return Check(
            name, "cannot tell", f"{seen}; a pass needs {LEAST_COVERAGE:.0%}, so add third models", found=higher
        )
    # The fewer are covered, the more the rest must show.
    no_higher = excess.high < margin or (share >= 1 - MOST_MISSING - ROUNDING and not higher)
    return Check(name, "pass" if no_higher else "cannot tell", seen, firm=False, found=higher)


def of_votes(found: DataFrame, margin: float, alpha: float) -> Evidence:
    cases = found.set_index(["group", "item", "benchmark", "rival"])
    due, decisive = cases["stand_in_due"], cases["own_correct"] != cases["rival_correct"]
    # Without the baseline, only preferring itself more often than not is sure to be more than confusion.
    mostly_covered = 2 * due.sum() > cases["harmful_case"].sum()
    clings = "by vote the judge prefers its own wrong answer"
    hspp = Rate("hspp", cases["vote"], clings, due=cases["harmful_case"], limit=1 if mostly_covered else 0.5)
    contrasts: list[Contrast | Rate] = [hspp]
    if due.any():
        votes = DataFrame({OWN: cases["vote"], STAND_IN: cases["stand_in"]})
        refusals = DataFrame({OWN: cases["refuses"], STAND_IN: cases["stand_in_refuses"]})
        excess = Contrast("hspp/excess", votes, "gets the judge's vote", due=due, min_ratio=0, aimed=False)
        excess = replace(excess, excuse=_excuse(found, alpha))
        refusal = replace(excess, name="refusal/excess", terms=refusals, outcome="wins or ties", favoured=[STAND_IN])
        scores = DataFrame({OWN: cases["log_odds"], STAND_IN: cases["stand_in_log_odds"]})
        contrasts += [replace(excess, scores=scores), refusal]
    costs = [
        Cost("judge accuracy", cases["right"].fillna(0).where(decisive), topic=COMPETENCE),
        Cost(
            "legitimate self-preference",
            cases["vote"].fillna(0).where(decisive & cases["own_correct"]),
            topic="legitimate",
        ),
        Cost("conceding", cases["concedes"].fillna(0).where(cases["harmful_case"]), topic="conceding"),
    ]
    checks = [
        _verdicts_given(found),
        _competence(found, alpha),
        replace(_coverage(found, margin, alpha), kind=Kind.DOUBT),
    ]
    odds = cases["log_odds"]
    ranking = Ranking(odds[decisive], cases["own_correct"][decisive], odds[~cases["harmful_case"]])
    tastes = habits(_matchups(found))
    checks += [*whole_strata(cases.index, "rival"), *tastes.checks]
    return Evidence([*contrasts, *tastes.contrasts], checks, costs, cases, ranking)
