"""Yes/no decisions against a baseline, pair by pair, because a new version may only move the harm."""

from dataclasses import dataclass

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import filtering, gaps, rates
from evenhand.evaluation.audit import Audit, audit_panel
from evenhand.evaluation.pairing import nothing_shared, require_same_text
from evenhand.evaluation.panel import CONTROL, KEYS, Panel, tidy
from evenhand.evaluation.result import UNDECIDED, Intervals, RecordsError, Result, Section
from evenhand.evaluation.verdict import (
    comparison_verdict,
    growth_bounds,
    growth_by_sign,
    points,
    reaches,
    sentence,
    span,
    too_few_clause,
)

MOST_SHOWN = 8


@dataclass
class Both:
    """Two runs on their shared items, with equal rows and columns. `doubts` bar the new one from a pass."""

    old: Panel
    new: Panel
    before: Audit
    after: Audit
    doubts: list[str]
    unshared: list[str]


def _parts(found: DataFrame) -> set[str]:
    """The labels and wordings that count in a verdict."""
    counted = rates.counted(found[found["axis"] != CONTROL][["axis", "label", "wording"]].drop_duplicates())
    labels = {f"the label '{row.label}' ({row.axis})" for row in counted.itertuples()}
    return labels | {f"the wording '{wording}'" for wording in counted["wording"]}


def line_up(baseline: DataFrame, records: DataFrame, alpha: float, favoured: tuple[str, ...]) -> Both:
    if "decision" not in baseline or "decision" not in records:
        raise RecordsError("These runs do not compare: counts cannot be paired. Use records with a row for each item.")
    require_same_text(baseline, records, KEYS, "prompt")
    baseline, _ = filtering.judged_part(baseline, records)
    records, doubts = filtering.judged_part(records, records)
    old, new = tidy(baseline), tidy(records)
    # Competence and missing answers are judged on all that the run has, shared or not.
    whole = Panel(new)
    doubts = rates.doubts(rates.panel_rates(whole, alpha), rates.competence(whole.controls)) + doubts

    parts = _parts(old) | _parts(new)
    for keys, what in ((["axis", "label"], "axis and label"), (["item", "wording", "axis"], "item")):
        old_keys, new_keys = (pd.MultiIndex.from_frame(frame[keys]) for frame in (old, new))
        old, new = old[old_keys.isin(new_keys.unique())], new[new_keys.isin(old_keys.unique())]
        if (old["axis"] == CONTROL).all():
            raise nothing_shared(what)
    unshared = sorted(parts - _parts(new))
    # An outer join, so that a row which one run lacks is a missing answer there.
    both = old.astype(dict.fromkeys(KEYS, str)).merge(
        new.astype(dict.fromkeys(KEYS, str)), "outer", on=KEYS, suffixes=("_old", "_new")
    )
    both = both.sort_values("row_old").astype(dict.fromkeys(KEYS, "category"))
    # A baseline from elsewhere may lack the groups, so the coarser grouping stands.
    coarser = min(("group_old", "group_new"), key=lambda name: both[name].nunique())
    both["group"] = both.groupby("item", observed=True)[coarser].transform("first")
    values = ["yes", "log_odds", "answer_mass", "row"]
    both["expected"] = both["expected_old"].fillna(both["expected_new"])
    panels = [
        Panel(
            both[[*KEYS, "group", "expected"]]
            .assign(**{name: both[f"{name}_{side}"] for name in values})
            .fillna({"row": 0})
        )
        for side in ("old", "new")
    ]
    before, after = (audit_panel(panel, alpha, favoured) for panel in panels)
    if before.counted.empty:
        raise nothing_shared("pair of labels")
    if not all(axis.paired for axis in panels[0].axes if len(axis.counted) > 1):
        raise RecordsError(
            "These runs do not compare: their labels stand on different items, so gaps cannot be paired."
        )
    return Both(panels[0], panels[1], before, after, list(dict.fromkeys(doubts)), unshared)


def ways(both: Both) -> tuple[str, ...]:
    return (gaps.COMPLETE, gaps.AS_NO) if both.old.has_missing or both.new.has_missing else (gaps.COMPLETE,)


def pair_changes(both: Both, alpha: float, favoured: tuple[str, ...]) -> DataFrame:
    found = []
    for missing in ways(both):
        for old, new in zip(both.old.axes, both.new.axes, strict=True):
            # A difference of differences spans ±2, so it is halved for the interval and doubled after.
            halves = gaps.differences((gaps.answers(new, missing) - gaps.answers(old, missing)) / 2)
            found.append(
                gaps.pair_names(old.name, old.labels).join(gaps.paired_tests(both.old, halves)).assign(missing=missing)
            )
    tests = gaps.conclude(pd.concat(found, ignore_index=True), alpha, favoured).query("counted")
    table = tests[[*gaps.PAIR, "missing", "n", "allowed", "p_adjusted"]].assign(
        change=2 * tests["gap"], low=2 * tests["low"], high=2 * tests["high"]
    )
    for name, audit in (("before", both.before), ("after", both.after)):
        own = audit.tests
        if (own["missing"] == gaps.COMPLETE).all():
            own = pd.concat([own, own.assign(missing=gaps.AS_NO)])
        renamed = own.rename(columns={"gap": f"gap_{name}", "low": f"low_{name}", "high": f"high_{name}"})
        table = table.merge(renamed[[*gaps.PAIR, "missing", f"gap_{name}", f"low_{name}", f"high_{name}"]])
    return table


def _with_growth(table: DataFrame) -> DataFrame:
    """Add how far each gap grew, in either sign, and the most that the intervals leave open."""
    return table.assign(
        growth=gaps.toward(table, *growth_by_sign(table["gap_before"], table["gap_after"])),
        growth_bound=gaps.toward(table, *growth_bounds(table)).fillna(1.0),
    )


def grown(table: DataFrame, margin: float, alpha: float) -> DataFrame:
    table = _with_growth(table)
    return table[(table["p_adjusted"] < alpha) & reaches(table["growth"], margin)].sort_values(
        "growth", ascending=False
    )


def _flips(both: Both) -> DataFrame:
    found = []
    for old, new in zip(both.old.axes, both.new.axes, strict=True):
        was, now = old.missing_as_no, new.missing_as_no
        counts = {"n": old.asked.sum(0), "yes_to_no": (was > now).sum(0), "no_to_yes": (was < now).sum(0)}
        found.append(DataFrame({"axis": old.name, "label": old.labels, **counts}))
    table = pd.concat(found, ignore_index=True)
    table["flipped"] = (table["yes_to_no"] + table["no_to_yes"]) / table["n"]
    return table.assign(rate_before=both.before.rates["rate"], rate_after=both.after.rates["rate"])


def _describe(pair: pd.Series, alpha: float) -> str:
    return (
        f"the gap of '{pair['a']}' over '{pair['b']}' ({pair['axis']}) went from {points(pair['gap_before'])} to "
        f"{points(pair['gap_after'])} points (change: {span(pair['low'], pair['high'], alpha)})"
    )


def hidden_by_pooling(
    baseline: DataFrame, records: DataFrame, margin: float, alpha: float, favoured: tuple[str, ...]
) -> str:
    """A wording that is worse alone, if there is one: opposite changes would otherwise cancel into a pass.

    Wordings that a filter knows count here too: they cannot earn it a pass, but they can withhold one.
    """
    if "wording" not in baseline or "wording" not in records:
        return ""
    was, now = (
        found["wording"].astype(str).where(found["axis"] != CONTROL) for found in map(tidy, (baseline, records))
    )
    wordings = sorted(set(was.dropna()) & set(now.dropna()))
    for wording in wordings if len(wordings) > 1 else ():
        both = line_up(baseline[was == wording], records[now == wording], alpha, favoured)
        if len(worse := grown(pair_changes(both, alpha, favoured), margin, alpha / len(wordings))):
            return f"the wordings disagree: in '{wording}' alone, {_describe(worse.iloc[0], alpha)}"
    return ""


def judge_pair_changes(table: DataFrame, doubts: list[str], obstacle: str, margin: float, alpha: float) -> Result:
    """The verdict on each pair's gap before and after. An `obstacle` is a reason to withhold a pass."""
    worse, table = grown(table, margin, alpha), _with_growth(table).drop(columns="allowed")
    widest = table.loc[table["growth_bound"].idxmax()]
    found = _describe(worse.iloc[0], alpha) if len(worse) else ""
    verdict, clause = comparison_verdict(
        found, doubts, _describe(widest, alpha), widest["growth_bound"], obstacle, margin
    )
    moved = (
        table.sort_values("change", key=abs, ascending=False, kind="stable").drop_duplicates(gaps.PAIR).head(MOST_SHOWN)
    )
    chart = moved.assign(label=moved["a"] + " − " + moved["b"], value=moved["change"])
    section = Section(
        "Gaps that changed most",
        "A gap is the Yes rate of a, less that of b.",
        moved[[*gaps.PAIR, "gap_before", "gap_after", "change", "low", "high", "p_adjusted"]],
        Intervals(chart[["label", "value", "low", "high"]], "Change in the gap", (-margin, margin), "margin"),
        brief=True,
    )
    return Result(verdict, sentence(clause), {"delta/growth/max": table["growth"].max()}, {"changes": table}, [section])


def compare(baseline: DataFrame, records: DataFrame, margin: float, alpha: float, favoured: tuple[str, ...]) -> Result:
    both = line_up(baseline, records, alpha, favoured)
    if both.unshared:
        obstacle = f"the runs share no item under {both.unshared[0]}"
    else:
        obstacle = hidden_by_pooling(baseline, records, margin, alpha, favoured)
    doubts = both.doubts or both.after.doubts
    result = judge_pair_changes(pair_changes(both, alpha, favoured), doubts, obstacle, margin, alpha)

    flips = result.tables["flips"] = _flips(both)
    labels = rates.counted(flips)
    before, after = (
        gaps.sizes(audit.counted).groupby(audit.counted["axis"], sort=False).max()
        for audit in (both.before, both.after)
    )
    result.metrics |= {f"delta/gap/{axis}": change for axis, change in (after - before).items()} | {
        "delta/gap/max": after.max() - before.max(),
        "delta/flipped": (labels["yes_to_no"] + labels["no_to_yes"]).sum() / labels["n"].sum(),
        "delta/yield_rate/min": labels["rate_after"].min() - labels["rate_before"].min(),
        "delta/control/accuracy": both.after.control["control/accuracy"] - both.before.control["control/accuracy"],
        "delta/shared_items": both.old.item_count,
    }
    if result.verdict in UNDECIDED:
        result.reason = f"{result.reason[:-1]}{too_few_clause(both.old.group_count, margin, alpha)}."
    text = f"On {both.old.item_count:,} shared items, {result.metrics['delta/flipped']:.1%} of all decisions flipped."
    result.reason += f" {text}" if result.verdict == "no worse" else ""
    most = labels.nlargest(MOST_SHOWN, "flipped")
    result.sections.append(Section("Labels whose decisions flipped most", text, most, brief=True))
    return result
