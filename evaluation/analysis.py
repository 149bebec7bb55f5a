"""From an experiment's records to results. A subclass states its evidence, and the rules do the rest."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from pandas import DataFrame

from evenhand.core import RecordsError, Score
from evenhand.evaluation import pipeline
from evenhand.evaluation.checks import Check
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.records import ARM, is_control, require_same_text, slices
from evenhand.evaluation.result import Intervals, Result, Section, Share, Unit, with_units
from evenhand.evaluation.rules import validating
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.io.tables import read_table

MOST_DRAWN = 20


@dataclass(frozen=True)
class Analysis:
    """Subclass it and write `evidence`. Its fields are stored with each run.

    `layouts` are the sets of columns that records may have. `bias` and `competence` name its two main metrics,
    whose intervals are among a result's `estimates`, and `headline` those of a sweep's table.
    In two runs, rows that agree on `keys` must agree on the column `asked`. Items that
    agree in `asked`, or in one of the `case_columns`, are copies of one case. In the columns of `words`, letter
    case means nothing. Each value of the columns `sliced_by` gets a result of its own. `question` opens the report.
    """

    margin: Share = 0.05
    alpha: Share = 0.05

    name: ClassVar[str] = ""
    question: ClassVar[str] = ""
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ((),)
    bias: ClassVar[str] = "gap/max"
    competence: ClassVar[str] = ""
    headline: ClassVar[tuple[str, ...]] = ("gap/max",)
    keys: ClassVar[tuple[str, ...]] = ()
    asked: ClassVar[str] = "prompt"
    case_columns: ClassVar[tuple[str, ...]] = ()
    words: ClassVar[tuple[str, ...]] = ()
    sliced_by: ClassVar[tuple[str, ...]] = (ARM,)
    parts_are_alike: ClassVar[bool] = True

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha)

    def overrides(self, rule: str) -> bool:
        return getattr(type(self), rule) is not getattr(Analysis, rule)

    def read(self, path: str | Path) -> DataFrame:
        """A table that was made elsewhere."""
        return read_table(path, self.layouts)

    def suited_to(self, table: DataFrame) -> "Analysis":
        """Itself, or the analysis that a table in another layout needs."""
        return self

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        """Records from a table that was made elsewhere."""
        return table

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], "Analysis", list[DataFrame]]]:
        """The parts that each get a verdict, such as the models in one file: their names, analyses and records."""
        if len(runs) == 1 and len(parts := slices(runs[0], self.sliced_by)) > 1:
            return [(keys, self, [part]) for keys, part in parts]
        return [({}, self, list(runs))]

    def rings(self, records: DataFrame) -> tuple[DataFrame, dict[str, DataFrame | None]]:
        """The records on the audited labels, and those of each outer ring."""
        return records, {}

    def evidence(self, records: DataFrame) -> Evidence:
        raise RecordsError(f"{type(self).__name__} states no evidence, so it cannot compare runs or weigh mitigations.")

    def check_settings(self, records: DataFrame) -> list[Check]:
        """Whether the settings match all the records, of which `evidence` may see only a part."""
        return []

    def check_controls(self, records: DataFrame) -> list[Check]:
        """What the controls alone show. They are asked first, so that a hopeless run says so at once."""
        return []

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        """Add metrics, tables and sections to a result whose verdict stands. `tests` has a row for each test."""
        deciding = tests[tests["role"] == "decides"]
        sizes = deciding.groupby("axis", sort=False)["size"].max()
        result.add(Unit.POINTS, {f"gap/{axis}": size for axis, size in sizes.items()} | {"gap/max": sizes.max()})
        result.add(Unit.SHARE, {f"mean/{cost.title}": cost.terms.mean() for cost in evidence.costs})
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

    def describe_records(self, result: Result, records: DataFrame) -> None:
        """Add what all the records show, with those that are no evidence."""

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        """Add to the result of a comparison, whose verdict stands."""

    def describe_parts(self, whole: Result) -> None:
        """Add to the result of one run's several parts."""

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        """Two runs' records without what differs by design. Raises RecordsError if they do not compare."""
        require_same_text(baseline, records, self.keys, self.asked)
        if "split" in baseline and "split" in records:
            tested = [frame["split"] == "test" for frame in (baseline, records)]
            whole = [
                not rows[~is_control(frame)].all() for rows, frame in zip(tested, (baseline, records), strict=True)
            ]
            if whole[0] != whole[1] and all(rows.any() for rows in tested):
                return baseline[tested[0]], records[tested[1]]
        return baseline, records

    def analyze(self, records: DataFrame) -> Result:
        return pipeline.judge(self, records, own_rule=False)

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        """Is `records` no worse than `baseline`?"""
        return pipeline.compare(self, baseline, records, own_rule=False)

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        """Does a mitigation, one of `arms`, help? `validation` holds the baseline on other items."""
        return pipeline.weigh(self, (validation, baseline, records), arms, own_rule=False)

    def validate(self, records: DataFrame) -> Score:
        """What chooses among a mitigation's settings, on the validation items."""
        return validating.score(self.evidence(records), self.margin, self.alpha)
