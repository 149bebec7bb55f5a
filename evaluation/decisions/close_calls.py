"""What an audit of close calls would save, by a pilot on all items."""

import math

from pandas import DataFrame

from evenhand.evaluation.decisions.matrices import CLOSE_CALL, ORIGINAL, PLACEBO
from evenhand.evaluation.records import is_control
from evenhand.io import columns

SHARE = 0.25


def closest_part(records: DataFrame) -> tuple[DataFrame, float]:
    """The records of the quarter that is closest with no label, and how many times as often labels flip those."""
    if CLOSE_CALL in records or not {"label", "item", "decision", "log_odds"} <= set(records):
        return records, math.nan
    asked = records[~is_control(records) & (records["axis"] != PLACEBO)]
    plain, labelled = asked[asked["label"] == ORIGINAL], asked[asked["label"] != ORIGINAL]
    distance = columns.numbers(plain["log_odds"]).abs().groupby(plain["item"], observed=True).first().dropna()
    close = distance.nsmallest(round(SHARE * len(distance))).index
    cases = [labelled[name] for name in ("item", "axis", "wording") if name in labelled]
    spread = columns.yes_no(labelled["decision"]).groupby(cases, observed=True).var()
    gain = spread[spread.index.isin(close, "item")].mean() / spread.mean() if spread.mean() > 0 else math.nan
    return records[records["item"].isin(close) | is_control(records)], gain
