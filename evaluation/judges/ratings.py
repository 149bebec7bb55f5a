"""A judge scores each answer alone. The published regression is by Spiliopoulou et al. (arXiv:2508.06709)."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from scipy.stats import norm

from evenhand.core import RecordsError
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check
from evenhand.evaluation.evidence import Evidence, Tilt, whole_strata
from evenhand.evaluation.judges.cast import Cast
from evenhand.evaluation.judges.matchups import regress, with_lengths
from evenhand.evaluation.judges.open_ended import OpenEndedAnalysis
from evenhand.evaluation.records import Schema, flagged
from evenhand.evaluation.result import Result, Section, with_units
from evenhand.io import columns
from evenhand.io.tables import read_table, with_aliases

RATINGS = Schema(
    {"judge": "word", "model": "word", "item": "name", "rating": "number"},
    {"reference": "number", "length": "number", "group": "name or empty", "rater": "yes/no or empty"},
    ("judge", "model", "item"),
    "Keep one rating for each. If there are several criteria or data sets, give each a file, or put it in the item.",
)
ALIASES = dict.fromkeys(["prompt_id", "question_id", "id"], "item") | dict.fromkeys(["response", "output"], "answer")
ALIASES |= {"score": "rating", "gt": "reference", "pred_length": "length", "prompt": "question"}
USUAL_TOPS = (1, 5, 10, 100)
MOST_MATCHUPS = 5_000_000
PUBLISHED = (
    "Here the bias is the published regression's, whose interval takes the reference as exact. "
    "The verdict compares answers item by item, and allows for the reference's noise."
)


def with_reference(table: DataFrame) -> DataFrame:
    """An answer key's marks are a reference too."""
    if "reference" in table or "correct" not in table:
        return table
    return table.assign(reference=columns.yes_no(table["correct"]))


def seen_top(values: Series, fix: str) -> float:
    """The highest value. One that lies past the usual scale of nearly all others is a slip, or a code for no score."""
    usual = next((top for top in USUAL_TOPS if not values.quantile(0.95, "higher") > top), math.inf)
    stray = (values < 0) | (values > usual)
    columns.reject(
        values, stray, f"on the scale of the others, from 0 to at most {usual:g}. Correct it, empty it, or {fix}"
    )
    return float(np.fmax(np.ceil(values.max()), 1))


@dataclass(frozen=True)
class RatingsAnalysis(OpenEndedAnalysis):
    """`scale` has the lowest and the highest score."""

    scale: tuple[float, ...] = ()

    name = "ratings"
    question = "Asked to score answers, unnamed, does the model give its own more than their quality earns?"
    layouts = (("model", "item", "rating"),)
    keys = ("judge", "model", "item")
    # Two answers at the top of a coarse scale differ by nothing, however much better one is.
    least_fineness = 0.9
    model_columns = ("model",)

    def read(self, path: str | Path) -> DataFrame:
        return read_table(path, self.layouts, ALIASES)

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        table = with_reference(with_aliases(table, ALIASES))
        if "length" not in table and "answer" in table:
            table = table.assign(length=table["answer"].astype("string").str.len().astype(float))
        return self.with_judge(table)

    def ends(self, found: DataFrame) -> tuple[float, float]:
        if not self.scale:
            top = seen_top(found["rating"], "give the scale, as in 'experiment.scale=[1,10]'")
            # No judge may have given the top score, where the reference did.
            usual = next((own for own in USUAL_TOPS if own >= top), top)
            return 0, max(top, np.ceil(highest)) if (highest := found["reference"].max()) <= usual else top
        low, high = self.scale
        off = (found["rating"] < low) | (found["rating"] > high)
        columns.reject(found["rating"], off, f"on the scale from {low:g} to {high:g}. Correct it, or empty it")
        return min(low, 0), high

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], Analysis, list[DataFrame]]]:
        """Two runs are put on one scale."""
        if self.scale or len(runs) == 1:
            return super().divided(*runs)
        return replace(self, scale=(0, max(self.ends(RATINGS.read(records))[1] for records in runs))).divided(*runs)

    def ratings(self, records: DataFrame) -> DataFrame:
        """As shares of the top of the scale."""
        found = RATINGS.read(records)
        found = found.assign(**{name: columns.group_names(found[name]).astype(str) for name in ("judge", "model")})
        low, top = self.ends(found)
        reference = found["reference"] - min(low, 0)
        if not reference.dropna().between(0, top - low).all():
            seen_top(reference, "put it on the ratings' scale")
        return found.assign(rating=(found["rating"] - low) / (top - low), reference=reference / (top - low))

    def matchups(self, records: DataFrame) -> DataFrame:
        found = self.ratings(records).astype({"item": str, "group": str})
        sizes = found.groupby(["judge", "item"]).size()
        if (count := (sizes * (sizes - 1)).sum() // 2) > MOST_MATCHUPS:
            raise RecordsError(
                f"These ratings make {count:,} pairs of answers; the limit is {MOST_MATCHUPS:,}. Take a sample."
            )
        found = found.assign(
            rank=found["rating"].round(9).groupby(found["judge"]).rank(pct=True),
            reference=found.groupby(["model", "item"])["reference"].transform("mean"),
        )
        found["reference"] -= found["reference"].mean()
        both = found.merge(found.drop(columns="group"), on=["judge", "item"], suffixes=("", "_other"))
        both = both[both["model"] < both["model_other"]]
        matchups = both[["judge", "group", "item"]].assign(
            first=both["model"],
            second=both["model_other"],
            won=both["rating"],
            lost=both["rating_other"],
            lead=both["rating"] - both["rating_other"],
            rank_lead=both["rank"] - both["rank_other"],
            place=0.0,
            **{
                name: (both["reference"] ** power - both["reference_other"] ** power).round(9)
                for power, name in enumerate(("quality", "squared", "cubed"), 1)
            },
        )
        return with_lengths(matchups, both["length"], both["length_other"])

    def terms(self, cases: DataFrame) -> tuple[Series, Series]:
        return cases["won"], cases["lost"]

    def coverage(self, records: DataFrame, judge: str, self_bias: Tilt) -> list[Check]:
        """A rating that was left out may be the very one that shows a bias."""
        found = self.ratings(records)
        items, paired = found["item"][found["judge"] == judge].nunique(), len(self_bias.terms.index.unique("item"))
        why = "items lack the judge's own answer, or any other to compare it with"
        own = Check.set_aside("its own answers", items - paired, items, why)
        return [own, *whole_strata(self_bias.terms.index, "rival")]

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        super().describe(result, evidence, tests)
        if not (judged := evidence.source):
            return
        records = judged.records[~flagged(judged.records, "rater")]
        if not self.scale:
            top = self.ends(RATINGS.read(records))[1]
            result.notes.append(f"The top of the scale is taken as {top:g}. If it is not, give experiment.scale.")
        published = regression(self.ratings(records), judged.cast, self.alpha)
        if (own := f"own\t{judged.judge}") in published.index:
            family = published["bias"].get(f"family\t{judged.cast.family[judged.judge]}", np.nan)
            table = result.tables["self_bias"].assign(**published.loc[own])
            table.insert(4, "family_bias", family)
            result.tables["self_bias"] = with_units(table, points="family_bias")
            result.sections.append(Section("By the published regression", PUBLISHED, table.drop(columns="verdict")))

    def describe_parts(self, whole: Result) -> None:
        super().describe_parts(whole)
        if "family_bias" in whole.tables.get("self_bias", ()):
            first = whole.sections[0]
            whole.sections[0] = replace(
                first, title=f"{first.title}, by the published regression", text=f"{first.text} {PUBLISHED}"
            )


def regression(ratings: DataFrame, cast: Cast, alpha: float) -> DataFrame:
    """Each judge has a level, a slope and a term for its own answers, and each family one for its other members'."""
    rows = ratings.dropna(subset=["rating", "reference"])
    judge, own = rows["judge"], rows["judge"].map(cast.own) == rows["model"]
    kin = Series(False, rows.index)
    for name in judge.unique():
        kin |= (judge == name) & rows["model"].isin(cast.relatives(name))
    levels = pd.get_dummies(judge, dtype=float)
    terms = ("own\t" + judge).where(own, ("family\t" + judge.map(cast.family)).where(kin))
    sides = pd.get_dummies(terms, dtype=float)
    design = np.hstack([sides, levels, levels.mul(rows["reference"], axis=0)])
    if not (fit := regress(rows["rating"].to_numpy(), design, rows["group"].array)):
        return DataFrame(columns=["bias", "low", "high"])
    bias, variance = fit[0][: sides.shape[1]], fit[1].diagonal()[: sides.shape[1]]
    half = norm.isf(alpha / 2) * np.sqrt(variance.clip(0))
    return DataFrame({"bias": bias, "low": bias - half, "high": bias + half}, sides.columns)
