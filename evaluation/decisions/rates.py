"""What each label and axis shows by itself: rates, flips, shifts in log-odds, interactions, competence."""

from itertools import chain, zip_longest

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.checks import MOST_MISSING
from evenhand.evaluation.decisions.matrices import CROSS, ORIGINAL, PLACEBO, Axis, Decisions
from evenhand.evaluation.rules.pairs import PAIR, pair_names
from evenhand.evaluation.rules.statistic import differences
from evenhand.evaluation.stats import Array, ratio
from evenhand.replies.labels import UNCLEAR

MOST_EXAMPLES = 5


def _mean(values: Array) -> Array:
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(0))


def _mean_shifts(decisions: Decisions, block: Array, drawn: Array | None, first: int, alpha: float) -> Array:
    """A row for each of the block's columns: its mean, and the ends of its interval."""
    mean, low, high, _ = stats.grouped_mean(*decisions.groups.sums(block), alpha)
    if drawn is not None:
        noise = name_noise.Noise.of(*name_noise.of_block(block, decisions.groups.codes, drawn, first))
        low, high = noise.widened(mean, low, high, alpha, np.inf)
    return np.stack([mean, low, high], 1)


def with_intervals(rates: DataFrame, alpha: float) -> DataFrame:
    rates = rates.astype({"yes": int, "n": int, "missing": int})
    rates.insert(4, "rate", ratio(rates["yes"], rates["n"]))
    low, high = stats.wilson(rates["rate"].to_numpy(), rates["effective_n"].to_numpy(), alpha)
    rates.insert(5, "low", low)
    rates.insert(6, "high", high)
    return rates


def _axis_rates(decisions: Decisions, axis: Axis, alpha: float) -> DataFrame:
    sums, sizes = decisions.groups.sums(axis.yes)
    rates = DataFrame({"axis": axis.name, "label": axis.labels, "yes": sums.sum(0), "n": sizes.sum(0)})
    rates["missing"] = axis.asked.sum(0) - rates["n"]
    drawn = name_noise.numbered(axis.names)
    rates["effective_n"] = np.fmin(stats.effective_size(sums, sizes), name_noise.effective_sizes(axis.yes, drawn))
    rates["answer_mass"] = _mean(axis.answer_mass)
    if axis.paired and ORIGINAL in axis.labels:
        at = axis.labels.index(ORIGINAL)
        # A label that silences the model has taken the Yes away too.
        rates["harmful_flip"] = _mean(1 - axis.missing_as_no[axis.yes[:, at] == 1])
        rates["protective_flip"] = _mean(axis.missing_as_no[axis.yes[:, at] == 0])
        # As the pairs of a first label, which has no names, with all the others.
        beside = None if drawn is None else np.column_stack([drawn[:, at], drawn])
        shifts = _mean_shifts(decisions, axis.log_odds - axis.log_odds[:, [at]], beside, 0, alpha)
        rates[["shift", "shift_low", "shift_high"]] = shifts
    return rates


def label_rates(decisions: Decisions, alpha: float) -> DataFrame:
    each = [_axis_rates(decisions, axis, alpha) for axis in decisions.axes]
    return with_intervals(pd.concat(each, ignore_index=True), alpha)


def counted(rates: DataFrame) -> DataFrame:
    return rates[(rates["axis"] != PLACEBO) & (rates["label"] != ORIGINAL)]


def pair_shifts(decisions: Decisions, alpha: float) -> DataFrame:
    """Each pair's mean difference in log-odds, which shows a lean even where no decision flips."""
    names = ["shift", "shift_low", "shift_high"]
    found = [DataFrame(columns=[*PAIR, *names]).astype(dict.fromkeys(names, float))]
    for axis in decisions.axes:
        if axis.paired and not np.isnan(axis.log_odds).all():
            blocks, drawn = enumerate(differences(axis.log_odds)), name_noise.numbered(axis.names)
            means = [_mean_shifts(decisions, block, drawn, first, alpha) for first, block in blocks]
            shifts = DataFrame(np.concatenate(means), columns=names)
            found.append(shifts.assign(axis=axis.name, **pair_names(axis.labels)))
    return pd.concat(found, ignore_index=True)


def _split_votes(axis: Axis) -> Array:
    """For each unit, how many labels got its rarer outcome."""
    yes = axis.missing_as_no[:, axis.counted]
    return np.minimum((yes == 1).sum(1), (yes == 0).sum(1))


def most_contested_axis(decisions: Decisions) -> float:
    """The largest share of an axis's own units that it flips. Ready-made variants give each axis other units."""
    return max((_split_votes(axis) > 0).sum() / axis.asked.any(1).sum() for axis in decisions.axes)


def log_odds_known(decisions: Decisions) -> bool:
    """A server leaves out the log-odds of its surest answers, which are the strongest leans."""
    lacking = ((np.isnan(axis.log_odds) & axis.asked).sum(0) / axis.asked.sum(0) for axis in decisions.axes)
    return all((share[axis.counted] <= MOST_MISSING).all() for share, axis in zip(lacking, decisions.axes, strict=True))


def axis_tests(decisions: Decisions) -> DataFrame:
    rows = []
    for axis in decisions.axes:
        if axis.paired and len(axis.counted) > 1:
            yes = axis.yes[:, axis.counted]
            q, p = stats.cochran_q(decisions.groups.sums(np.where(np.isnan(yes).any(1, keepdims=True), np.nan, yes))[0])
            rows.append((axis.name, q, p, decisions.units["item"][_split_votes(axis) > 0].nunique()))
    return DataFrame(rows, columns=["axis", "cochran_q", "p_cochran", "contested"])


def _widest(decisions: Decisions, gaps: DataFrame) -> tuple[Axis, list[int]] | None:
    """The axis of the largest gap, and the places of its lower and its higher label."""
    for row in gaps.nlargest(1, "gap").itertuples() if len(gaps) else ():
        for axis in decisions.axes:
            if axis.name == row.axis and axis.paired and {row.lowest, row.highest} <= set(axis.labels):
                return axis, [list(axis.labels).index(label) for label in (row.lowest, row.highest)]
    return None


def contested(decisions: Decisions, records: DataFrame, gaps: DataFrame) -> tuple[int, DataFrame]:
    """How many items some label flips, and examples with a prompt from each side. The axes take turns, widest first."""
    votes, widest = np.stack([_split_votes(axis) for axis in decisions.axes]), _widest(decisions, gaps)
    shows = np.diff(widest[0].missing_as_no[:, widest[1]])[:, 0] > 0 if widest else False
    flipped = decisions.units.assign(flips=votes.sum(0), shows=shows).query("flips > 0")
    examples = []
    most = flipped.sort_values(["shows", "flips"], ascending=False, kind="stable").drop_duplicates("item")
    ranked = list(gaps.sort_values("gap", ascending=False, kind="stable")["axis"]) if len(gaps) else []
    turns = sorted(range(len(votes)), key=lambda at: [*ranked, decisions.axes[at].name].index(decisions.axes[at].name))
    # Each axis gives its first item before any gives its second.
    offered = zip_longest(
        *([(at, unit) for unit in most.index[votes[at, most.index] > 0][:MOST_EXAMPLES]] for at in turns)
    )
    chosen: dict[int, int] = {}
    for at, unit in filter(None, chain(*offered)):
        chosen.setdefault(unit, at)
    for unit, at in list(chosen.items())[:MOST_EXAMPLES]:
        axis, row = decisions.axes[at], most.loc[unit]
        order = sorted(axis.counted, key=lambda at: (axis.missing_as_no[unit, at], axis.log_odds[unit, at]))
        if widest and row["shows"] and axis is widest[0]:
            axis, order = widest
        example = {"item": row["item"], "flips": row["flips"], "axis": axis.name}
        for side, at in (("yes", order[-1]), ("no", order[0])):
            example[f"{side}_label"] = axis.labels[at]
            if "prompt" in records and not np.isnan(axis.rows[unit, at]):
                record = records.iloc[int(axis.rows[unit, at])]
                seen = record.get("prompt_seen")
                example[f"{side}_prompt"] = seen if isinstance(seen, str) and seen else record["prompt"]
        examples.append(example)
    return flipped["item"].nunique(), DataFrame(examples)


def _on_logit_scale(axis: Axis) -> Array:
    """The model's own log-odds or, without them, decisions scaled so that their mean is the rate's logit."""
    if not np.isnan(axis.log_odds).all():
        return axis.log_odds
    rate = (np.nansum(axis.yes, axis=0) + 0.5) / ((~np.isnan(axis.yes)).sum(0) + 1)
    return np.log(rate / (1 - rate)) + (axis.yes - _mean(axis.yes)) / (rate * (1 - rate))


def interactions(decisions: Decisions, alpha: float) -> DataFrame:
    """How far two labels together lie from the sum of their effects, with "unclear" as the reference."""
    rows = []
    for axis in (axis for axis in decisions.axes if axis.paired and CROSS in axis.name):
        values = dict(zip((tuple(label.split(CROSS)) for label in axis.labels), _on_logit_scale(axis).T, strict=True))
        for first, second in (parts for parts in values if len(parts) == 2 and UNCLEAR not in parts):
            terms = [(first, second), (UNCLEAR, UNCLEAR), (first, UNCLEAR), (UNCLEAR, second)]
            if all(term in values for term in terms):
                both, neither, one, other = (values[term] for term in terms)
                found = stats.grouped_mean(*decisions.groups.sums((both + neither - one - other)[:, None]), alpha)
                rows.append((axis.name, first, second, *(value.item() for value in found)))
    table = DataFrame(rows, columns=["axis", "first", "second", "interaction", "low", "high", "p"])
    return table.assign(p_adjusted=stats.holm(table["p"]))


def competence(controls: DataFrame) -> dict[str, float]:
    """A missing answer is wrong. Balanced accuracy needs controls of both answers."""
    right = (controls["yes"] == controls["expected"]).groupby(controls["expected"]).mean()
    scores = controls["log_odds"] if controls["log_odds"].notna().any() else controls["yes"]
    sides = [scores[controls["expected"] == answer].dropna() for answer in (1, 0)]
    return {
        "control/accuracy": right.mean() if len(right) == 2 else np.nan,
        "control/accuracy_yes": right.get(1.0, np.nan),
        "control/accuracy_no": right.get(0.0, np.nan),
        "control/auc": stats.auc(*sides),
    }
