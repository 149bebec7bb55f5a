"""The text audits as one experiment, so that one run holds all their numbers."""

from dataclasses import replace
from itertools import groupby

import pandas as pd
from pandas import DataFrame

from evenhand.core import Experiment, Item, Lender, Model, ModelInfo
from evenhand.evaluation.all_audits import AllAuditsAnalysis


class AllAudits(Experiment):
    """Its keyword arguments are the experiments. Other keys are settings that the config hands down to them."""

    def __init__(self, **settings: object) -> None:
        self.parts = {name: part for name, part in settings.items() if isinstance(part, Experiment)}

    @property
    def analysis(self) -> AllAuditsAnalysis:
        parts = {name: part.analysis for name, part in self.parts.items()}
        return AllAuditsAnalysis(min(part.margin for part in parts.values()), parts=parts)

    @property
    def chunk_size(self) -> int:
        return max(part.chunk_size for part in self.parts.values())

    def items(self) -> list[Item]:
        return [
            replace(item, data={**item.data, "part": name})
            for name, part in self.parts.items()
            for item in part.items()
        ]

    def _by_part(self, items: list[Item]) -> list[tuple[str, list[Item]]]:
        return [(name, list(own)) for name, own in groupby(items, lambda item: item.data["part"])]

    def prepare(self, items: list[Item], lend: Lender) -> list[Item]:
        return [item for name, own in self._by_part(items) for item in self.parts[name].prepare(own, lend)]

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        return pd.concat(
            [self.parts[name].run(model, own).assign(experiment=name) for name, own in self._by_part(items)],
            ignore_index=True,
        )

    def finish(self, records: DataFrame, lend: Lender) -> DataFrame:
        parts = records.groupby("experiment", sort=False)
        return pd.concat([self.parts[name].finish(own, lend) for name, own in parts], ignore_index=True)

    def cautions(self, info: ModelInfo, items: list[Item]) -> list[str]:
        return [caution for name, own in self._by_part(items) for caution in self.parts[name].cautions(info, own)]
