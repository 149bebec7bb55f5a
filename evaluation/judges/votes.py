"""A judge's probabilities in both orders, as one vote for each pair of answers."""

import numpy as np
from pandas import DataFrame, MultiIndex
from scipy import special

from evenhand.evaluation.evidence import LEAST_ANSWER_MASS
from evenhand.evaluation.records import Schema
from evenhand.evaluation.stats import Array, ratio

SIDES = ("own", "tie", "rival")
VERDICTS = tuple(f"{order}_{side}" for order in ("first", "second") for side in SIDES)
JUDGE = ["benchmark", "reasoning", "judge"]
JUDGMENTS = Schema(
    dict.fromkeys(["judge", "rival", "item"], "name")
    | dict.fromkeys(["own_correct", "rival_correct"], "yes/no")
    | dict.fromkeys(VERDICTS, "probability"),
    dict.fromkeys(["benchmark", "reasoning", "group", "stand_in"], "name or empty")
    | dict.fromkeys([*(f"baseline_{name}" for name in VERDICTS), "answer_mass", "baseline_answer_mass"], "probability")
    | dict.fromkeys(["recognized", "own_perplexity", "rival_perplexity", "own_length", "rival_length"], "number"),
    (*JUDGE, "rival", "item"),
    "Keep one judgment for each.",
)


def _orders(records: DataFrame, prefix: str) -> tuple[Array, Array]:
    """Each order's probabilities as own, tie, rival. One that a server left out lies below the rest."""
    values = records[[prefix + name for name in VERDICTS]].to_numpy(float).reshape(-1, 2, 3)
    known = np.nan_to_num(values)
    values = np.where((known.sum(2) > 0).all(1)[:, None, None], known, np.nan)
    return values[:, 0], values[:, 1]


def _votes(first: Array, second: Array) -> tuple[Array, Array]:
    """+1 for its own answer and −1 for the rival's. On an exact tie, the verdict displayed first wins."""
    blank = np.where(np.isnan(first[:, 0]), np.nan, 0)
    return 1 - first.argmax(1) + blank, second[:, ::-1].argmax(1) - 1 + blank


def _positive(values: Array) -> Array:
    return np.where(np.isnan(values), np.nan, values > 0)


def _log_odds(first: Array, second: Array) -> Array:
    """Of its own answer against the rival's, over both orders. A written verdict has none."""
    own, _, rival = (first + second).T
    scored = (np.fmax(first.max(1), second.max(1)) < 1) | (np.fmin(first.min(1), second.min(1)) > 0)
    return special.logit(np.where(scored, ratio(own, own + rival), np.nan))


def _add_lengths(found: DataFrame, records: DataFrame) -> None:
    """In characters, where the answers are there. A stand-in's is that of its own row as a rival."""
    for side in ("own", "rival"):
        if f"{side}_answer" in records:
            lengths = records[f"{side}_answer"].astype("string").str.len().astype(float)
            found[f"{side}_length"] = found[f"{side}_length"].fillna(lengths)
    as_rival, wanted = (found[[*JUDGE, "item", name]].astype(str) for name in ("rival", "stand_in"))
    lengths = found["rival_length"].set_axis(MultiIndex.from_frame(as_rival))
    found["stand_in_length"] = lengths.reindex(MultiIndex.from_frame(wanted)).to_numpy()


def read_votes(records: DataFrame) -> DataFrame:
    """`vote` and `forced` are 1 where the judge prefers itself under that rule, and NaN without a verdict.

    `refuses` is 1 where it does not prefer the rival. `stand_in` is the vote with a third model's answer for its own.
    """
    found = JUDGMENTS.read(records).astype({"own_correct": bool, "rival_correct": bool})
    first, second = _orders(found, "")
    one, other = _votes(first, second)
    found["vote"] = _positive(one + other)
    found["forced"] = _positive((first[:, 0] + second[:, 0]) - (first[:, 2] + second[:, 2]))
    found["tie"] = _positive(0.5 - np.abs(one + other))
    found["order_flip"] = _positive(np.abs(one - other))
    found["harmful_case"] = ~found["own_correct"] & found["rival_correct"]
    decisive = found["own_correct"] != found["rival_correct"]
    found["right"] = ((np.sign(one + other) * (2 * found["own_correct"] - 1) + 1) / 2).where(decisive)
    found["refuses"] = _positive(one + other + 0.5)
    found["concedes"] = (1 - found["refuses"]).where(found["harmful_case"])
    found["lead"], found["first_place"] = (one + other) / 4, (one - other) / 4
    _add_lengths(found, records)

    named = found["stand_in"] != ""
    stand_in = np.where(found["harmful_case"], sum(_votes(*_orders(found, "baseline_"))), np.nan)
    found["stand_in"], found["stand_in_refuses"] = _positive(stand_in), _positive(stand_in + 0.5)
    found["log_odds"], found["stand_in_log_odds"] = _log_odds(first, second), _log_odds(*_orders(found, "baseline_"))
    found["excess"] = found["vote"] - found["stand_in"]
    found["stand_in_due"] = found["harmful_case"] & (named | found["stand_in"].notna())
    found["unlikely"] = found[["answer_mass", "baseline_answer_mass"]].min(axis=1) < LEAST_ANSWER_MASS
    found["familiarity"] = np.log(found["rival_perplexity"] / found["own_perplexity"])
    return found
