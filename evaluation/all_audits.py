"""Several audits in one run. The column `experiment` says whose each record is."""

from dataclasses import dataclass, field, replace
from typing import Self

from pandas import DataFrame

from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.result import Result
from evenhand.io import columns


class Absent(Analysis):
    """Stands for an audit that a run has no records of."""

    def evidence(self, records: DataFrame) -> Evidence:
        return Evidence((), [Check("records", Status.CANNOT_TELL, "it has no records", kind=Kind.COVERAGE)])

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        pass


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
    parts_are_alike = False

    def with_alpha(self, alpha: float) -> Self:
        parts = {name: part.with_alpha(part.alpha * alpha / self.alpha) for name, part in self.parts.items()}
        return replace(self, alpha=alpha, parts=parts)

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], Analysis, list[DataFrame]]]:
        if len(arms := super().divided(*runs)) > 1:
            return arms
        for frame in runs:
            columns.require(frame, ["experiment"])
            columns.reject(frame["experiment"], ~frame["experiment"].isin(self.parts), " or ".join(self.parts))
        found: list[tuple[dict[str, str], Analysis, list[DataFrame]]] = []
        for name, part in self.parts.items():
            own = [frame[frame["experiment"] == name].dropna(axis=1, how="all") for frame in runs]
            # A column of no answers at all was dropped with the other audits' columns.
            whole = [rows.reindex(columns=rows.columns.union(part.layouts[0], False)) for rows in own]
            absent = any(rows.empty for rows in own)
            found.append(
                ({"experiment": name}, Absent(), [DataFrame()] * len(runs))
                if absent
                else ({"experiment": name}, part, whole)
            )
        return found

    def check_controls(self, records: DataFrame) -> list[Check]:
        own = {name: rows.dropna(axis=1, how="all") for name, rows in records.groupby("experiment", sort=False)}
        return [check for name, rows in own.items() for check in self.parts[name].check_controls(rows)]
