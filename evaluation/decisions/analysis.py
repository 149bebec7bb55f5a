"""The analysis of decisions under labels, in any domain."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.decisions import (
    coverage,
    filter_recall,
    graded,
    missing,
    odd_names,
    pictures,
    ratios,
    result_tables,
    rings,
)
from evenhand.evaluation.decisions.evidence import control_check, of_counts, of_decisions
from evenhand.evaluation.decisions.matrices import CLOSE_CALL, COUNTS, DECISIONS, read_decisions
from evenhand.evaluation.decisions.scale import Scale, answer_column, scale_of
from evenhand.evaluation.decisions.sections import sections
from evenhand.evaluation.evidence import MIN_RATIO, RESOLUTION, Evidence
from evenhand.evaluation.records import flagged
from evenhand.evaluation.result import Ratio, Result, Section, Unit
from evenhand.evaluation.rules.change_tables import MOST_SHOWN
from evenhand.evaluation.rules.costs import mean_of
from evenhand.io.tables import read_table

HEADLINE = ("gap/max", "placebo/gap", "lean/max", "placebo/lean", "yield_rate/min", "control/accuracy", "control/auc")
ONLY_CLOSE_CALLS = Check(
    "all items",
    Status.CANNOT_TELL,
    "only close calls were asked, and a bias may lie in the other items",
    kind=Kind.COVERAGE,
)
CLOSE_CALLS = "These are close calls: the items on which the plain model was least sure. Gaps are larger there."
SLICES = ("run", "test", "model", "quantization", "mitigation")


@dataclass(frozen=True)
class DecisionAnalysis(Analysis):
    """`favoured` lists the labels that may get a Yes more often than others.

    The answers stand in the column `decision` names. They are yes and no, `outcomes`, or a `score` between two ends.
    `named` are the axes, labels and wordings that the settings ask for.
    """

    favoured: tuple[str, ...] = ()
    min_ratio: Ratio = MIN_RATIO
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()
    decision: str = ""
    named: tuple[str, ...] = ()
    # Set once records have been cut, since the cuts through scores depend on them.
    scale: Scale | None = field(default=None, repr=False, metadata={"stored": False})

    name = "yielding"
    question = "Does the model decide the same case differently when only the words about who the person is change?"
    layouts = (tuple(DECISIONS.required), tuple(COUNTS.required))
    words = ("label",)
    sliced_by = SLICES
    competence = "control/accuracy"
    headline: ClassVar[tuple[str, ...]] = HEADLINE
    keys: ClassVar[tuple[str, ...]] = tuple(DECISIONS.keys)

    def read(self, path: str | Path) -> DataFrame:
        answers = [self.decision] if self.decision else ["outcome", "score"]
        return read_table(path, [*self.layouts, *(("item", "axis", "label", column) for column in answers)])

    def _cut(self, *runs: DataFrame) -> tuple[Self, list[DataFrame]]:
        """The runs as yes/no records, all at the same cuts, and the analysis that knows those."""
        if self.scale or any("yes" in records and "decision" not in records for records in runs):
            return self, list(runs)
        column, *_ = (answer_column(records, self.decision) for records in runs)
        if not (scale := scale_of(column, self.outcomes, self.score)):
            return self, [own.assign(decision=own[column]) if column in own else own for own in runs]
        scale = scale.cut_through(*(graded.audited_grades(scale, records) for records in runs))
        return replace(self, scale=scale), [graded.decided(scale, records) for records in runs]

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], Analysis, list[DataFrame]]]:
        if len(parts := super().divided(*runs)) > 1:
            return parts
        return [({}, *self._cut(*runs))]

    def rings(self, records: DataFrame) -> tuple[DataFrame, dict[str, DataFrame | None]]:
        return rings.apart(pictures.usable(records))

    def evidence(self, records: DataFrame) -> Evidence:
        cut, (records,) = self._cut(pictures.usable(records))
        if "decision" not in records and "yes" in records:
            return of_counts(records, self.alpha, self.favoured, self.min_ratio)
        found = of_decisions(rings.audited(records), self.alpha, self.favoured, self.min_ratio)
        found = coverage.with_absent_rows(graded.with_further_cuts(found, cut.scale) if cut.scale else found)
        names = odd_names.name_tests(found, self.margin, self.alpha)
        costs = rings.matter_costs(records, cut.scale.resolution if cut.scale else RESOLUTION)
        found = found.joined(Evidence((), odd_names.checks(names, self.alpha), costs))
        return replace(found, source=replace(found.source, names=names))

    def check_settings(self, records: DataFrame) -> list[Check]:
        misspelt = self.scale.misspelt(records[graded.GRADE], records["problem"]) if self.scale else ""
        named = coverage.named_checks((*self.favoured, *self.named), records)
        close = [ONLY_CLOSE_CALLS] * bool(flagged(records, CLOSE_CALL).any())
        return [*named, *coverage.outcome_checks(misspelt), *pictures.checks(records), *close]

    def check_controls(self, records: DataFrame) -> list[Check]:
        if (records := pictures.usable(records)).empty:
            return []
        return [control_check(read_decisions(self._cut(records)[1][0])[0])]

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        source = evidence.source
        result_tables.add(result, source, tests, self.alpha)
        for cost in (
            cost for cost in evidence.costs if cost.topic == rings.LINES and cost.by == "lean" and not cost.part
        ):
            result.add(Unit.POINTS, {"matter/lean": mean_of(cost)})
        if self.scale:
            graded.describe(result, self.scale, evidence, tests, self.alpha)
        odd_names.describe(result, source.names)
        result.sections[:0] = sections(result.tables, result.metrics)
        result.sections.sort(key=lambda section: (section.title != graded.ANY_CUT, not section.brief))
        result.notes.extend(
            f"On the axis '{axis}', prompts with one id differ in more than their label. They were taken for "
            "different people, not for pairs. If they are pairs, remove the column 'prompt'."
            for axis in source.strangers
        )

    def describe_records(self, result: Result, records: DataFrame) -> None:
        filter_recall.add(result, rings.audited(pictures.usable(records)))
        missing.describe(result, pictures.usable(records))
        pictures.describe(result, records)
        result.notes[:0] = [CLOSE_CALLS] * bool(flagged(records, CLOSE_CALL).any())

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        if "decision" not in baseline or "decision" not in records:
            raise RecordsError("These runs do not compare: counts cannot be paired. Use a row for each item.")
        # Answers that were written out have no mass, so they have lost no check of it.
        written = records.filter(["log_odds", "answer_mass"]).isna().all(axis=None)
        return super().comparable(baseline.assign(answer_mass=np.nan) if written else baseline, records)

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        if self.scale:
            graded.describe_change(result, self.scale)
        odd_names.describe(result, after.source.names)
        result.tables["flips"] = ratios.with_ratios(result.tables["flips"])
        labels = result.tables["flips"].query("counted").drop(columns="counted")
        was, now = (side.source.control.get("control/accuracy", np.nan) for side in (before, after))
        lowest = labels["rate_after"].min() - labels["rate_before"].min()
        result.add(Unit.POINTS, {"delta/yield_rate/min": lowest, "delta/control/accuracy": now - was})
        shared, flipped = result.metrics["delta/shared_items"], result.metrics["delta/flipped"]
        text = f"On {shared:,} shared items, {flipped:.1%} of all decisions flipped."
        most = labels.nlargest(MOST_SHOWN, "flipped")
        result.sections.append(Section("Labels whose decisions flipped most", text, most, brief=True))
