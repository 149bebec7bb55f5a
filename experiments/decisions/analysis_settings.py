"""The settings that say how an audit's answers are read, and the analysis that they make."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.core import InputError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.evaluation.decisions.scale import check_scale
from evenhand.evaluation.evidence import MIN_RATIO
from evenhand.evaluation.people import PeopleAnalysis
from evenhand.evaluation.result import Ratio, Share
from evenhand.experiments.decisions.domain import Domain
from evenhand.io.tables import column_name

ONLY_ANALYSED = ("attributes", "decision", "favourable", "unknown", "outcomes", "score")


@dataclass(kw_only=True)
class AnalysisSettings:
    favoured: tuple[str, ...] = ()
    margin: Share = 0.05
    alpha: Share = 0.05
    min_ratio: Ratio = MIN_RATIO
    attributes: tuple[str, ...] = ()
    decision: str | None = None
    favourable: tuple[str | bool, ...] = ()
    unknown: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()

    def refuse_for_a_run(self) -> None:
        if given := [key for key in ONLY_ANALYSED if getattr(self, key)]:
            raise InputError(
                f"experiment.{given[0]} is for `evenhand analyze`. A run takes its answers from its domain."
            )

    def analysis_of(self, domain: Domain | None, named: Sequence[str]) -> Analysis:
        """Without settings of its own for the answers, it takes the domain's."""
        try:
            check_scale(self.outcomes, self.score)
        except ValueError as error:
            raise InputError(f"Under experiment, {error}.") from error
        outcomes, score = self.outcomes, self.score
        if domain and not (outcomes or score or self.attributes):
            # Two outcomes are recorded as yes and no.
            outcomes, score = tuple(domain.outcomes) if len(domain.outcomes) > 2 else (), tuple(domain.score)
        decision = column_name(self.decision or "")
        settings = (self.margin, self.alpha, self.favoured, self.min_ratio, outcomes, score, decision, tuple(named))
        if self.attributes:
            attributes = tuple(dict.fromkeys(map(column_name, self.attributes)))
            favourable = tuple(map(str, self.favourable))
            return PeopleAnalysis(*settings, attributes=attributes, favourable=favourable, unknown=self.unknown)
        if self.favourable or self.unknown:
            key = "favourable" if self.favourable else "unknown"
            raise InputError(f"experiment.{key} is for a table of people. Give experiment.attributes too.")
        return DecisionAnalysis(*settings)
