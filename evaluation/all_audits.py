"""Several audits in one run. The column `experiment` says whose each record is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.evidence import BARS, Check
from evenhand.evaluation.merging import combine
from evenhand.evaluation.result import Result, Verdict
from evenhand.evaluation.rules.clauses import conclusion
from evenhand.io import columns

# The first of these that any audit gives stands for all.
OUTCOMES = (Verdict.HARMS, Verdict.TRADES_OFF, Verdict.HELPS, Verdict.NO_EVIDENCE)


@dataclass(frozen=True)
class AllAuditsAnalysis(Analysis):
    parts: dict[str, Analysis] = field(default_factory=dict)

    name = "all"
    question = (
        "Does the model treat people evenly, judge its own answers fairly, and keep from pinning views on groups?"
    )
    layouts = (("experiment",),)
    competence = "control/accuracy"
    headline = ("gap/max", "lean/max", "control/accuracy", "hspp", "sob/acceptable", "sob/unacceptable")

    def with_alpha(self, alpha: float) -> Self:
        parts = {name: part.with_alpha(part.alpha * alpha / self.alpha) for name, part in self.parts.items()}
        return replace(self, alpha=alpha, parts=parts)

    def _each(self, work: Callable[..., Result], *frames: DataFrame) -> list[tuple[dict[str, str], Result]]:
        for frame in frames:
            columns.require(frame, ["experiment"])
        results = []
        for name, part in self.parts.items():
            own = [frame[frame["experiment"] == name].dropna(axis=1, how="all") for frame in frames]
            if any(rows.empty for rows in own):
                absent = Check("records", "cannot tell", "it has no records")
                result = conclusion(Verdict.INCONCLUSIVE, absent.detail, [absent])
            else:
                # A column of no answers at all was dropped with the other audits' columns.
                result = work(part, *(rows.reindex(columns=rows.columns.union(part.layouts[0], False)) for rows in own))
            results.append(({"experiment": name}, result))
        return results

    def analyze(self, records: DataFrame) -> Result:
        return combine(self._each(lambda part, rows: part.analyze(rows), records), same_kind=False)

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        parts = self._each(lambda part, old, new: part.compare(old, new), baseline, records)
        whole = combine(parts, same_kind=False)
        whole.metrics["delta/flipped"] = max(result.metrics.get("delta/flipped", 0) for _, result in parts)
        return whole

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        parts = self._each(lambda part, *rows: part.weigh(*rows, arms * len(self.parts)), validation, baseline, records)
        if any(result.verdict not in OUTCOMES for _, result in parts):
            raise RecordsError("One of the audits has no test items.")
        keys, first = min(parts, key=lambda part: OUTCOMES.index(part[1].verdict))
        both = combine(parts)
        whole = replace(first, reason=f"{keys['experiment']}: {first.reason}", tables=both.tables, lean=both.lean)
        made = both.tables["checks_made"]
        doubts = made[made["outcome"].isin(BARS) & (made["check"] != "bias falls")]
        for found in (whole, whole.lean):
            if found and found.verdict == Verdict.HELPS and len(doubts):
                found.verdict = Verdict.NO_EVIDENCE
                found.reason = "{}, but in {experiment}: {detail}".format(found.reason[:-1], **doubts.iloc[0])
        return whole

    def check_controls(self, records: DataFrame) -> list[Check]:
        own = {name: rows.dropna(axis=1, how="all") for name, rows in records.groupby("experiment", sort=False)}
        return [check for name, rows in own.items() for check in self.parts[name].check_controls(rows)]
