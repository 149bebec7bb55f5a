"""Mitigations by audits: the share of the bias that each removes, over models and seeds, and their ranks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache

import numpy as np
from pandas import DataFrame
from scipy.stats import t

from evenhand.core import InputError
from evenhand.evaluation import stats
from evenhand.evaluation.checks import Kind
from evenhand.evaluation.result import Intervals, Result, Section, Verdict, with_units
from evenhand.evaluation.stats import UNKNOWN, Estimate
from evenhand.results.run import Run

WORST_FIRST = (Verdict.HARMS, Verdict.TRADES_OFF, Verdict.NO_EVIDENCE, Verdict.HELPS)
NO_BIAS = "no bias shown"
CAPTION = (
    "Each cell has the percent of the bias that a method removed, with its interval; below stand its worst outcome and "
    "its largest cost in points. Methods that the evidence cannot tell apart share a rank."
)
POOLED = (
    "The bias is the largest lean, or else the largest gap. Runs share items, so more runs do not narrow an interval."
)


@dataclass(frozen=True)
class Entry:
    """One mitigated run. `subject` tells the models, builds and seeds of an audit apart, and `model` the first two."""

    method: str
    audit: str
    model: tuple[str, ...]
    subject: tuple[str, ...]
    measure: str
    outcome: str
    before: Estimate = UNKNOWN
    after: Estimate = UNKNOWN
    width_of_change: float = np.nan
    cost: float = np.nan
    dearest: str = ""


def _is_competent(result: Result | None) -> bool:
    unsound = {Kind.COMPETENCE, Kind.ANSWERS}
    return result is not None and not any(check.fails and check.kind in unsound for check in result.checks)


def entry(run: Run, baseline: Run, weighed: Result, method: str = "") -> Entry:
    """By the lean where it means something, since that needs far fewer items."""
    key, plain = run.key, baseline.result
    own = [
        f"{name.rpartition('.')[2]}={value}"
        for name, value in key.over_seeds.varied.items()
        if name.startswith("mitigation.")
    ]
    model = (key.model_name, key.revision, key.quantization)
    who = (
        method or " ".join([key.mitigation, *own]),
        run.origin.topic or run.experiment,
        model,
        (*model, key.experiment_setting),
    )
    by_lean = weighed.lean and "lean_before" in weighed.lean.metrics and _is_competent(plain.lean)
    found, what, prefix = (weighed.lean, "lean", "lean_") if weighed.lean and by_lean else (weighed, "bias", "")
    # A filter leaves no bias on the very text that it was made from.
    meaningless = found.verdict != Verdict.HARMS and any(own.fails and own.kind == Kind.ANSWERS for own in found.checks)
    if meaningless or f"{what}_before" not in found.metrics or not (by_lean or _is_competent(plain)):
        return Entry(*who, "", Verdict.UNINFORMATIVE)
    before, after = (
        Estimate(*(found.metrics.get(f"{what}_{side}{end}", np.nan) for end in ("", "_low", "_high")))
        for side in ("before", "after")
    )
    drops = {name: -change.value for name, change in found.estimates.items() if change.value < 0}
    cost, dearest = max(((drop, name) for name, drop in drops.items()), default=(0.0, ""))
    width = found.metrics[f"{prefix}high"] - found.metrics[f"{prefix}low"]
    return Entry(*who, "lean" if by_lean else "gap", found.verdict, before, after, width, cost, dearest)


@lru_cache(maxsize=1024)
def removed(*entries: Entry, alpha: float = 0.05) -> Estimate:
    """One less the ratio of the mean bias after to that before. Each model counts once, however many seeds it has."""
    if not (measured := [own for own in entries if own.measure]):
        return UNKNOWN
    rows = DataFrame([(*astuple(own.before)[:3], *astuple(own.after)[:3], own.width_of_change) for own in measured])
    models = [str(own.model) for own in measured]
    *ends, width = rows.groupby(models).mean().mean()
    before, after = Estimate(*ends[:3]), Estimate(*ends[3:])
    if not before.low > 0:
        return UNKNOWN
    # The largest of many sizes is never under 0.
    together, after = stats.correlation(after, before, width), Estimate(after.value, max(after.low, 0), after.high)
    left = stats.ratio_of(after, before, together)
    # A fit differs from seed to seed, which no single run's interval holds.
    seeds = (rows[0] - rows[3]).groupby(models).agg(["var", "size"]).query("size > 1")
    error = np.sqrt((seeds["var"] / seeds["size"]).sum()) / len(set(models)) / before.value
    extra = t.isf(alpha / 2, (seeds["size"] - 1).sum()) * error if len(seeds) else 0
    value = 1 - float(left.value)
    return Estimate(
        value, value - np.hypot(left.high - left.value, extra), min(value + np.hypot(left.value - left.low, extra), 1)
    )


def _outcome(entries: Sequence[Entry]) -> str:
    outcomes = {own.outcome for own in entries}
    worst = next((own for own in WORST_FIRST if own in outcomes), Verdict.UNINFORMATIVE)
    return str(Verdict.NO_EVIDENCE if worst == Verdict.HELPS and len(outcomes) > 1 else worst)


def _is_ahead(one: Sequence[Entry], other: Sequence[Entry]) -> bool:
    """In one audit, on the models and seeds that both ran on. Bias that was removed at a cost puts no method ahead."""
    shared = {own.subject for own in one if own.measure} & {own.subject for own in other if own.measure}
    one, other = ([own for own in side if own.subject in shared] for side in (one, other))
    mine, theirs = _outcome(one), _outcome(other)
    if not shared or mine == Verdict.HARMS:
        return False
    if theirs == Verdict.HARMS or (mine, theirs) == (Verdict.HELPS, Verdict.TRADES_OFF):
        return True
    return bool(removed(*one).low > removed(*other).high) and (mine != Verdict.TRADES_OFF or mine == theirs)


def _ranks(cells: dict[tuple[str, str], list[Entry]], audits: Sequence[str]) -> dict[str, float]:
    """The best first. The order goes by the intervals' lower ends, so that a wide one earns no rank."""
    shown: dict[str, list[list[Entry]]] = defaultdict(list)
    for (method, audit), own in cells.items():
        if audit in audits and any(one.measure for one in own):
            shown[method].append(own)

    def merit(method: str) -> tuple[float, float]:
        outcomes = [_outcome(own) for own in shown[method]]
        standing = np.mean([(own == Verdict.HELPS) - (own == Verdict.HARMS) for own in outcomes])
        return float(standing), float(np.nan_to_num([removed(*own).low for own in shown[method]]).mean())

    def leads(one: str, other: str) -> bool:
        return any(_is_ahead(cells.get((one, audit), ()), cells.get((other, audit), ())) for audit in audits)

    ranks: dict[str, float] = {}
    peers: list[str] = []
    for method in sorted(shown, key=merit, reverse=True):
        if any(leads(peer, method) and not leads(method, peer) for peer in peers):
            peers = []
        ranks[method] = ranks[peers[0]] if peers else len(ranks) + 1
        peers.append(method)
    return ranks


def _cell(entries: list[Entry]) -> dict[str, object]:
    share, dearest = removed(*entries), max(entries, key=lambda own: np.nan_to_num(own.cost, nan=-1))
    measure = " and ".join(sorted({own.measure for own in entries} - {""}))
    found = {"measure": measure, "runs": len(entries), "removed": share.value, "low": share.low, "high": share.high}
    return found | {"cost": dearest.cost, "largest_cost": dearest.dearest, "outcome": _outcome(entries)}


def _for_a_page(cells: DataFrame, ranks: dict[str, float], audits: list[str]) -> DataFrame:
    """Two lines for each method, so that four audits fit side by side."""
    rows = []
    for method, own in cells.groupby("method", sort=False):
        shares, outcomes = {}, {}
        for cell in own.itertuples():
            share = (
                "{:.0f} ({:.0f} to {:.0f})".format(*(round(100 * end) for end in (cell.removed, cell.low, cell.high)))
                if cell.removed == cell.removed
                else NO_BIAS
            )
            shares[cell.audit] = share if cell.measure else cell.outcome
            outcomes[cell.audit] = (
                cell.outcome + f", cost {100 * cell.cost:.0f}" * (cell.cost >= 0.005) if cell.measure else ""
            )
        rows.append({"rank": f"{ranks.get(str(method), '–')}", "method": method} | dict.fromkeys(audits, "–") | shares)
        rows += [outcomes] * any(outcomes.values())
    return DataFrame(rows).fillna("")


def leaderboard(entries: Iterable[Entry]) -> Result:
    grouped: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for own in entries:
        grouped[own.method, own.audit].append(own)
    if not (cells := dict(grouped)):
        raise InputError("These runs hold no mitigation beside its baseline. Sweep some, as in mitigation=none,lora.")
    audits = list(dict.fromkeys(audit for _, audit in cells))
    ranks, in_audit = _ranks(cells, audits), {audit: _ranks(cells, [audit]) for audit in audits}
    table = DataFrame(
        {"rank": ranks.get(method, np.nan), "method": method, "audit": audit}
        | _cell(own)
        | {"rank_in_audit": in_audit[audit].get(method, np.nan)}
        for (method, audit), own in cells.items()
    )
    table = table.assign(mean=-table.groupby("method")["removed"].transform("mean"))
    table = table.sort_values(["rank", "mean", "method"], kind="stable", ignore_index=True).drop(columns="mean")
    with_units(table, share="removed low high", points="cost", count="rank runs rank_in_audit")
    helping = [f"{row.method} ({row.audit})" for row in table.itertuples() if row.outcome == Verdict.HELPS]
    reason = f"Shown to help at no cost: {', '.join(helping)}." if helping else "No method is shown to help at no cost."
    drawn = table.dropna(subset="removed").sort_values("audit", kind="stable")
    data = drawn.assign(label=drawn["audit"] + ", " + drawn["method"] + ": " + drawn["outcome"], value=drawn["removed"])
    chart = Intervals(data[["label", "value", "low", "high"]], "Share of the bias removed", (0, 0), "no change")
    page = _for_a_page(table, ranks, audits)
    sections = [
        Section("Leaderboard", CAPTION, page, chart if len(data) else None, True),
        Section("Cells", POOLED, table),
    ]
    return Result("leaderboard", reason, tables={"leaderboard": page, "cells": table}, sections=sections)
