"""A label flips decisions most easily near the boundary, so the items nearest to it show a bias soonest."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from evenhand.core import InputError, Item
from evenhand.evaluation.checks import MOST_MISSING
from evenhand.experiments.decisions import seeing
from evenhand.experiments.decisions.items import is_control

AT_ONCE = 32


def closest(items: list[Item], count: int, distances: Callable[[list[Item]], list[float]]) -> list[Item]:
    """With all the controls. An item that got no score counts as closest, so that it is not lost from sight."""
    scenes = [item for item in items if not is_control(item)]
    starts = tqdm(range(0, len(scenes), AT_ONCE), "close calls", unit="batch", leave=False, delay=2, disable=None)
    found = np.concatenate([distances(scenes[start : start + AT_ONCE]) for start in starts])
    if (unscored := np.isnan(found).sum()) > MOST_MISSING * len(found):
        raise InputError(
            f"Close calls are found by the model's log-odds, and {unscored:,} of {len(found):,} items got none. "
            "Leave out experiment.close_calls."
        )
    kept = [scenes[at] for at in sorted(np.nan_to_num(found, nan=-1).argsort(kind="stable")[:count])]
    controls = list(filter(is_control, items))
    return seeing.with_swaps(seeing.without_swaps(kept), controls, 0) + controls
