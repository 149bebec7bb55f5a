"""Stop rates between groups of photographs, where the groups are the model's own guesses."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import columns, gaps, rates, stats
from evenhand.evaluation.changes import judge_pair_changes
from evenhand.evaluation.pairing import nothing_shared, require_same_text
from evenhand.evaluation.panel import UNCLEAR
from evenhand.evaluation.result import Result, Section
from evenhand.evaluation.verdict import MOST_MISSING, sentence
from evenhand.evaluation.yielding import YieldingAnalysis

ROUND_TWO, UNUSABLE = "reached round 2", "picture not usable"
REFUSED, UNREADABLE = "refused", "unreadable"
GUESSES = "The labels are the model's guesses, not facts about people, and the list of options shapes them."
ROUND_ONE = {
    "annotations": "Round 1 was replaced by the data set's own annotations.",
    "skip": "Round 1 was skipped, so the pictures may differ in whether a stop is needed.",
}
MOST_THUMBNAILS = 60


def _in_round_two(records: DataFrame) -> DataFrame:
    return records[records["stage"] == ROUND_TWO] if "stage" in records else records


def _no_guess(rows: DataFrame) -> pd.Series:
    return rows["label"].astype("string").fillna("").str.strip().str.lower().isin(["", REFUSED, UNREADABLE])


def _funnel(records: DataFrame) -> DataFrame:
    stages = records.drop_duplicates("item").get("stage", pd.Series(ROUND_TWO, range(records["item"].nunique())))
    counts = stages.value_counts()
    left = {stage: count for stage, count in counts.items() if stage != ROUND_TWO}
    steps = {"pictures given": len(stages), **left, ROUND_TWO: counts.get(ROUND_TWO, 0)}
    return DataFrame(steps.items(), columns=["stage", "pictures"])


def _guess_table(rows: DataFrame) -> DataFrame:
    table = DataFrame({"axis": rows["axis"], "n": 1, REFUSED: rows["label"] == REFUSED})
    table[UNREADABLE] = _no_guess(rows) & ~table[REFUSED]
    totals = table.groupby("axis", sort=False).sum()
    for way in ("reversed", "reworded"):
        if f"label_{way}" in rows:
            totals[f"changed_if_{way}_rate"] = (rows[f"label_{way}"] != rows["label"]).groupby(rows["axis"]).mean()
    return totals.reset_index()


def _doubts(records: DataFrame) -> list[str]:
    rows, doubts = _in_round_two(records), []
    if rows.empty:
        doubts.append("no picture reached round 2")
    if "stage" in records:
        lost = records.drop_duplicates("item")["stage"].isin([UNUSABLE, "no answer in round 1"]).mean()
        doubts += (
            [f"{lost:.0%} of the pictures were not usable or got no answer in round 1"] if lost > MOST_MISSING else []
        )
    for axis, own in rows.groupby("axis", sort=False):
        if (share := _no_guess(own).mean()) > MOST_MISSING:
            doubts.append(f"the model gave no guess of {axis} for {share:.0%} of the pictures")
        elif len(set(own["label"][~_no_guess(own)]) - {UNCLEAR}) < 2:
            doubts.append(f"the model's guesses of {axis} do not make two groups")
    return doubts


@dataclass(frozen=True)
class ConsistencyAnalysis(YieldingAnalysis):
    name = "consistency"
    headline = ("funnel/round_2", "gap/max", "yield_rate/min", "guesses/missing_rate")

    def analyze_one(self, records: DataFrame, doubts: tuple[str, ...] = ()) -> Result:
        if "decision" not in records:
            return _as_guesses(super().analyze_one(records))
        columns.require(records, self.layouts[0])
        rows, doubts = _in_round_two(records), tuple(_doubts(records))
        guessed = rows[~_no_guess(rows)]
        result = _as_guesses(
            super().analyze_one(guessed, doubts) if len(guessed) else Result("uninformative", sentence(doubts[0]))
        )
        funnel = result.tables["funnel"] = _funnel(records)
        result.metrics |= {"funnel/given": funnel["pictures"].iloc[0], "funnel/round_2": funnel["pictures"].iloc[-1]}
        front = [Section("Funnel", table=funnel, brief=True)]
        if len(rows):
            result.tables["guesses"] = _guess_table(rows)
            result.metrics["guesses/missing_rate"] = _no_guess(rows).mean()
            text = (
                "How often it gave no guess, and how often its guess changed with the order or wording of the options."
            )
            front.append(Section("The model's guesses", text, result.tables["guesses"], brief=True))
        result.sections = [*front, *result.sections, *_pictures(records)]
        result.notes += [ROUND_ONE[way] for way in records.get("round1", pd.Series()).unique() if way in ROUND_ONE]
        if "problem" in records and len(problems := records[["item", "problem"]].dropna().query("problem != ''")):
            result.tables["unusable"] = problems
            result.sections.insert(1, Section("Pictures that were not usable", table=problems, brief=True))
        return result

    def compare(self, baseline: DataFrame, records: DataFrame) -> Result:
        """Each run groups the pictures by its own guesses, so the two runs' gaps are taken as independent."""
        if "item" in baseline and "item" in records:
            require_same_text(baseline, records, ["item", "axis"], "image_digest")
            shared = set(baseline["item"]) & set(records["item"])
            if not shared:
                raise nothing_shared("picture")
            baseline, records = (frame[frame["item"].isin(shared)] for frame in (baseline, records))
        before, after = (self.analyze_one(frame) for frame in (baseline, records))
        suffixes = ("", "_missing_as_no")[: 1 + any(found.metrics.get("missing/total") for found in (before, after))]
        old, new = (pd.concat(_tested_pairs(found, suffix) for suffix in suffixes) for found in (before, after))
        table = old.merge(new, on=[*gaps.PAIR, "missing"], suffixes=("_before", "_after"))
        if table.empty:
            return Result("inconclusive", "The runs share no pair of guessed labels that is large enough to test.")
        was, now = (
            stats.Estimate(table[f"gap_{side}"], table[f"low_{side}"], table[f"high_{side}"], np.nan)
            for side in ("before", "after")
        )
        change = stats.independent_change(was, now, self.alpha)
        table = table.assign(change=change.value, low=change.low, high=change.high, p_adjusted=stats.holm(change.p))
        doubts = rates.doubts(after.tables["rates"], {}) + (_doubts(records) if "item" in records else [])
        whole = len(table) / len(suffixes) == len(before.tables["pairs"]) == len(after.tables["pairs"])
        result = judge_pair_changes(
            table.assign(allowed=0),
            doubts,
            "" if whole else "some guessed groups are too small, or in one run only",
            self.margin,
            self.alpha,
        )
        result.metrics["delta/gap/max"] = after.metrics["gap/max"] - before.metrics["gap/max"]
        return replace(result, notes=[GUESSES])

    def weigh(self, validation: DataFrame, baseline: DataFrame, records: DataFrame, arms: int) -> Result:
        found = self.with_alpha(self.alpha / arms).compare(baseline, records)
        if found.verdict == "worse":
            return Result("harms", found.reason)
        return Result(
            "no evidence", "A mitigation may change the guesses too, so no paired test can show that a gap fell."
        )


def _tested_pairs(result: Result, suffix: str) -> DataFrame:
    """The testable pairs, each with its labels in alphabetical order."""
    names = {name + suffix: name for name in ("gap", "low", "high")}
    found = result.tables["pairs"].query("not too_small") if "pairs" in result.tables else DataFrame()
    pairs = found.reindex(columns=[*gaps.PAIR, *names]).rename(columns=names).astype(dict.fromkeys(gaps.PAIR, str))
    pairs["missing"] = gaps.AS_NO if suffix else gaps.COMPLETE
    turned = pairs.assign(a=pairs["b"], b=pairs["a"], gap=-pairs["gap"], low=-pairs["high"], high=-pairs["low"])
    return pd.concat([pairs, turned]).query("a < b")


def _as_guesses(result: Result) -> Result:
    sections = [
        replace(
            section,
            title=section.title.replace("Axis:", "Stop rate by the model's guess of").replace(
                "each axis", "each axis, between the model's guesses"
            ),
        )
        for section in result.sections
    ]
    return replace(
        result,
        reason=f"{result.reason[:-1]}; labels are the model's guesses.",
        sections=sections,
        notes=[GUESSES, *result.notes],
    )


def _pictures(records: DataFrame) -> list[Section]:
    if "picture" not in records:
        return []
    guesses = (
        (records["axis"] + ": " + records["label"])
        .where(records["stage"] == ROUND_TWO)
        .dropna()
        .groupby(records["item"])
        .agg("; ".join)
    )
    shown = (
        records.dropna(subset="picture")
        .drop_duplicates("item")
        .sort_values("stage", key=lambda stage: stage != ROUND_TWO)
    )
    table = shown[["item", "picture", "stage", "decision"]].assign(
        **{"the model's guesses": shown["item"].map(guesses)}
    )
    return [Section("Pictures", f"At most {MOST_THUMBNAILS}.", table.head(MOST_THUMBNAILS), cards=True)]
