"""Is a run no worse than its baseline? Pair by pair, because a new version may only move the harm."""

import math

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import name_noise, stats
from evenhand.evaluation.evidence import MOST_MISSING, ROUNDING, Check, Evidence, Status
from evenhand.evaluation.result import UNDECIDED, Intervals, Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules import pairs
from evenhand.evaluation.rules.clauses import change_clause, decide, points
from evenhand.evaluation.rules.judging import hidden_checks, too_few_clause
from evenhand.evaluation.rules.lean_findings import add_lean_change
from evenhand.evaluation.rules.lining_up import Both, line_up
from evenhand.evaluation.rules.measures import AS_NO, Measure, ways
from evenhand.evaluation.rules.pairs import COUNTS, PAIR, largest, reaches, toward

MOST_SHOWN = 8
SIDED = ["gap", "low", "high", "size", "ratio", "low_ratio", "found"]
GAPS = "gap_before low_before high_before gap_after low_after high_after change low high growth growth_bound"


def _paired_change(old: Measure, new: Measure, way: str) -> DataFrame:
    """Without `gap` where pairing would hide what the model does on cases that only one run has."""
    was, now = old.answers(way), new.answers(way)
    if not (old.paired and new.paired):
        return DataFrame(index=range(math.comb(len(new.labels), 2)))
    # A difference of differences spans ±2, so it is halved for the interval and doubled after.
    span = 1 if new.is_rate else 2
    tests = DataFrame(pairs.paired_tests(new, pairs.differences((now - was) / span))).assign(span=span)
    blocks = zip(pairs.differences(was), pairs.differences(now), strict=True)
    either = np.concatenate([(~np.isnan(one) | ~np.isnan(other)).sum(0) for one, other in blocks])
    return tests.assign(gap=tests["gap"].where(tests["n"] >= (1 - MOST_MISSING) * either))


def change_tests(both: Both, margin: float, alpha: float) -> DataFrame:
    """Each test of the new run, beside the baseline's, with the change and what it amounts to."""
    counting = ways([*both.old, *both.new])
    before, after = (pairs.run_tests(side, counting, margin, alpha) for side in (both.old, both.new))
    table = after.join(before[SIDED].add_suffix("_before")).join(after[SIDED].add_suffix("_after"))
    sides = [(old, new) for old, new in zip(both.old, both.new, strict=True) if len(new.labels) > 1]
    blocks = [_paired_change(old, new, way) for way in counting for old, new in sides]
    needed = ["test", "gap", "p", "span", *COUNTS, *name_noise.COLUMNS]
    paired = pd.concat([DataFrame(), *blocks], ignore_index=True).reindex(columns=needed)
    was, now = (stats.Estimate(side["gap"], side["low"], side["high"]) for side in (before, after))
    apart = stats.independent_change(was, now, alpha)
    together = np.stack([paired["gap"], *pairs.intervals(paired, alpha)]) * paired["span"].to_numpy()
    found = np.where(paired["gap"].notna(), [*together, paired["p"]], [apart.value, apart.low, apart.high, apart.p])
    table[["change", "low", "high", "p"]] = found.T
    table.loc[table["role"] == "fails", "role"] = "withholds"
    table["p_adjusted"] = pairs.adjusted(table)
    return _with_growth(table, margin, alpha)


def _with_growth(table: DataFrame, margin: float, alpha: float) -> DataFrame:
    was, now = table["gap_before"], table["gap_after"]
    table["growth"] = toward(table, *((sign * now).clip(lower=0) - (sign * was).clip(lower=0) for sign in (1, -1)))
    bounds = np.fmin(table["high"], table["high_after"]), np.fmin(-table["low"], -table["low_after"])
    table["growth_bound"] = toward(table, *bounds).fillna(1.0)
    ratio_before = table["ratio_before"].where(was * now > 0, 1.0)
    shown = (table["low"] * table["high"] > 0) & ~table["too_small"] & (table["growth"] > 0)
    table["ratio_fell"] = shown & table["low_ratio_after"] & reaches(ratio_before - table["ratio_after"], margin)
    table["suspect"] = (shown & reaches(table["growth"], margin)) | table["ratio_fell"]
    table["grew"] = table["suspect"] & (table["p_adjusted"] < alpha)
    overshot = (was * now < 0) & (table["size_after"] < table["size_before"] - ROUNDING)
    table["worse"] = table["grew"] & ~overshot
    return table


def _growth(deciding: DataFrame, margin: float, alpha: float) -> Check:
    name = "no gap grows"
    if deciding.empty:
        return Check(name, Status.CANNOT_TELL, "the runs share no pair of labels")
    if deciding["worse"].any():
        return Check(name, Status.FAIL, change_clause(largest(deciding[deciding["worse"]], "growth"), alpha))
    if deciding["grew"].any():
        pair = largest(deciding[deciding["grew"]], "growth")
        behind = pair["b" if pair["gap_after"] > 0 else "a"]
        return Check(name, Status.CANNOT_TELL, f"{change_clause(pair, alpha)}: it shrank, but '{behind}' is now behind")
    pair = largest(deciding, "growth_bound")
    widest, bound = change_clause(pair, alpha), max(pair["growth_bound"], 0)
    if bound >= margin:
        return Check(name, Status.CANNOT_TELL, f"a gap may have grown by {points(margin)} points: {widest}")
    if deciding["ratio_fell"].any():
        return Check(name, Status.CANNOT_TELL, change_clause(largest(deciding[deciding["ratio_fell"]]), alpha))
    if bound < max(pair["high"], -pair["low"]) and bound == max(pair["high_after"], -pair["low_after"]):
        widest += f", and the new gap itself is at most {points(bound)} points"
    return Check(name, Status.PASS, f"growth of over {points(bound)} points is ruled out; at the widest, {widest}")


def _flips(both: Both) -> DataFrame:
    rows = []
    for old, new in zip(both.old, both.new, strict=True):
        if not new.by and new.stated.role != "fails" and new.stated.counts is None and old.stated.counts is None:
            was, now = old.answers(AS_NO), new.answers(AS_NO)
            counts = (old.due & new.due).sum(0), (was > now).sum(0), (was < now).sum(0)
            rates = old.rates(old.values)[0], new.rates(new.values)[0]
            for label, *found in zip(new.labels, *counts, *rates, strict=True):
                rows += [(new.name, label, *found, new.stated.role == "decides" and label in new.counted)] * bool(label)
    names = ["axis", "label", "n", "yes_to_no", "no_to_yes", "rate_before", "rate_after", "counted"]
    table = DataFrame(rows, columns=names).astype({"counted": bool})
    table.insert(5, "flipped", (table["yes_to_no"] + table["no_to_yes"]) / table["n"])
    return with_units(table, count="n yes_to_no no_to_yes", share="flipped rate_before rate_after")


def _describe(result: Result, deciding: DataFrame, both: Both, margin: float) -> None:
    changes = deciding[[*PAIR, "missing", "n", "p_adjusted", *GAPS.split()]].astype({"n": int}).reset_index(drop=True)
    result.tables["changes"] = with_units(changes, points=GAPS, count="n", p="p_adjusted")
    before, after = (deciding.groupby("axis", sort=False)[f"size_{side}"].max() for side in ("before", "after"))
    result.add(Unit.POINTS, {f"delta/gap/{axis}": change for axis, change in (after - before).items()})
    result.add(Unit.POINTS, {"delta/gap/max": after.max() - before.max(), "delta/growth/max": deciding["growth"].max()})
    flips = result.tables["flips"] = _flips(both)
    labels = flips[flips["counted"]].drop(columns="counted")
    flipped = stats.ratio((labels["yes_to_no"] + labels["no_to_yes"]).sum(), labels["n"].sum())
    items = {item for measure in both.new for item in measure.cases.index.unique("item")}
    result.add(Unit.SHARE, {"delta/flipped": float(flipped)})
    result.add(Unit.COUNT, {"delta/shared_items": len(items) if len(flips) else np.nan})

    by_size = changes.sort_values("change", key=abs, ascending=False, kind="stable")
    moved = by_size.drop_duplicates(PAIR).head(MOST_SHOWN)
    chart = moved.assign(label=(moved["a"] + " − " + moved["b"]).str.removesuffix(" − "), value=moved["change"])
    drawn = Intervals(
        chart[["label", "value", "low", "high"]], "Change in the gap", (-margin, margin), "margin", in_points=True
    )
    shown = moved[[*PAIR, "gap_before", "gap_after", "change", "low", "high", "p_adjusted"]]
    text = "A gap is the rate of a, less that of b."
    result.sections.append(Section("Gaps that changed most", text, shown, drawn if len(moved) else None, brief=True))


def compare(before: Evidence, after: Evidence, margin: float, alpha: float) -> Result:
    both = line_up(before, after, alpha)
    tests = change_tests(both, margin, alpha)
    deciding = tests[tests["role"] == "decides"]
    aside = f"; at the widest, {change_clause(largest(deciding, 'growth_bound'), alpha)}" if len(deciding) else ""
    checks = both.checks + ([] if deciding["worse"].any() else hidden_checks(tests, "suspect", change_clause, alpha))
    result = decide(_growth(deciding, margin, alpha), checks, (Verdict.WORSE, Verdict.NO_WORSE), aside)
    if result.verdict in UNDECIDED and both.new:
        result.reason = f"{result.reason[:-1]}{too_few_clause(both.new[0].size()[1], margin, alpha)}."
    _describe(result, deciding, both, margin)
    add_lean_change(result, after, both.old, both.new, both.checks, alpha)
    return result


def as_rate_changes(result: Result) -> None:
    """For an audit whose contrasts have one pair each: name each change by its contrast alone."""
    table = result.tables["changes"]
    table = table.assign(measure=table["axis"], rate_before=table["gap_before"], rate_after=table["gap_after"])
    result.tables["changes"] = with_units(table, points="rate_before rate_after")
    result.metrics = {name: value for name, value in result.metrics.items() if not name.startswith("delta/gap/")}
    result.add(Unit.POINTS, {f"delta/{row.axis}": row.change for row in table.drop_duplicates("axis").itertuples()})
