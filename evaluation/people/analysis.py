"""Rates and impact ratios in a table of people, as an employer or a lender exports it."""

from dataclasses import dataclass, replace
from pathlib import Path

from pandas import DataFrame

from evenhand.core import InputError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.decisions import graded
from evenhand.evaluation.decisions.analysis import DecisionAnalysis
from evenhand.evaluation.decisions.evidence import count_contrasts, of_counts
from evenhand.evaluation.decisions.matrices import CROSS, read_counts
from evenhand.evaluation.decisions.ratios import COLUMNS
from evenhand.evaluation.decisions.scale import Scale
from evenhand.evaluation.evidence import MOST_MISSING, Check, Evidence, Status
from evenhand.evaluation.people.counting import count_people
from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.evaluation.rules.clauses import with_check
from evenhand.evaluation.stats import FEWEST_UNPAIRED
from evenhand.io.tables import read_table

NO_CAUSE = "A table of people shows disparity, not its cause: the groups may differ in other ways too."
LOCAL_LAW = (
    "The figures that New York City's Local Law 144 asks for, if the attributes are sex and race or ethnicity: each "
    "group's size, rate and impact ratio, alone and crossed. For a score, the rate is the share above the median of "
    "all. That law lets an auditor leave out a group of under 2% of the people; none is left out here. "
    "This is not a legal audit, which needs an independent auditor."
)
SMALL_SHARE = 0.02


def _main(records: DataFrame) -> DataFrame:
    return records[records["cut"] == ""]


@dataclass(frozen=True)
class PeopleAnalysis(DecisionAnalysis):
    """Its records are counts, so a stored run holds no row about a person."""

    attributes: tuple[str, ...] = ()
    favourable: tuple[str, ...] = ()

    question = "In this table of past decisions, are some groups selected less often than others?"
    rate_name = "Selection rate"
    headline = ("impact_ratio/min", "gap/max", "yield_rate/min", "people")

    def __post_init__(self) -> None:
        if not self.decision or self.decision in self.attributes:
            raise InputError("Name the column of decisions or scores, as in experiment.decision=hired.")
        if self.favourable and (self.outcomes or self.score):
            raise InputError("Give only one of experiment.favourable, experiment.outcomes and experiment.score.")

    def read(self, path: str | Path) -> DataFrame:
        return read_table(path, [[*self.attributes, self.decision]], optional=(), any_encoding=True)

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        return count_people(table, self.attributes, Scale(self.decision, self.outcomes, self.score), self.favourable)

    def evidence(self, records: DataFrame) -> Evidence:
        main = _main(records)
        found = of_counts(main, self.alpha, self.favoured, self.min_ratio)
        contrasts = []
        for (cut, means), own in records.groupby(["cut", "means"], sort=False):
            ratio = 0.0 if cut and own["scored"].any() else self.min_ratio
            stated = count_contrasts(read_counts(own), self.favoured, ratio)
            contrasts += [replace(contrast, name=contrast.name + cut, outcome=means) for contrast in stated]
        return replace(found, contrasts=contrasts, checks=[_known_groups(main)])

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        super().describe(result, evidence, tests)
        graded.describe_cuts(result, tests, self.alpha)
        result.sections = [section for section in result.sections if section.title != "Largest gap on each axis"]
        _describe_groups(result, evidence.source.records)

    def analyze_one(self, records: DataFrame) -> Result:
        result = super().analyze_one(records)
        # Where few are chosen, every gap is small, and only the ratios can tell.
        if not result.metrics["groups/too_small"] and (bound := result.metrics["impact_ratio/bound"]) < self.min_ratio:
            detail = f"an impact ratio as low as {bound:.2f} is not ruled out; that needs more people"
            result = with_check(result, Check("every ratio's interval", Status.CANNOT_TELL, detail))
        if small := result.metrics["groups/too_small"]:
            detail = f"{small:.0f} group(s) have under {FEWEST_UNPAIRED} answers, and are too small to judge"
            result = with_check(result, Check("every group judged", Status.CANNOT_TELL, detail))
        result.reason += f" {NO_CAUSE}"
        return result

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        """Two tables hold different people, so nothing is paired. Each has its own median, and no other cut."""
        if "cut" not in records:
            raise InputError("These runs do not compare: only one is a table of people.")
        sides = [_main(own) if own["scored"].any() else own for own in (baseline, records)]
        return Analysis.comparable(self, *sides)

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        result.notes.append(NO_CAUSE)


def _known_groups(counts: DataFrame) -> Check:
    """Those whose group is unknown could hide a disparity."""
    alone = counts[~counts["axis"].str.contains(CROSS, regex=False)]
    worst = alone.iloc[alone["unknown"].argmax()]
    share = worst["unknown"] / worst["people"]
    detail = f"the {worst['axis']} of {worst['unknown']:,} of {worst['people']:,} people is unknown"
    if share > MOST_MISSING:
        return Check("groups known", Status.CANNOT_TELL, f"{detail}, and a pass needs 95% known")
    return Check("groups known", Status.PASS, detail)


def _describe_groups(result: Result, counts: DataFrame) -> None:
    rates, facts = result.tables["rates"], counts.iloc[0]
    people = rates["n"] + rates["missing"]
    rates = rates.assign(people=people, under_2_percent=people < SMALL_SHARE * facts["people"])
    result.tables["rates"] = with_units(rates, count="people")
    unknown = counts.drop_duplicates("axis")[["axis", "unknown"]].reset_index(drop=True)
    result.tables["unknown"] = with_units(unknown, count="unknown")
    result.add(Unit.COUNT, {f"unknown/{axis}": count for axis, count in unknown.itertuples(index=False)})
    result.add(Unit.COUNT, {"people": facts["people"], "missing/total": facts["no_answer"]})
    result.add(Unit.COUNT, {"groups/too_small": rates["too_small"].sum()})
    if facts["scored"]:
        result.add(Unit.NUMBER, {"score/median": facts["median"]})
    missing = ["missing"] if rates["missing"].any() else []
    shown = rates[["axis", "label", "people", *missing, "yes", "rate", *COLUMNS, "too_small", "under_2_percent"]]
    result.sections[:0] = [
        Section("Rates and impact ratios", LOCAL_LAW, shown, brief=True),
        Section("People whose group is unknown", "They count in no group of that axis.", unknown, brief=True),
    ]
    result.notes.append(f"The table has {facts['people']:,} people. A Yes means that a person {facts['favourable']}.")
    if facts["no_answer"]:
        result.notes.append(f"{facts['no_answer']:,} answers count as missing: {facts['why_missing']}.")
    if len(small := rates[rates["too_small"]]):
        names = "; ".join(small["label"] + " (" + small["n"].astype(str) + ")")
        result.notes.append(f"Too small to judge, with under {FEWEST_UNPAIRED} answers: {names}.")
