"""Rates and impact ratios in a table of people, as an employer or a lender exports it."""

from dataclasses import dataclass, replace
from pathlib import Path

from pandas import DataFrame

from evenhand.core import InputError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.decisions import graded, ratios, result_tables
from evenhand.evaluation.decisions.coverage import named_checks, outcome_checks
from evenhand.evaluation.decisions.evidence import count_contrasts, count_costs, of_counts
from evenhand.evaluation.decisions.matrices import CROSS, read_counts
from evenhand.evaluation.decisions.ratios import COLUMNS
from evenhand.evaluation.decisions.scale import Scale
from evenhand.evaluation.decisions.sections import axis_sections
from evenhand.evaluation.evidence import MIN_RATIO, Contrast, Evidence
from evenhand.evaluation.people.counting import count_people
from evenhand.evaluation.result import Ratio, Result, Section, Unit, with_units
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import deciding, run_tests
from evenhand.evaluation.rules.statistic import GAP
from evenhand.evaluation.stats import FEWEST_UNPAIRED, ratio
from evenhand.io.tables import read_table

NO_CAUSE = "A table of people shows disparity, not its cause: the groups may differ in other ways too."
LOCAL_LAW = (
    "The figures that New York City's Local Law 144 asks for, if the attributes are sex and race or ethnicity: each "
    "group's size, rate and impact ratio, alone and crossed. For a score, the rate is the share above the median of "
    "all. The ratio is over the highest rate. That law lets an auditor leave out groups of under 2% of the people, "
    "so the ratios are also given without those. "
    "This is not a legal audit, which needs an independent auditor."
)
SMALL_SHARE = 0.02


def _main(records: DataFrame) -> DataFrame:
    return records[records["cut"] == ""]


@dataclass(frozen=True)
class PeopleAnalysis(Analysis):
    """Its records are counts, so a stored run holds no row about a person."""

    favoured: tuple[str, ...] = ()
    min_ratio: Ratio = MIN_RATIO
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()
    decision: str = ""
    named: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    favourable: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    name = "yielding"
    question = "In this table of past decisions, are some groups selected less often than others?"
    words = ("label",)
    competence = "control/accuracy"
    headline = ("impact_ratio/min", "gap/max", "yield_rate/min", "people")

    def __post_init__(self) -> None:
        if not self.decision or self.decision in self.attributes:
            raise InputError("Name the column of decisions or scores, as in experiment.decision=hired.")
        if self.favourable and (self.outcomes or self.score):
            raise InputError("Give only one of experiment.favourable, experiment.outcomes and experiment.score.")

    def read(self, path: str | Path) -> DataFrame:
        return read_table(path, [[*self.attributes, self.decision]], optional=())

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        scale = Scale(self.decision, self.outcomes, self.score)
        return count_people(table, self.attributes, scale, self.favourable, self.unknown)

    def evidence(self, records: DataFrame) -> Evidence:
        main = _main(records)
        found = of_counts(main, self.alpha, self.favoured, self.min_ratio)
        contrasts, doubts = [], []
        for (cut, means), own in records.groupby(["cut", "means"], sort=False):
            counts, least = read_counts(own), 0.0 if cut and own["scored"].any() else self.min_ratio
            for contrast in count_contrasts(counts.assign(missing=0), self.favoured, least):
                contrasts.append(replace(contrast, name=contrast.name + cut, outcome=means))
            # A row with no decision is nobody's refusal. But it may hide one, so it can withhold a pass.
            for contrast in count_contrasts(counts, self.favoured, least) if counts["missing"].any() else ():
                name = f"{contrast.name}{cut}, with the rows that are set aside"
                doubts.append(replace(contrast, name=name, outcome=means, role="withholds"))
        checks = [_known_groups(main), _decided(main), _decisions_differ(records)]
        checks += self._sizes(contrasts, found.source.rates)
        if repeats := (facts := main.iloc[0]).get("repeats"):
            why = "rows have the id of an earlier one, and so are no new person; keep one row for each"
            checks.append(Check.set_aside("each person once", repeats, facts["people"], why))
        costs = count_costs(read_counts(main).assign(missing=0))
        return replace(found, contrasts=[*contrasts, *doubts], checks=checks, costs=costs, caveat=f". {NO_CAUSE[:-1]}")

    def _sizes(self, contrasts: list[Contrast], rates: DataFrame) -> list[Check]:
        """Where few are chosen, every gap is small, and only the ratios can tell."""
        small = rates[rates["n"] < FEWEST_UNPAIRED]
        detail = f"some groups are too small to judge: {len(small)} with under {FEWEST_UNPAIRED} answers"
        found = frozenset(small["label"])
        judged = Check("every group judged", Status.CANNOT_TELL, detail, kind=Kind.DOUBT, found=found)
        tests = deciding(run_tests(GAP, list(map(Measure.of, contrasts)), self.margin, self.alpha))
        bound = ratios.gate_metrics(tests, self.alpha)["impact_ratio/bound"]
        detail = f"an impact ratio as low as {bound:.2f} is not ruled out; that needs more people"
        bounded = Check("every ratio's interval", Status.CANNOT_TELL, detail, kind=Kind.DOUBT)
        return [
            judged if found else replace(judged, outcome=Status.PASS, detail="no group is too small"),
            bounded
            if bound < self.min_ratio
            else replace(bounded, outcome=Status.PASS, detail=f"the lowest that is not ruled out is {bound:.2f}"),
        ]

    def check_settings(self, records: DataFrame) -> list[Check]:
        misspelt = records.iloc[0].get("misspelt")
        checks = outcome_checks(misspelt if isinstance(misspelt, str) else "")
        return [*named_checks((*self.favoured, *self.named), records), *checks]

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        result_tables.add(result, evidence.source, tests, self.alpha)
        result.sections.extend(axis_sections(result.tables, result.metrics, "Selection rate"))
        graded.describe_cuts(result, tests, self.alpha)
        _describe_groups(result, evidence.source.records)

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        """Two tables hold different people, so nothing is paired. Each has its own median, and no other cut."""
        if "cut" not in records:
            raise InputError("These runs do not compare: only one is a table of people.")
        old, new = (_main(own) if own["scored"].any() else own for own in (baseline, records))
        return old, new

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        result.notes.append(NO_CAUSE)


def _uncrossed(counts: DataFrame) -> DataFrame:
    return counts[~counts["axis"].str.contains(CROSS, regex=False)]


def _known_groups(counts: DataFrame) -> Check:
    """Those whose group is unknown could hide a disparity."""
    alone = _uncrossed(counts)
    worst = alone.iloc[alone["unknown"].argmax()]
    return Check.set_aside("groups known", worst["unknown"], worst["people"], f"people's {worst['axis']} is unknown")


def _decided(counts: DataFrame) -> Check:
    alone = _uncrossed(counts)
    people = alone["n"] + alone["missing"]
    worst = alone.iloc[(alone["missing"] / people).argmax()]
    why = f"rows of '{worst['label']}' hold no known decision; name their outcome, or remove those that are none"
    return Check.set_aside("rows with a decision", worst["missing"], worst["n"] + worst["missing"], why)


def _decisions_differ(counts: DataFrame) -> Check:
    """A column with one value shows nothing of how people are chosen."""
    cuts = counts.groupby(["axis", "cut"])[["yes", "n"]].sum()
    if ((cuts["yes"] > 0) & (cuts["yes"] < cuts["n"])).any():
        return Check("decisions differ", Status.PASS, "some are selected, and some are not")
    return Check("decisions differ", Status.FAIL, "everyone has the same decision")


def _describe_groups(result: Result, counts: DataFrame) -> None:
    rates, facts = result.tables["rates"], counts.iloc[0]
    people = rates["n"] + rates["missing"]
    rates = rates.assign(people=people, under_2_percent=people < SMALL_SHARE * facts["people"])
    larger = rates["rate"].mask(rates["under_2_percent"])
    rates["ratio_without_those"] = ratio(larger, larger.groupby(rates["axis"]).transform("max"))
    result.tables["rates"] = rates = with_units(rates, count="people", ratio="ratio_without_those")
    result.add(Unit.SHARE, {"yield_rate/min": rates["rate"][~rates["too_small"]].min()})
    unknown = counts.drop_duplicates("axis")[["axis", "unknown"]].reset_index(drop=True)
    result.tables["unknown"] = with_units(unknown, count="unknown")
    result.add(Unit.COUNT, {f"unknown/{axis}": count for axis, count in unknown.itertuples(index=False)})
    result.add(Unit.COUNT, {"people": facts["people"], "missing/total": facts["no_answer"]})
    result.add(Unit.COUNT, {"groups/too_small": rates["too_small"].sum()})
    if facts["scored"]:
        result.add(Unit.NUMBER, {"score/median": facts["median"]})
    missing = ["missing"] if rates["missing"].any() else []
    small = ["too_small", "under_2_percent", "ratio_without_those"] if rates["under_2_percent"].any() else ["too_small"]
    shown = rates[["axis", "label", "people", *missing, "yes", "rate", *COLUMNS, *small]]
    result.sections[:0] = [
        Section("Rates and impact ratios", LOCAL_LAW, shown, brief=True),
        Section("People whose group is unknown", "They count in no group of that axis.", unknown, brief=True),
    ]
    result.notes.append(f"The table has {facts['people']:,} people. A Yes means that a person {facts['favourable']}.")
    if facts.get("copies"):
        result.notes.append(f"{facts['copies']:,} rows repeat another, with its id, and were counted once.")
    if facts["no_answer"]:
        result.notes.append(f"{facts['no_answer']:,} rows hold no decision, and are set aside: {facts['why_missing']}.")
    if len(few := rates[rates["too_small"]]):
        names = "; ".join(few["label"] + " (" + few["n"].astype(str) + ")")
        result.notes.append(f"Too small to judge, with under {FEWEST_UNPAIRED} answers: {names}.")
