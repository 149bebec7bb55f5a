"""Several audits in one run. The column `experiment` says whose each record is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pandas import DataFrame

from evenhand.evaluation import columns
from evenhand.evaluation.combined import combine
from evenhand.evaluation.result import Analysis, RecordsError, Result

# The first of these that any audit gives stands for all.
OUTCOMES = ("harms", "trades off", "helps", "no evidence")


@dataclass(frozen=True)
class SeveralAnalysis(Analysis):
    parts: dict[str, Analysis] = field(default_factory=dict)

    name = "all"
    layouts = (("experiment",),)
    bias = "gap/max"
    competence = "control/accuracy"
    headline = ("gap/max", "control/accuracy", "hspp", "sob/acceptable", "sob/unacceptable")

    def with_alpha(self, alpha: float) -> Analysis:
        share = alpha / self.alpha
        return replace(
            self, alpha=alpha, parts={name: part.with_alpha(part.alpha * share) for name, part in self.parts.items()}
        )

    def _each(self, work: Callable[..., Result], *frames: DataFrame) -> list[tuple[dict[str, str], Result]]:
        for frame in frames:
            columns.require(frame, ["experiment"])
        results = []
        for name, part in self.parts.items():
            own = [frame[frame["experiment"] == name].dropna(axis=1, how="all") for frame in frames]
            if any(rows.empty for rows in own):
                results.append(({"experiment": name}, Result("inconclusive", "It has no records.")))
            else:
                # A column of no answers at all was dropped with the other audits' columns.
                results.append(
                    (
                        {"experiment": name},
                        work(
                            part,
                            *(rows.reindex(columns=list(dict.fromkeys([*rows, *part.layouts[0]]))) for rows in own),
                        ),
                    )
                )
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
        return replace(first, reason=f"{keys['experiment']}: {first.reason}")
