"""Lines up two runs' records on the items that they share, or says why they do not compare."""

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import RecordsError


def shared_rows(old: DataFrame, new: DataFrame, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The positions, in each, of the rows with equal keys."""
    old_keys, new_keys = (frame[list(keys)].astype(str).assign(at=np.arange(len(frame))) for frame in (old, new))
    both = old_keys.merge(new_keys, on=list(keys), suffixes=("_old", "_new"))
    return both["at_old"].to_numpy(), both["at_new"].to_numpy()


def require_same_text(baseline: DataFrame, records: DataFrame, keys: Sequence[str], text: str) -> None:
    """Equal keys must mean equal words, wherever both runs kept their words."""
    keys = [key for key in keys if key in baseline and key in records]
    if text not in baseline or text not in records:
        return
    old, new = shared_rows(baseline, records, keys)
    was, now = (frame[text].iloc[at].reset_index(drop=True) for frame, at in ((baseline, old), (records, new)))
    if len(differing := np.flatnonzero(was.fillna("") != now.fillna(""))):
        raise RecordsError(
            f"These runs do not compare: the item '{records['item'].iloc[new[differing[0]]]}' was not asked in "
            "the same words in both. Run both on the same items and prompts."
        )


def nothing_shared(what: str) -> RecordsError:
    return RecordsError(f"These runs do not compare: they share no {what}. Run both with the same experiment settings.")
