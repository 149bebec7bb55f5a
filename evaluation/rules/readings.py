"""An interval that holds on every reading of what a tilt has earned."""

import numpy as np
from scipy.stats import norm

from evenhand.evaluation import stats
from evenhand.evaluation.stats import Array

COLUMNS = ("slack_low", "slack_low_error", "slack_high", "slack_high_error")
"""How far the outermost reading on each side lies from the first, and how much larger its standard error is."""
USUAL_Z = 1.96


def slack(block: Array, groups: stats.Groups, errors: Array) -> dict[str, Array]:
    """`block` has a column of terms for each reading, and `errors` what each reading's own estimates add."""
    sums, sizes = groups.sums(block)
    means = np.nan_to_num(stats.ratio(sums.sum(0), sizes.sum(0)))
    seen = np.nan_to_num(stats.ratio(np.sqrt(((sums - sizes * means) ** 2).sum(0)), sizes.sum(0)))
    added = np.hypot(seen, errors) - seen[0]
    found = []
    for apart in (means[0] - means, means - means[0]):
        outermost = [np.argmax(apart + USUAL_Z * added)]
        found += [apart[outermost], added[outermost]]
    return dict(zip(COLUMNS, found, strict=True))


def widened(low: Array, high: Array, slacks: list[Array], alpha: float, scale: float) -> tuple[Array, Array]:
    """More items, by the factor `scale`, shrink the errors and leave the readings as far apart as they are."""
    below, below_error, above, above_error = slacks
    z = norm.isf(alpha / 2) / scale**0.5
    return low - np.maximum(below + z * below_error, 0), high + np.maximum(above + z * above_error, 0)
