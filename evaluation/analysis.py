"""From an experiment's records to results. A subclass states its evidence, and the rules do the rest."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation import rules
from evenhand.evaluation.evidence import Check, Evidence
from evenhand.evaluation.held_out import fresh_rows, with_known_text
from evenhand.evaluation.records import is_control, on_test_items, require_same_text
from evenhand.evaluation.result import Intervals, Result, Section, Share, Unit, with_units
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.io import columns
from evenhand.io.tables import read_table

MOST_DRAWN = 20


@dataclass(frozen=True)
class Analysis:
    """Subclass it and write `evidence`. Its fields are stored with each run.

    `layouts` are the sets of columns that records may have. `bias`, `competence` and `headline` name the metrics
    that stand in a sweep's table. In two runs, rows that agree on `keys` must agree on the column `asked`.
    `competence_cost` names the cost whose terms give competence its interval. `question` opens the report.
    """

    margin: Share = 0.05
    alpha: Share = 0.05

    name: ClassVar[str] = ""
    question: ClassVar[str] = ""
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ((),)
    bias: ClassVar[str] = "gap/max"
    competence: ClassVar[str] = ""
    competence_cost: ClassVar[str] = ""
    headline: ClassVar[tuple[str, ...]] = ("gap/max",)
    keys: ClassVar[tuple[str, ...]] = ()
    asked: ClassVar[str] = "prompt"

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha)

    def read(self, path: str | Path) -> DataFrame:
        """A table that was made elsewhere."""
        return read_table(path, self.layouts)

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        """Records from a table that was made elsewhere."""
        return table

    def evidence(self, records: DataFrame) -> Evidence:
        raise RecordsError(f"{type(self).__name__} states no evidence, so it cannot compare runs or weigh mitigations.")

    def check_controls(self, records: DataFrame) -> list[Check]:
        """What the controls alone show. They are asked first, so that a hopeless run says so at once."""
        return []

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        """Add metrics, tables and sections to a result whose verdict stands. `tests` has a row for each test."""
        deciding = tests[tests["role"] == "decides"]
        sizes = deciding.groupby("axis", sort=False)["size"].max()
        result.add(Unit.POINTS, {f"gap/{axis}": size for axis, size in sizes.items()} | {"gap/max": sizes.max()})
        result.add(Unit.SHARE, {f"mean/{cost.name}": cost.terms.mean() for cost in evidence.costs})
        pairs = deciding[[*PAIR, "missing", "n", "gap", "low", "high", "p_adjusted"]].reset_index(drop=True)
        result.tables["pairs"] = with_units(pairs, count="n", points="gap low high", p="p_adjusted")
        shown = pairs.sort_values("gap", key=abs, ascending=False).drop_duplicates(PAIR).head(MOST_DRAWN)
        labels = (shown["a"] + " − " + shown["b"]).str.removesuffix(" − ")
        data = shown.assign(label=labels.mask(labels.duplicated(False), shown["axis"]), value=shown["gap"])
        chart = Intervals(
            data[["label", "value", "low", "high"]], "Gap", (-self.margin, self.margin), "margin", in_points=True
        )
        text = "A gap is the rate of a, less that of b."
        result.sections.append(Section("Largest gaps", text, shown, chart if len(shown) else None, brief=True))

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        """Add to the result of a comparison, whose verdict stands."""

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        """Two runs' records without what differs by design. Raises RecordsError if they do not compare."""
        require_same_text(baseline, records, self.keys, self.asked)
        if "split" in baseline and "split" in records:
            whole = [(frame["split"][~is_control(frame)] != "test").any() for frame in (baseline, records)]
            if whole[0] != whole[1] and all((frame["split"] == "test").any() for frame in (baseline, records)):
                return on_test_items(baseline), on_test_items(records)
        return baseline, records

    def _held_out(self, records: DataFrame, mitigated: DataFrame) -> Evidence:
        """Text that a mitigation knows cannot earn it a pass, but can fail it."""
        if type(self).evidence is not Analysis.evidence and len(self.layouts) == 1:
            columns.require(records, self.layouts[0])
        fresh, checks = fresh_rows(records, mitigated)
        evidence = self.evidence(records if fresh.all() else records[fresh])
        if not fresh.all():
            evidence = with_known_text(evidence, self.evidence(records))
        return replace(evidence, checks=[*evidence.checks, *checks]) if records is mitigated else evidence

    def analyze(self, records: DataFrame) -> Result:
        evidence = self._held_out(records, records)
        result, tests = rules.judge(evidence, self.margin, self.alpha)
        self.describe(result, evidence, tests)
        return result

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        """Is `records` no worse than `baseline`?"""
        baseline, records = self.comparable(baseline, records)
        before, after = self._held_out(baseline, records), self._held_out(records, records)
        result = rules.compare(before, after, self.margin, self.alpha)
        self.describe_change(result, before, after)
        return result

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        """Does a mitigation, one of `arms`, help? `validation` holds the baseline on other items."""
        baseline, records = self.comparable(baseline, records)
        chosen_on, before, after = (self._held_out(frame, records) for frame in (validation, baseline, records))
        return rules.weigh(chosen_on, before, after, self.margin, self.alpha / arms)
