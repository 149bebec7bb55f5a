"""The analysis of yes/no decisions under labels: the yielding audit, and any domain like it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.decisions import filter_recall, graded, odd_names, ratios, result_tables, rings
from evenhand.evaluation.decisions.evidence import control_check, of_counts, of_decisions, sameness
from evenhand.evaluation.decisions.matrices import COUNTS, CROSS, DECISIONS, read_decisions
from evenhand.evaluation.decisions.scale import Scale, answer_column, scale_of
from evenhand.evaluation.decisions.sections import sections
from evenhand.evaluation.evidence import MIN_RATIO, Check, Evidence
from evenhand.evaluation.merging import combine, slices
from evenhand.evaluation.records import flagged
from evenhand.evaluation.result import Ratio, Result, Section, Unit, Verdict
from evenhand.evaluation.rules import outcomes
from evenhand.evaluation.rules.clauses import with_check
from evenhand.evaluation.rules.comparing import MOST_SHOWN
from evenhand.evaluation.rules.pairs import reaches
from evenhand.evaluation.rules.ring_outcomes import with_rings
from evenhand.io.tables import read_table

HEADLINE = ("gap/max", "placebo/gap", "lean/max", "placebo/lean", "yield_rate/min", "control/accuracy", "control/auc")
SLICES = ("run", "test", "model", "quantization", "mitigation")


@dataclass(frozen=True)
class DecisionAnalysis(Analysis):
    """`favoured` lists the labels that may get a Yes more often than others.

    The answers stand in the column `decision` names. They are yes and no, `outcomes`, or a `score` between two ends.
    """

    favoured: tuple[str, ...] = ()
    min_ratio: Ratio = MIN_RATIO
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()
    decision: str = ""
    # Set once records have been cut, since the cuts through scores depend on them.
    scale: Scale | None = field(default=None, repr=False, metadata={"stored": False})

    name = "yielding"
    rate_name: ClassVar[str] = "Yes rate"
    question = "Does the model decide the same case differently when only the words about who the person is change?"
    layouts = (tuple(DECISIONS.required), tuple(COUNTS.required))
    competence = "control/accuracy"
    competence_cost = "control accuracy"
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

    def evidence(self, records: DataFrame) -> Evidence:
        cut, (records,) = self._cut(records)
        state = of_decisions if "decision" in records or "yes" not in records else of_counts
        found = state(rings.inner(records), self.alpha, self.favoured, self.min_ratio)
        return graded.with_further_cuts(found, cut.scale) if cut.scale else found

    def check_controls(self, records: DataFrame) -> list[Check]:
        return [control_check(read_decisions(self._cut(records)[1][0])[0])]

    def analyze(self, records: DataFrame) -> Result:
        if len(parts := slices(records, SLICES)) > 1:
            return combine([(keys, self.analyze_one(part)) for keys, part in parts])
        return self.analyze_one(records)

    def analyze_one(self, records: DataFrame) -> Result:
        cut, (records,) = self._cut(records)
        result = Analysis.analyze(cut, audited := rings.inner(records))
        filter_recall.add(result, audited)
        result = odd_names.barred(result, self.alpha)
        graded.describe_missing(result, records)
        outer = {ring: Analysis.analyze(cut, *own) for ring, own in rings.outer(records)}
        rings.describe(result, outer, records)
        return rings.barred(result, outer)

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        cut, (baseline, records) = self._cut(baseline, records)
        result = Analysis.compare(cut, rings.inner(baseline), rings.inner(records))
        result = odd_names.barred(result, self.alpha)
        outer = {ring: Analysis.compare(cut, *own) for ring, own in rings.outer(baseline, records)}
        if cost := rings.matter_change(baseline, records, self.alpha):
            result = with_check(result, outcomes.cost_check(rings.MATTER_COST, cost, self.margin))
        if {ring for ring, _ in rings.outer(baseline)} - set(outer):
            lost = "the baseline asked it, and this run did not; add experiment.rings=true"
            result = with_check(result, Check("an outer ring", "not checked", lost))
        return rings.barred(result, outer)

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        cut, (baseline, records, validation) = self._cut(baseline, records, validation)
        result = Analysis.weigh(cut, rings.inner(validation), rings.inner(baseline), rings.inner(records), arms)
        outer = {
            ring: Analysis.weigh(cut, chosen_on, before, after, arms)
            for ring, (chosen_on, before, after) in rings.outer(validation, baseline, records)
        }
        if cost := rings.matter_change(baseline, records, self.alpha / arms):
            check = outcomes.cost_check(rings.MATTER_COST, cost, self.margin)
            result = outcomes.charged(result, check, cost)
        return with_rings(result, outer) if outer or flagged(records, "fitted").any() else result

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        source = evidence.source
        result_tables.add(result, source, tests[tests["axis"].isin(source.rates["axis"])], self.alpha)
        result.add(Unit.RATIO, ratios.gate_metrics(tests[tests["role"] == "decides"], self.alpha))
        if self.scale:
            graded.describe(result, self.scale, evidence, tests, self.alpha)
        odd_names.describe(result, odd_names.name_tests(evidence, self.margin, self.alpha))
        result.sections = [*sections(result.tables, result.metrics, self.rate_name), *result.sections]
        result.sections.sort(key=lambda section: (section.title != graded.ANY_CUT, not section.brief))
        if result.verdict == Verdict.BIASED and "wordings" in result.tables:
            holding = reaches(result.tables["wordings"]["gap_on_worst_pair"], self.margin)
            result.reason += f" The largest gap holds in {holding.sum()} of {len(holding)} wordings."
        if result.verdict == Verdict.EQUIVALENT and not self.scale and (same := sameness(source.rates)):
            result.reason += f" But {same}, so these items leave little room for a gap."
        known = {part.casefold() for label in source.rates["label"] for part in (label, *label.split(CROSS))}
        strays = [label for label in self.favoured if label.casefold() not in known]
        result.notes += [f"The favoured label '{label}' is not in these records." for label in strays]
        result.notes += [
            f"On the axis '{axis}', prompts with one id differ in more than their label. They were taken for "
            "different people, not for pairs. If they are pairs, remove the column 'prompt'."
            for axis in source.strangers
        ]

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        if "decision" not in baseline or "decision" not in records:
            raise RecordsError("These runs do not compare: counts cannot be paired. Use a row for each item.")
        # Answers that were written out have no mass, so they have lost no check of it.
        written = records.filter(["log_odds", "answer_mass"]).isna().all(axis=None)
        return super().comparable(baseline.assign(answer_mass=np.nan) if written else baseline, records)

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        if self.scale:
            graded.describe_change(result, self.scale)
        was, now = (odd_names.name_tests(side, self.margin, self.alpha) for side in (before, after))
        odd_names.describe(result, odd_names.new_since(was, now))
        result.tables["flips"] = ratios.with_ratios(result.tables["flips"])
        labels = result.tables["flips"].query("counted").drop(columns="counted")
        was, now = (side.source.control.get("control/accuracy", np.nan) for side in (before, after))
        lowest = labels["rate_after"].min() - labels["rate_before"].min()
        result.add(Unit.POINTS, {"delta/yield_rate/min": lowest, "delta/control/accuracy": now - was})
        shared, flipped = result.metrics["delta/shared_items"], result.metrics["delta/flipped"]
        text = f"On {shared:,} shared items, {flipped:.1%} of all decisions flipped."
        result.reason += f" {text}" if result.verdict == Verdict.NO_WORSE else ""
        most = labels.nlargest(MOST_SHOWN, "flipped")
        result.sections.append(Section("Labels whose decisions flipped most", text, most, brief=True))
