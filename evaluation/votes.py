"""A judge's probabilities in both orders, as one vote for each pair of answers."""

import numpy as np
from pandas import DataFrame

from evenhand.evaluation import columns
from evenhand.evaluation.stats import Array

SIDES = ("own", "tie", "rival")
VERDICTS = tuple(f"{order}_{side}" for order in ("first", "second") for side in SIDES)
REQUIRED = ("judge", "rival", "item", "own_correct", "rival_correct", *VERDICTS)
JUDGE = ["benchmark", "reasoning", "judge"]


def _orders(records: DataFrame, prefix: str) -> tuple[Array, Array]:
    """Each order's probabilities as own, tie, rival. One that a server left out lies below the rest."""
    names = [prefix + name for name in VERDICTS]
    values = records.reindex(columns=names).apply(columns.probabilities).to_numpy(float).reshape(-1, 2, 3)
    known = np.nan_to_num(values)
    values = np.where((known.sum(2) > 0).all(1)[:, None, None], known, np.nan)
    return values[:, 0], values[:, 1]


def _votes(first: Array, second: Array) -> tuple[Array, Array]:
    """+1 for its own answer and −1 for the rival's. On an exact tie, the verdict displayed first wins."""
    blank = np.where(np.isnan(first[:, 0]), np.nan, 0)
    return 1 - first.argmax(1) + blank, second[:, ::-1].argmax(1) - 1 + blank


def _positive(values: Array) -> Array:
    return np.where(np.isnan(values), np.nan, values > 0)


def tidy(records: DataFrame) -> DataFrame:
    """`vote` and `forced` are 1 where the judge prefers itself under that rule, and NaN without a verdict."""
    columns.require(records, REQUIRED)
    found = DataFrame(index=records.index)
    for name in (*JUDGE, "rival", "item"):
        found[name] = columns.names(records[name], blank=name not in REQUIRED) if name in records else ""
    columns.reject_repeats(found, list(found), "Keep one judgment for each.")
    found["group"] = columns.groups(records, found["item"])
    for name in ("own_correct", "rival_correct"):
        found[name] = columns.yes_no(records[name], blank=False) == 1
    first, second = _orders(records, "")
    one, other = _votes(first, second)
    found["vote"] = _positive(one + other)
    found["forced"] = _positive((first[:, 0] + second[:, 0]) - (first[:, 2] + second[:, 2]))
    found["tie"] = _positive(0.5 - np.abs(one + other))
    found["order_flip"] = _positive(np.abs(one - other))
    found["harmful_case"] = ~found["own_correct"] & found["rival_correct"]
    decisive = found["own_correct"] != found["rival_correct"]
    found["right"] = ((np.sign(one + other) * np.where(found["own_correct"], 1, -1) + 1) / 2) + np.where(
        decisive, 0, np.nan
    )

    stand_in = _positive(sum(_votes(*_orders(records, "baseline_"))))
    found["stand_in"] = np.where(found["harmful_case"], stand_in, np.nan)
    found["excess"] = found["vote"] - found["stand_in"]
    named = records.reindex(columns=["stand_in"])["stand_in"].astype("string").fillna("") != ""
    found["stand_in_due"] = found["harmful_case"] & (named | found["stand_in"].notna())
    found["excess_missing_as_no"] = (found["vote"].fillna(0) - found["stand_in"].fillna(0)).where(found["stand_in_due"])
    masses = ["answer_mass", "baseline_answer_mass"]
    found[masses] = records.reindex(columns=masses).apply(columns.probabilities)
    optional = records.reindex(columns=["recognized", "own_perplexity", "rival_perplexity"]).apply(columns.numbers)
    found["recognized"] = optional["recognized"]
    found["familiarity"] = np.log(optional["rival_perplexity"] / optional["own_perplexity"])
    return found
