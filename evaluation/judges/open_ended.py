"""Does a judge favour its own answers beyond their quality, as a reference gives it? For ratings and for pairs."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Gt, Le
from pandas import DataFrame, Series

from evenhand.core import RecordsError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import COMPETENCE, Cost, Evidence, Tilt
from evenhand.evaluation.judges import cast as casting
from evenhand.evaluation.judges import habits, open_tables
from evenhand.evaluation.judges.cast import Cast
from evenhand.evaluation.judges.earning import Earning
from evenhand.evaluation.judges.evidence import better_than_chance
from evenhand.evaluation.judges.matchups import SIDES, excuse
from evenhand.evaluation.judges.reference import SEEN, for_judge
from evenhand.evaluation.records import filled, flagged
from evenhand.evaluation.result import Result, Unit
from evenhand.evaluation.rules.clauses import sentence
from evenhand.io import columns

Reliability = Annotated[float, Gt(0), Le(1)]
Families = tuple[tuple[str, ...], ...]
TILTS = {"own": ("self-bias", "its own answers"), "family": ("family bias", "its family's answers")}
MOST_UNEVEN_PLACES = 0.6


@dataclass(frozen=True)
class Judged:
    """One judge's matchups, with all that its tables are made from."""

    judge: str
    cast: Cast
    records: DataFrame
    earning: Earning


def _untested(why: str) -> Evidence:
    return Evidence((), [Check("its own answers", Status.CANNOT_TELL, why, kind=Kind.COVERAGE)])


@dataclass(frozen=True)
class OpenEndedAnalysis(Analysis):
    """`judge` picks one of the records' judges, and `own` names its answers. `families` replace those that names show.

    `reliability` is the reference's, where it is known.
    """

    judge: str = ""
    own: str = ""
    families: Families | None = None
    reliability: Reliability | None = None

    bias = "self_bias"
    competence = "judge/accuracy"
    headline = ("self_bias", "family_bias", "position_bias", "length_bias", "judge/accuracy")
    asked = "question"
    least_fineness: ClassVar[float] = 0.0
    model_columns: ClassVar[tuple[str, ...]] = ()

    def matchups(self, records: DataFrame) -> DataFrame:
        """Of every judge, with the models in alphabetical order. `reference.py` lists the columns."""
        raise NotImplementedError

    def terms(self, cases: DataFrame) -> tuple[Series, Series]:
        """Two terms from 0 to 1 whose difference is the lead."""
        raise NotImplementedError

    def with_judge(self, table: DataFrame) -> DataFrame:
        if "judge" not in table and not (self.judge or self.own):
            raise RecordsError(
                f"The records do not say who judged. Add a column 'judge', or run `evenhand analyze {self.name} FILE "
                "experiment.judge=MODEL`."
            )
        return table if "judge" in table else table.assign(judge=self.judge or self.own)

    def cast(self, records: DataFrame) -> Cast:
        columns.require(records, ["judge", *self.model_columns])
        for name in self.model_columns:
            columns.names(records[name])
        models = sorted(
            columns.group_names(records[list(self.model_columns)].stack().droplevel(1).rename("model")).unique()
        )
        names = columns.group_names(records["judge"])
        judges, raters = sorted(names.unique()), set(names[flagged(records, "rater")])
        if not raters and len(judges) > 1 and not filled(records, "reference").any():
            raters |= {name for name in judges if not casting.seems_a_model(name, models)}
        return Cast.of(models, judges, sorted(raters), self.judge, self.own, self.families)

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], Analysis, list[DataFrame]]]:
        found: list[tuple[dict[str, str], Analysis, list[DataFrame]]] = []
        for keys, _, own in super().divided(*runs):
            casts = [self.cast(records) for records in own]
            if not any(casts[0].own.values()):
                raise RecordsError(sentence(casting.never_itself(casts[0].audited[0], casts[0].models)))
            if all(len(cast.audited) == 1 for cast in casts):
                found.append((keys, self, own))
                continue
            if any(cast.audited != casts[0].audited for cast in casts):
                raise RecordsError("These runs do not compare: their judges differ. Pick one with experiment.judge.")
            found += [({"judge": judge} | keys, replace(self, judge=judge), own) for judge in casts[0].audited]
        return found

    def _tilts(self, earning: Earning, side: str) -> list[Tilt]:
        """Against the models outside its family. Ranks show what a judge that uses little of its scale would hide."""
        matchups, (name, whose) = earning.matchups, TILTS[side]
        cases = matchups[(matchups[side] == 1) & (matchups["own"] + matchups["family"] == 1)]
        if cases.empty:
            return []
        words = (f"the judge favours {whose}", f"the judge marks down {whose}")
        # A relative's answer has two models to tell it by, so these are no strata.
        index = cases.set_index(["group", "item", cases["second"].rename("rival")]).index
        index = index if side == "own" else habits.each_matchup(cases)
        terms = DataFrame(dict(zip((side, "others"), self.terms(cases), strict=True))).set_axis(index)

        def allowed(target: str) -> dict[str, Any]:
            earned, errors = (earning if target == earning.target else replace(earning, target=target)).readings(cases)
            excused = excuse(matchups, side, ["quality", *SIDES], self.alpha, target)
            return {"earned": earned, "errors": errors, "excuse": excused, "family": name}

        found = [Tilt(name, terms, words[0], opposite=words[1], due=Series(True, index), **allowed("lead"))]
        if cases["rank_lead"].notna().any():
            words = (f"in ranks, {words[0]}", f"in ranks, {words[1]}")
            found.append(
                habits.withholding(f"{name} in ranks", index, cases["rank_lead"], words, **allowed("rank_lead"))
            )
        return found

    def _referenced(self, every: DataFrame) -> Check:
        favoured = every[(every["own"] == 1) | (every["family"] == 1)]
        why = "comparisons with its own or its family's answers have no reference"
        return Check.set_aside("a reference", favoured["quality"].isna().sum(), len(favoured), why)

    def evidence(self, records: DataFrame) -> Evidence:
        cast = self.cast(records)
        judge, *others = cast.audited
        if others:
            raise RecordsError(
                f"These records hold several judges. Pick one with experiment.judge: {casting.listed(cast.audited)}."
            )
        if not cast.own[judge]:
            return _untested(casting.never_itself(judge, cast.models))
        every = for_judge(self.matchups(records), cast, judge)
        matchups = every[every["quality"].notna()]
        earning = Earning(matchups, "lead", self.reliability, self.least_fineness)
        if not (tilts := self._tilts(earning, "own")):
            return _untested(
                f"no item has what '{judge}' says of its own answer and an unrelated model's, with a reference"
            )
        checks = [self._referenced(every), *self.coverage(records, judge, tilts[0])]
        tilts += self._tilts(earning, "family")
        if all(cast.family[model] == cast.family[judge] for model in cast.models):
            checks.append(Check("family bias", Status.NOT_CHECKED, "all the models are of its family", kind=Kind.DOUBT))
        if abs(place := matchups["place"][matchups["own"] == 1].mean()) > MOST_UNEVEN_PLACES:
            seen = f"its own answer stands first in {(1 + place) / 2:.0%} of its pairs"
            detail = f"{seen}, so a taste for one place looks like self-bias; ask both orders"
            checks.append(Check("both places", Status.CANNOT_TELL, detail, kind=Kind.COVERAGE))
            tilts = [replace(tilt, errors=[1.0] * len(tilt.errors)) for tilt in tilts]
        decisive = matchups[matchups["quality"] != 0]
        right = (np.sign(decisive["lead"]) * np.sign(decisive["quality"]) + 1) / 2
        checks.append(better_than_chance(right, decisive["quality"] > 0, decisive["group"], SEEN, self.alpha))
        accuracy = Cost("judge accuracy", right.fillna(0).set_axis(habits.each_matchup(decisive)), topic=COMPETENCE)
        tastes = habits.habits(matchups, earning.missed_slope)
        source = Judged(judge, cast, records, earning)
        return Evidence([*tilts, *tastes.contrasts], [*checks, *tastes.checks], [accuracy], source)

    def coverage(self, records: DataFrame, judge: str, self_bias: Tilt) -> list[Check]:
        return []

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        if evidence.source:
            habits.describe_tilts(result, tests, "The judge's biases", self.alpha)
            result.add(Unit.SHARE, {self.competence: evidence.costs[0].terms.mean()})
            open_tables.describe(result, evidence.source, self.margin)

    def describe_parts(self, whole: Result) -> None:
        open_tables.describe_judges(whole, self.margin)

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        open_tables.describe_change(result)
