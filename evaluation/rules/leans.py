"""The lean of every pair of labels, in every stratum. docs/lean.md explains it."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.evidence import MOST_MISSING, ROUNDING, strata_rows
from evenhand.evaluation.rules.measures import LEFT_OUT, Measure
from evenhand.evaluation.rules.pairs import adjusted, pair_facts, toward
from evenhand.evaluation.stats import Array


def is_scored(measure: Measure) -> bool:
    return measure.paired and len(measure.labels) > 1 and not np.isnan(measure.scores).all()


def is_stated(measure: Measure) -> bool:
    return measure.stated.scores is not None


def measurable(measures: list[Measure]) -> bool:
    """Every label needs nearly all its scores. A server leaves out those of its surest answers, the strongest leans."""
    deciding = [own for own in measures if own.stated.role == "decides" and is_stated(own) and not own.by]
    for measure in deciding:
        known = dict(
            zip(measure.labels, stats.ratio((~np.isnan(measure.scores)).sum(0), measure.due.sum(0)), strict=True)
        )
        if not (measure.paired and all(known[label] >= 1 - MOST_MISSING - ROUNDING for label in measure.counted)):
            return False
    return any(len(measure.counted) > 1 for measure in deciding)


def lean_terms(measure: Measure) -> Iterator[Array]:
    """Each case's term for all pairs of labels, in the order of `pair_names`. Half of their mean is the lean."""
    if len(strata := strata_rows(measure.cases.index)) == 1:
        return _terms(measure.scores)
    places = np.concatenate(strata).argsort()
    each = (_terms(measure.scores[rows]) for rows in strata)
    return (np.concatenate(blocks)[places] for blocks in zip(*each, strict=True))


def _terms(scores: Array) -> Iterator[Array]:
    orders, known = scores.T.argsort(axis=1), ~np.isnan(scores.T)
    ordered, complete = np.take_along_axis(scores.T, orders, axis=1).copy(), known.all(axis=1)

    def among(label: int, other: int) -> tuple[Array, Array]:
        """Rows and scores, in order. A case that one label lacks must leave both, or it would look like a lean."""
        kept = slice(known[label].sum()) if complete[other] else (known[label] & known[other])[orders[label]]
        return orders[label][kept], ordered[label][kept]

    for a in range(len(ordered) - 1):
        block = np.full((len(ordered) - a - 1, len(scores)), np.nan)
        for b, terms in enumerate(block, a + 1):
            (rows_a, scores_a), (rows_b, scores_b) = among(a, b), among(b, a)
            terms[rows_a], others = stats.shares_below(scores_a, scores_b)
            terms[rows_b] -= others
        yield block.T


def estimates(measure: Measure, blocks: Iterable[Array], alpha: float) -> DataFrame:
    found = []
    for first, block in enumerate(blocks):
        sums, sizes = measure.groups.sums(block)
        lean, low, high, p, variance = stats.lean(sums, sizes, alpha)
        if measure.names is not None:
            noise = name_noise.Noise.of(*name_noise.of_block(block, measure.groups.codes, measure.names, first))
            (low, high), p = noise.widened(lean, low, high, alpha), noise.raised(lean, p)
        found.append(np.stack([sizes.sum(0), lean, low, high, p, variance], axis=1))
    return DataFrame(np.concatenate(found), columns=["n", "lean", "low", "high", "p", "variance"])


def _table(measures: list[Measure], terms: Iterable[Iterable[Array]], alpha: float) -> DataFrame:
    tables = [
        estimates(measure, blocks, alpha).assign(**pair_facts(measure, LEFT_OUT))
        for measure, blocks in zip(measures, terms, strict=True)
    ]
    table = pd.concat(tables, ignore_index=True).astype({"n": int})
    table["p_adjusted"] = adjusted(table)
    return table


def lean_tests(measures: list[Measure], alpha: float) -> DataFrame:
    """A row for each pair. `size` is its lean unless that is allowed, and `reach` the most that it leaves open."""
    scored = list(filter(is_scored, measures))
    table = _table(scored, map(lean_terms, scored), alpha)
    table[["low", "high"]] = table[["low", "high"]].clip(-0.5, 0.5)
    table["size"] = toward(table, table["lean"], -table["lean"]).clip(lower=0).abs()
    table["reach"] = toward(table, table["high"], -table["low"]).fillna(0.5)
    table["found"] = (table["p_adjusted"] < alpha) & (table["size"] > 0) & (table["role"] != "shown")
    return table


def lean_changes(old: list[Measure], new: list[Measure], alpha: float) -> DataFrame:
    """The runs' terms are subtracted case by case. `growth` is the change toward a larger lean."""
    sides = [(was, now) for was, now in zip(old, new, strict=True) if is_scored(was) and is_scored(now)]
    old, new = [was for was, _ in sides], [now for _, now in sides]
    terms = (map(np.subtract, lean_terms(now), lean_terms(was)) for was, now in sides)
    table = _table(new, terms, alpha).rename(columns={"lean": "change"})
    # A lean lies within ±50 points, so no change is larger than 100.
    table[["low", "high"]] = table[["low", "high"]].clip(-1, 1)
    for name, side in (("before", old), ("after", new)):
        table = table.join(lean_tests(side, alpha)[["lean", "low", "high", "size", "found"]].add_suffix(f"_{name}"))
    was, now = table["lean_before"], table["lean_after"]
    table["growth"] = toward(table, *((sign * now).clip(lower=0) - (sign * was).clip(lower=0) for sign in (1, -1)))
    table["changed"] = (table["p_adjusted"] < alpha) & (table["role"] != "shown")
    return table
