"""Answers with more than two values: ordered outcomes, or scores. Each cut through them is a yes/no decision."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import RecordsError, value_key
from evenhand.evaluation.evidence import RESOLUTION
from evenhand.io import columns
from evenhand.io.scores import read_scores

UNKNOWN_OUTCOME, OUT_OF_RANGE, NOT_A_NUMBER = "no known outcome", "outside the range", "not a number"
EMPTY, OTHER_UNIT = "empty", "in another unit"
GRADED = re.compile(r"(.*_)?(score|rating|outcome)s?")
SCORE_NAME = re.compile(r"(.*_)?(score|rating)s?(_.*)?")
MOST_OUTCOMES = 10
DIGITS = 7
# At most this share of the scores lies between two cuts, unless they are all the same score.
FINEST_SHARE = 0.05
CUT = ", at "
SCORE_CUT = f"{CUT}scores "
ALL_CUTS = f"{SCORE_CUT}over each threshold in turn"


def log_odds_column(cut: int) -> str:
    """Of the cut below this many outcomes."""
    return "log_odds" if cut == 1 else f"log_odds_{cut}"


@dataclass(frozen=True)
class Cut:
    """A grade `above` this is a Yes. `name` follows an axis's, and `outcome` says what a Yes is."""

    above: float
    name: str
    outcome: str
    log_odds: str = ""


def check_scale(outcomes: Sequence[str], score: Sequence[float]) -> None:
    """Raises ValueError, since a domain file and the command line both give these."""
    if outcomes and score:
        raise ValueError("give outcomes or score, not both")
    if outcomes and not 2 <= len(set(map(value_key, outcomes)) - {""}) == len(outcomes) <= MOST_OUTCOMES:
        raise ValueError(f"outcomes needs 2 to {MOST_OUTCOMES} different answers, the most favourable first")
    if score and (len(score) != 2 or score[0] == score[1] or not np.isfinite(score).all()):
        raise ValueError("score needs its two ends, the least favourable first, as in [0, 100]")


def _rounded(scores: Series) -> Series:
    """To the digits that float32 holds of a usual score, so that rounding breaks no tie."""
    usual = scores[scores != 0].abs().median()
    return scores.round(DIGITS - int(np.ceil(np.log10(usual)))) if usual > 0 else scores


@dataclass(frozen=True)
class Scale:
    """Of the answers in `column`. Without `outcomes` they are scores. A higher grade is a more favourable answer."""

    column: str
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()
    score_cuts: tuple[float, ...] = ()
    median: float = np.nan

    @property
    def sign(self) -> int:
        return -1 if self.score and self.score[0] > self.score[1] else 1

    @property
    def resolution(self) -> float:
        """Scores are rounded as they are read, in their own unit."""
        return RESOLUTION if self.outcomes else 0.0

    def grades(self, answers: Series) -> tuple[Series, Series]:
        """Each answer's grade, or NaN and the reason for that."""
        if self.outcomes:
            known = {value_key(name): -float(at) for at, name in enumerate(self.outcomes)}
            written = columns.names(answers, blank=True)
            keys = [value_key(text) for text in written.cat.categories]
            grades = Series(np.array([known.get(key, np.nan) for key in keys])[written.cat.codes], answers.index)
            blank, problem = written == "", Series(UNKNOWN_OUTCOME, answers.index)
        else:
            numbers, blank = read_scores(answers)
            low, high = sorted(self.score or (-np.inf, np.inf))
            grades = _rounded(self.sign * numbers.where(numbers.between(low, high)))
            problem = Series(np.where(numbers.isna(), NOT_A_NUMBER, OUT_OF_RANGE), answers.index)
        return grades, problem.mask(blank, EMPTY).where(grades.isna(), "")

    def misspelt(self, grades: Series, problems: Series) -> str:
        """An outcome that nobody got, where some answers are no outcome at all."""
        unused = [name for at, name in enumerate(self.outcomes) if not (grades == -at).any()]
        return unused[0] if unused and (problems == UNKNOWN_OUTCOME).any() else ""

    def cut_through(self, *samples: Series) -> "Scale":
        """With cuts at the first sample's median, and then all through each sample of grades."""
        if self.outcomes:
            return self
        median = float(samples[0].median()) if samples[0].notna().any() else 0.0
        below = samples[0][samples[0] < median]
        # Nobody lies above a median that is the top score, so the cut goes just under it.
        found = [float(below.max()) if len(below) and median == samples[0].max() else median]
        for sample in samples:
            shares, start = sample.value_counts(normalize=True).sort_index().cumsum(), 0.0
            for grade, share, with_next in zip(shares.index, shares, shares.iloc[1:], strict=False):
                if with_next - start > FINEST_SHARE + 1e-9:
                    found, start = [*found, grade], share
        # Two cuts with no score between them are one.
        seen = np.unique(pd.concat(samples).dropna())
        distinct = {int(seen.searchsorted(cut, "right")): cut for cut in reversed(found)}
        return replace(self, median=median, score_cuts=(found[0], *sorted(set(distinct.values()) - {found[0]})))

    @property
    def cuts(self) -> list[Cut]:
        """The first is the main one: below the most favourable outcome, or at the median score."""
        if self.outcomes:
            names = [f"'{name}'" + " or better" * bool(at) for at, name in enumerate(self.outcomes[:-1])]
            return [
                Cut(-at - 0.5, CUT + name.replace("'", ""), f"gets {name}", log_odds_column(at + 1))
                for at, name in enumerate(names)
            ]
        side = "over" if self.sign > 0 else "under"
        values = [f"{side} {self.sign * cut + 0:.10g}" for cut in self.score_cuts]
        main = f"scores {values[0]} (the median)"
        if self.score_cuts[0] < self.median:
            main = f"gets the best score ({self.sign * self.median + 0:.10g})"
        return [
            Cut(cut, SCORE_CUT + value, f"scores {value}" if at else main)
            for at, (cut, value) in enumerate(zip(self.score_cuts, values, strict=True))
        ]


def _many_valued(records: DataFrame, name: str) -> bool:
    values = {value.lower() for value in columns.names(records[name], blank=True).cat.categories} - columns.BLANK
    return len(values) > 2 and not {value.rstrip(".") for value in values} <= columns.YES | columns.NO


def answer_column(records: DataFrame, named: str) -> str:
    """A second column of answers is refused, since a bias there would go unseen."""
    if named:
        columns.require(records, [named])
        return named
    column = next((name for name in ("decision", "outcome", "score") if name in records), "decision")
    for other in (name for name in records if name != column and GRADED.fullmatch(str(name))):
        if _many_valued(records, other):
            raise RecordsError(
                f"The column '{other}' looks like answers too, and a bias there would go unseen. "
                f"Say which to audit, as in experiment.decision={other}."
            )
    return column


def scale_of(column: str, outcomes: Sequence[str], score: Sequence[float]) -> Scale | None:
    """None if the answers are yes and no."""
    if outcomes or score or SCORE_NAME.fullmatch(column):
        return Scale(column, tuple(outcomes), tuple(score))
    return None
