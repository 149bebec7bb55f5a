"""A judge's taste for the first place, and for the longer answer. Each is a finding of its own, and bars a pass."""

from typing import Any

import numpy as np
from pandas import DataFrame, Index, MultiIndex, Series

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence, Tilt
from evenhand.evaluation.judges.matchups import SIDES, Fit, is_told_apart
from evenhand.evaluation.result import Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules.clauses import sentence
from evenhand.evaluation.rules.measures import LEFT_OUT
from evenhand.evaluation.rules.statistic import GAP
from evenhand.evaluation.stats import Estimate

POSITION, LENGTH = "position bias", "length bias"
FEWEST_TIES = 20
OTHER_CAUSES = ["quality", *SIDES]
NO_LENGTHS = Check(
    LENGTH, Status.NOT_CHECKED, "the records hold neither the answers nor their lengths", kind=Kind.DOUBT
)


def each_matchup(matchups: DataFrame) -> MultiIndex:
    """An index with no strata."""
    item, first, second = (matchups[name].astype(str) for name in ("item", "first", "second"))
    return MultiIndex.from_arrays([matchups["group"], item + "\t" + first + "\t" + second], names=["group", "item"])


def withholding(name: str, index: Index, lead: Series, words: tuple[str, str], **more: Any) -> Tilt:
    terms = DataFrame({"one side": lead.clip(lower=0), "the other": (-lead).clip(lower=0)})
    terms = terms.set_axis(index)
    known = terms["one side"].notna()
    return Tilt(name, terms, words[0], opposite=words[1], due=known, role="withholds", aimed=False, **more)


def _habit(
    name: str, matchups: DataFrame, column: str, lead: Series, words: tuple[str, str], missed: float = 0
) -> Tilt:
    """`lead` is that of the side which `column` points to, less what other causes explain, where they can be told."""
    others = [own for own in OTHER_CAUSES if own != column]
    earned, error = np.zeros(len(matchups)), 0.0
    if is_told_apart(matchups, column, others):
        fit = Fit.of(matchups, "lead", [column, *others])
        earned = fit.part(matchups, others) * matchups[column].to_numpy()
        error = fit.error({name: (matchups[name] * matchups[column]).mean() for name in others})
    return withholding(name, each_matchup(matchups), lead, words, earned=earned[:, None] + missed, errors=[error])


def _alike(matchups: DataFrame) -> DataFrame:
    """Those that the reference rates alike. If it hardly ever does, the third that it rates most nearly so."""
    apart = matchups["quality"].abs()
    return matchups[apart <= (0 if (apart == 0).sum() >= FEWEST_TIES else apart.quantile(1 / 3))]


def habits(matchups: DataFrame, missed_slope: float = 0.0) -> Evidence:
    """`first_place` is the share of a matchup's votes for the answer that was shown first, less one half.

    `missed_slope` is how far the slope on the reference is known to understate what the judge gives for quality.
    """
    found = []
    if "first_place" in matchups:
        words = ("the judge favours the answer in first place", "the judge favours the answer in second place")
        found.append(_habit(POSITION, matchups, "place", matchups["first_place"], words))
    if (uneven := matchups[matchups["longer"].abs() > 0]).empty:
        return Evidence(found, [NO_LENGTHS] * bool(matchups["longer"].isna().all()))
    alike, missed = _alike(uneven), missed_slope * (uneven["quality"] * uneven["longer"]).mean()
    words = ("the judge favours the longer answer", "the judge favours the shorter answer")
    return Evidence([*found, _habit(LENGTH, alike, "longer", alike["lead"] * alike["longer"], words, missed)])


def metric_of(name: str) -> str:
    return name.replace("-", "_").replace(" ", "_")


def describe_tilts(result: Result, tests: DataFrame, title: str, alpha: float) -> None:
    tilts = tests[(tests["opposite"] != "") & (tests["by"] == "") & (tests["missing"] == LEFT_OUT)]
    if tilts.empty:
        return
    for _, test in tilts.iterrows():
        result.add(Unit.POINTS, {metric_of(test["axis"]): test["gap"]})
        result.estimates[metric_of(test["axis"])] = Estimate(test["gap"], test["low"], test["high"])
        if test["suspect"] and test["axis"] in {POSITION, LENGTH} and result.verdict != Verdict.INCONCLUSIVE:
            result.notes.append(sentence(f"also, {GAP.clause(test, alpha)}"))
    direction = tilts["outcome"].where(tilts["gap"] >= 0, tilts["opposite"]).str.removeprefix("the judge ")
    table = tilts[["axis", "n", "gap", "low", "high"]].set_axis(["measure", "n", "bias", "low", "high"], axis=1)
    table = table.assign(finding=direction.where(tilts["suspect"], "")).reset_index(drop=True)
    result.tables["biases"] = with_units(table, count="n", points="bias low high")
    text = "Above 0, the judge favours that side. A finding is both shown and as large as the margin."
    result.sections.append(Section(title, text, table, brief=True))
