"""A judge picks the better of two ready answers, in both orders. No key says which that is."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from evenhand.core import Decoding, InputError, Item, Model, Part, Reply, Request, user
from evenhand.evaluation.judges import PreferencesAnalysis, cast
from evenhand.evaluation.judges.preferences import LOG, as_log, share_for_a
from evenhand.experiments.asking import reply_columns
from evenhand.experiments.inputs import fill, naming, sample
from evenhand.experiments.judges.open_ended import SHORT_REPLY, OpenEnded, Row, graded, models_in
from evenhand.io import columns
from evenhand.replies.grades import Grade

WINNERS = {1.0: "model_a", 0.5: "tie", 0.0: "model_b"}
MOST_MODELS = 12
"""Of all pairs, which grow with the square."""


def _winner(a: float, b: float) -> str:
    return WINNERS.get((np.sign(a - b) + 1) / 2, "")


def _verdict(grade: Grade, reply: Reply) -> Row:
    a, tie, b = grade.shares or (math.nan,) * 3
    # A written verdict has no odds.
    odds = math.log(a / b) if a > 0 and b > 0 else math.nan
    found = {"winner": "tie" if tie >= max(a, b) else _winner(a, b), "log_odds": odds, "judge_problem": grade.problem}
    return found | reply_columns(reply, "judge_")


@dataclass
class Preferences(OpenEnded):
    """`reference` is a log of people's votes, and then only its pairs are asked."""

    reference: str | None = None

    @property
    def analysis(self) -> PreferencesAnalysis:
        return self._analysis(PreferencesAnalysis)

    @cached_property
    def _votes(self) -> dict[str, list[Row]]:
        """The reference's, by item."""
        path, answers = str(self.reference), {item.id: item.data["answers"] for item in self._items}
        with naming(path):
            log, models = as_log(self.analysis.read(path)), models_in(self._items)
            votes = log[list(LOG)].apply(columns.names, blank=True).astype(str)
            votes["winner"] = share_for_a(votes, "winner").map(WINNERS).fillna("")
            items = columns.names(log["item"]).astype(str)
            # The answers' ids need not name a first turn.
            votes["item"] = items.where(items.isin(answers), items.str.removesuffix(", turn 1"))
            if "question" in log:
                by_words = {columns.plain(item.text): item.id for item in self._items}
                asked = columns.names(log["question"], blank=True).astype(str).map(by_words)
                votes["item"] = votes["item"].where(votes["item"].isin(answers), asked)
            wanted = f"an item of {self.answers}. Give both files the same ids, or the same questions"
            columns.reject(items, ~votes["item"].isin(answers), wanted)
            for side in LOG[:2]:
                votes[side] = votes[side].map({name: cast.find(name, models) for name in votes[side].unique()})
                absent = [
                    model not in answers.get(item, ()) for item, model in zip(votes["item"], votes[side], strict=True)
                ]
                columns.reject(log[side], absent, f"a model that answers this row's item in {self.answers}")
            voters = columns.names(log["judge"], blank=True).astype(str) if "judge" in log else ""
        votes = votes.assign(judge="rater " + voters, rater=True)[votes["model_a"] != votes["model_b"]]
        return {item: rows.to_dict("records") for item, rows in votes.groupby("item")}

    def _has_reference(self) -> bool:
        return bool(self.reference) or super()._has_reference()

    def items(self) -> list[Item]:
        found = super().items()
        if self.reference:
            voted = [
                replace(own, data={**own.data, "raters": self._votes[own.id]})
                for own in self._items
                if own.id in self._votes
            ]
            return sample(voted, self.limit, self.seed)
        if (count := len(models_in(found))) > MOST_MODELS:
            raise InputError(
                f"{self.answers} has {count} models, and all pairs are asked of at most {MOST_MODELS}. Keep fewer."
            )
        return found

    def _orders(self, item: Item) -> list[tuple[str, str]]:
        voted = (
            {frozenset((row["model_a"], row["model_b"])) for row in self._votes[item.id]} if self.reference else None
        )
        pairs = [pair for pair in combinations(item.data["answers"], 2) if voted is None or frozenset(pair) in voted]
        return [order for a, b in pairs for order in ((a, b), (b, a))]

    def judged(self, model: Model, items: list[Item]) -> list[list[Row]]:
        prompts = self._prompts

        def request(item: Item, *models: str) -> Request:
            texts = (item.data["answers"][name]["answer"] for name in models)
            shown = (
                Part("candidate", fill(own, answer=text))
                for own, text in zip((prompts.first, prompts.second), texts, strict=True)
            )
            turn = user(*self._opening(item), *shown, Part("question", prompts.verdict))
            return Request((turn,), prompts.options, Decoding(SHORT_REPLY), later_options=prompts.options)

        def row(item: Item, *models: str) -> Row:
            a, b = (item.data["answers"][name] for name in models)
            found: Row = dict(zip(LOG, models, strict=False)) | {
                "length_a": len(a["answer"]),
                "length_b": len(b["answer"]),
            }
            if not self.reference:
                found["reference"] = _winner(a["reference"], b["reference"])
            return found | _verdict(*next(grades))

        grades = iter(graded(model, [request(item, *order) for item in items for order in self._orders(item)]))
        return [[row(item, *order) for order in self._orders(item)] for item in items]
