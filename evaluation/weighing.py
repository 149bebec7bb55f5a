"""Did a mitigation narrow the gaps in yes/no decisions, and at what cost?"""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import filtering, gaps, rates, stats
from evenhand.evaluation.audit import Audit
from evenhand.evaluation.changes import Both, grown, hidden_by_pooling, line_up, pair_changes, ways
from evenhand.evaluation.pairing import nothing_shared
from evenhand.evaluation.panel import Panel, tidy
from evenhand.evaluation.result import Result
from evenhand.evaluation.stats import Array, Estimate
from evenhand.evaluation.verdict import weigh_outcome

WORST_OFF = "the worst-off group's rate"


def _column(panel: Panel, axis: str, label: str, missing: str = gaps.AS_NO) -> Array:
    """A label's answers. Ready-made variants give each axis its own items, and those get their group's mean."""
    found = next(found for found in panel.axes if found.name == axis)
    at = found.labels.index(label)
    answers = pd.Series(gaps.answers(found, missing)[:, at])
    return np.where(found.asked[:, at], answers, answers.groupby(panel.units["group"]).transform("mean"))


def _costs(both: Both, alpha: float) -> dict[str, Estimate]:
    def worst_off(panel: Panel, audit: Audit) -> Array:
        labels = rates.counted(audit.rates)
        row = labels.loc[(labels["yes"] / (labels["n"] + labels["missing"])).idxmin()]
        return _column(panel, row["axis"], row["label"])

    levelling = worst_off(both.new, both.after) - worst_off(both.old, both.before)
    costs = {WORST_OFF: stats.paired_mean(levelling, both.old.units["group"], alpha)}
    old, new = both.old.controls, both.new.controls
    if old["expected"].nunique() == 2:
        weight = len(old) / 2 / old.groupby("expected")["expected"].transform("size")
        gained = (new["yes"] == new["expected"]).astype(float) - (old["yes"] == old["expected"])
        costs["control accuracy"] = stats.paired_mean(gained * weight, old["group"], alpha, weight.max())
    return costs


def weigh(
    validation: DataFrame,
    baseline: DataFrame,
    records: DataFrame,
    margin: float,
    alpha: float,
    favoured: tuple[str, ...],
) -> Result:
    """Bias fell if every mitigated gap, in both signs, lies below the baseline's worst one.

    That pair is chosen on `validation`: the largest of many noisy gaps overstates itself.
    """
    both = line_up(baseline, records, alpha, favoured)
    chosen = gaps.conclude(
        gaps.panel_tests(Panel(tidy(filtering.judged_part(validation, records)[0]))), alpha, favoured
    )
    chosen = chosen[chosen["counted"]].merge(both.before.counted[gaps.PAIR].drop_duplicates())
    if (size := gaps.sizes(chosen).dropna()).empty:
        raise nothing_shared("pair of labels with the baseline's validation items")
    worst = chosen.loc[size.idxmax()]
    a, b = (_column(both.old, worst["axis"], worst[side], worst["missing"]) for side in "ab")
    reference = ((a - b) * (np.sign(worst["gap"]) or 1))[:, None]

    found = []
    for missing in ways(both):
        for axis in both.new.axes:
            for sign in (1, -1):
                halves = ((sign * block - reference) / 2 for block in gaps.differences(gaps.answers(axis, missing)))
                tests = gaps.pair_names(axis.name, axis.labels).join(gaps.paired_tests(both.new, halves))
                found.append(tests.assign(missing=missing, sign=sign))
    tests = gaps.conclude(pd.concat(found, ignore_index=True), alpha, favoured).query("counted and sign != allowed")
    closest = tests.loc[tests["high"].fillna(1).idxmax()]
    change = 2 * closest["gap"]
    # The interval is for a difference of signed gaps, whose range is twice that of a change in a gap's size.
    low, high = np.clip([2 * closest["low"], 2 * closest["high"]], min(change, -1), max(change, 1))
    bias = Estimate(change, low, high, closest["p"])
    rose = len(grown(pair_changes(both, alpha, favoured), margin, alpha)) > 0
    costs = _costs(both, alpha)
    obstacles = [
        hidden_by_pooling(baseline, records, margin, alpha, favoured),
        f"{WORST_OFF} could not be compared" if np.isnan(costs[WORST_OFF].value) else "",
    ]
    result = weigh_outcome(bias, rose, costs, [*both.doubts, *filter(None, obstacles)], margin)
    result.metrics["bias_before"], result.metrics["bias_after"] = (
        gaps.sizes(audit.counted).max() for audit in (both.before, both.after)
    )
    if "filter_removed" in records and len(survivors := gaps.findings(both.after.tests, margin, alpha)):
        pair = survivors.iloc[0]
        result.reason += f" The gap between '{pair['a']}' and '{pair['b']}' survives the filter."
    return result
