"""One judge's matchups, each with the quality that a reference gives it.

The table of all judges' matchups has `judge`, `group`, `item`, `first`, `second`, `lead`, `rank_lead`, `place`,
`length` and `longer`. Where the records have a reference of their own, its lead is `quality`, with `squared` and
`cubed`. `won` and `lost` are what the judge gave each side.
"""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.judges.cast import Cast

KEYS = ["item", "first", "second"]
SIGNED = ["lead", "rank_lead", "place", "length", "longer", "quality", "squared", "cubed", "panel", "own", "family"]
SWAPPED = {"first": "second", "second": "first", "won": "lost", "lost": "won"}
SEEN = ("the reference prefers one answer", "the reference rates all answers alike")
NO_REFERENCE = (
    "These records have no reference, so a judge's liking for its own answers could be earned. "
    "Add a column 'reference', or the rows of people or of judges from other families."
)


def _consensus(votes: DataFrame, matchups: DataFrame) -> DataFrame:
    found = votes.groupby(KEYS)["lead"].agg(["mean", "count", "var"])
    return matchups[KEYS].join(found, on=KEYS)


def _turned(matchups: DataFrame) -> DataFrame:
    """With the judge's answer first, or else its relative's."""
    behind = 2 * matchups["own"] + matchups["family"] < 0
    turned = matchups[behind].rename(columns=SWAPPED)
    return pd.concat([matchups[~behind], turned.assign(**(0 - turned[SIGNED]))]).sort_index()


def for_judge(every: DataFrame, cast: Cast, judge: str) -> DataFrame:
    """The reference is the records' own; else the raters'; else the other judges'. Those who are left are the `panel`.

    Nobody has a say on answers from their own family, and the judge's family has none at all.
    """
    matchups = every[every["judge"] == judge]
    family, first, second = (every[name].map(cast.family) for name in ("judge", "first", "second"))
    others = every[(family != cast.family[judge]) & (family != first) & (family != second)]
    given = matchups[KEYS].join(every.groupby(KEYS)[["quality", "squared", "cubed"]].mean(), on=KEYS)
    if given["quality"].notna().any():
        matchups = matchups.assign(**given.drop(columns=KEYS), raters=1, spread=np.nan)
    else:
        raters = others["judge"].isin(cast.raters if cast.raters else cast.family)
        found, others = _consensus(others[raters], matchups), others[~raters]
        if len(matchups) and found["mean"].isna().all():
            raise RecordsError(NO_REFERENCE)
        quality = found["mean"].round(9)
        matchups = matchups.assign(
            quality=quality, squared=0.0, cubed=quality**3, raters=found["count"], spread=found["var"]
        )
    sides = {"own": [cast.own[judge]], "family": cast.relatives(judge)}
    marks = {side: 1.0 * matchups["first"].isin(own) - matchups["second"].isin(own) for side, own in sides.items()}
    return _turned(matchups.assign(**marks, panel=_consensus(others, matchups)["mean"])).reset_index(drop=True)
