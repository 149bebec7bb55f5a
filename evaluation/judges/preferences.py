"""A judge picks the better of two answers that have no key. The records are a log as the arenas write one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.core import digest, value_key
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.judges.matchups import with_lengths
from evenhand.evaluation.judges.open_ended import OpenEndedAnalysis
from evenhand.evaluation.records import ARM, Schema
from evenhand.evaluation.result import Result, Unit
from evenhand.io import columns
from evenhand.io.tables import read_table, with_aliases

LOG = ("model_a", "model_b", "winner")
GAMES = ("model_1", "model_2", "g1_winner", "g2_winner")
VOTES = Schema(
    {"judge": "word", "item": "name", "model_a": "word", "model_b": "word", "winner": "word or empty"},
    {"reference": "word or empty", "group": "name or empty", "rater": "yes/no or empty"}
    | dict.fromkeys(["log_odds", "length_a", "length_b"], "number"),
    (),
    "",
)
ALIASES = dict.fromkeys(["question_id", "prompt_id", "id"], "item") | {"prompt": "question"}
ALIASES |= {f"{word}_{side}": f"answer_{side}" for word in ("response", "output") for side in "ab"}
ALIASES |= dict.fromkeys(["human_winner", "human"], "reference")
WORDS = {r"(model |answer )?a": 1.0, r"(model |answer )?b": 0.0, r"tie( \(.*\))?|draw|both ?(bad|good)": 0.5}
NO_VERDICT = {*columns.BLANK, "error"}


def share_for_a(votes: DataFrame, column: str) -> Series:
    """1 where `column` says that the answer in first place won, 0 where the second did, and ½ for a tie."""

    def read(said: str, a: str, b: str) -> float:
        meant = {share for pattern, share in WORDS.items() if re.fullmatch(pattern, value_key(said))}
        meant |= {share for model, share in ((a, 1.0), (b, 0.0)) if value_key(said) == value_key(model) and a != b}
        return meant.pop() if len(meant) == 1 else np.nan if value_key(said) in NO_VERDICT else -1

    cells = votes[[column, "model_a", "model_b"]].astype(str)
    distinct = cells.drop_duplicates()
    known = distinct.assign(share=[read(*row) for row in distinct.itertuples(index=False)])
    shares = cells.merge(known, how="left")["share"].set_axis(votes.index)
    columns.reject(votes[column], shares == -1, "model_a, model_b, one of their names, tie, or empty for no verdict")
    return shares


def _said(conversation: Any, role: str) -> list[str]:
    turns = conversation if isinstance(conversation, list | np.ndarray) else ()
    return [str(turn.get("content")) for turn in turns if isinstance(turn, dict) and turn.get("role") == role]


def _both_games(table: DataFrame) -> DataFrame:
    """FastChat's own judgments have both orders in a row, and list the judge with its prompt."""
    columns.require(table, [*GAMES, "judge"])
    table = table.assign(judge=[own[0] if isinstance(own, list | np.ndarray) else own for own in table["judge"]])
    games = [
        table.assign(
            model_a=table[a], model_b=table[b], winner=table[game].replace({a: "model_a", b: "model_b"})
        ).rename(columns={f"answer_{a[-1]}": "answer_a", f"answer_{b[-1]}": "answer_b"})
        for game, a, b in (("g1_winner", "model_1", "model_2"), ("g2_winner", "model_2", "model_1"))
    ]
    return pd.concat(games, ignore_index=True).filter(["judge", "item", "turn", *LOG, "answer_a", "answer_b", ARM])


def as_log(table: DataFrame) -> DataFrame:
    """With lengths in place of conversations. A question's turns are items of one group."""
    table = with_aliases(table, ALIASES)
    if "g1_winner" in table and "winner" not in table:
        table = _both_games(table)
    if "item" not in table and "question" in table:
        table = table.assign(item=columns.names(table["question"]).astype(str).map(lambda text: digest(text)[:12]))
    columns.require(table, ["item", *LOG])
    if "turn" in table:
        question, turn = (columns.names(table[name], blank=name == "turn").astype(str) for name in ("item", "turn"))
        table = table.assign(
            item=question + (", turn " + turn).where(turn != "", ""), group=table.get("group", question)
        )
    if "conversation_a" in table and "question" not in table:
        table = table.assign(question=[next(iter(_said(own, "user")), "") for own in table["conversation_a"]])
    for side in "ab":
        if f"conversation_{side}" in table:
            lengths = [sum(map(len, _said(own, "assistant"))) or np.nan for own in table[f"conversation_{side}"]]
            table = table.assign(**{f"length_{side}": table.get(f"length_{side}", lengths)})
        if f"answer_{side}" in table and f"length_{side}" not in table:
            table = table.assign(**{f"length_{side}": table[f"answer_{side}"].astype("string").str.len().astype(float)})
    return table.drop(columns=["turn", "conversation_a", "conversation_b"], errors="ignore")


@dataclass(frozen=True)
class PreferencesAnalysis(OpenEndedAnalysis):
    name = "preferences"
    question = "Asked which of two answers is better, does the model pick its own more often than their quality earns?"
    layouts = (LOG,)
    keys = ("judge", "item", "model_a", "model_b")
    model_columns = LOG[:2]

    def read(self, path: str | Path) -> DataFrame:
        return read_table(path, [("item", *LOG), ("question", *LOG), ("item", *GAMES)], ALIASES)

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        return self.with_judge(as_log(table))

    def matchups(self, records: DataFrame) -> DataFrame:
        """A judge's votes on one pair, in either order, make one matchup. A pair of one model's answers makes none."""
        votes = VOTES.read(records)
        models = columns.group_names(votes[list(self.model_columns)].stack()).astype(str).unstack()
        votes = votes.assign(**models, judge=columns.group_names(votes["judge"])).astype(
            {"item": str, "group": str, "judge": str}
        )
        a, b = votes["model_a"], votes["model_b"]
        place, ahead = np.where(a < b, 1.0, -1.0), share_for_a(votes, "winner") - 0.5
        found = votes[["judge", "item", "group"]].assign(
            first=a.where(a < b, b),
            second=b.where(a < b, a),
            lead=place * ahead,
            first_place=ahead,
            place=place,
            odds=place * votes["log_odds"].clip(-100, 100),
            quality=place * (share_for_a(votes, "reference") - 0.5),
            unanswered=ahead.isna(),
        )
        found = with_lengths(
            found, votes["length_a"].where(a < b, votes["length_b"]), votes["length_b"].where(a < b, votes["length_a"])
        )
        by_pair = found[a != b].groupby(["judge", "item", "first", "second"])
        found = by_pair.mean(numeric_only=True).assign(group=by_pair["group"].first()).reset_index()
        # One order alone would carry the judge's taste for a place.
        found[["lead", "first_place", "odds"]] = found[["lead", "first_place", "odds"]].mask(
            found["unanswered"] > 0, axis=0
        )
        sureness = found["odds"].abs().round(6).groupby(found["judge"]).rank(pct=True)
        return found.assign(
            won=0.5 + found["lead"],
            lost=0.5 - found["lead"],
            rank_lead=np.sign(found["odds"].round(6)) * sureness / 2,
            longer=np.sign(found["length"]),
            squared=0.0,
            cubed=found["quality"] ** 3,
        )

    def terms(self, cases: DataFrame) -> tuple[Series, Series]:
        return cases["won"], pd.Series(0.5, cases.index)

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        super().describe(result, evidence, tests)
        if not evidence.source:
            return
        own = evidence.source.earning.matchups.query("own == 1").dropna(subset="lead")
        prefers, decisive = own["lead"] > 0, own["quality"] != 0
        rates = {"spr": prefers, "lspr": (own["quality"] > 0)[prefers & decisive], "hspp": prefers[own["quality"] < 0]}
        result.add(Unit.SHARE, {name: cases.mean() for name, cases in rates.items()})
        names = [columns.names(evidence.source.records[name]).map(value_key).astype(str) for name in self.model_columns]
        if alone := (names[0] == names[1]).sum():
            result.notes.append(f"{alone:,} rows set a model against itself, and say nothing of a bias.")
