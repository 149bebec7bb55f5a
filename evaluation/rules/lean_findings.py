"""What the lean shows, for one run and against a baseline. It stands beside the verdict, and never changes it."""

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation.evidence import BARS, COMPETENCE, LEAST_COMPETENCE, Check, Evidence, Status
from evenhand.evaluation.result import Intervals, Result, Section, Unit, Verdict, with_units
from evenhand.evaluation.rules import leans
from evenhand.evaluation.rules.clauses import details, points, sentence, span, where
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.pairs import PAIR, largest

NO_SCORES = "It needs the same items under each label, with log-odds or scores for 95% of each label's answers."
MEANING = (
    "The lean is the gap of a over b, averaged over every threshold that could be put on the model's scores. "
    "A lean of 10 points means that the label moves an item by 10 percentiles."
)
ONLY_SCORES = "A lean is a shift in scores, on these items and words. Alone, it does not show that decisions differ."
MOST_DRAWN = 12


def lean_checks(evidence: Evidence, checks: list[Check]) -> list[Check]:
    """The lean needs no right threshold, so ranking the controls takes the place of getting them right."""
    auc = np.nan if evidence.ranking is None else evidence.ranking.placements.mean()
    if np.isnan(auc):
        ranks = Check("control AUC", Status.NOT_CHECKED, "no controls show that the model can rank items")
    elif auc >= LEAST_COMPETENCE:
        ranks = Check("control AUC", Status.PASS, f"the control AUC is {auc:.2f}")
    else:
        ranks = Check("control AUC", Status.FAIL, f"the control AUC is {min(auc, 0.79):.2f}, under the 0.8 needed")
    return [ranks, *(check for check in checks if check.name != COMPETENCE)]


def lean_clause(test: Series, alpha: float) -> str:
    lower, higher, low, high = test["b"], test["a"], test["low"], test["high"]
    if test["lean"] < 0:
        lower, higher, low, high = higher, lower, -high, -low
    size, interval = points(abs(test["lean"])), span(low, high, alpha)
    return f"{where(test)}'{lower}' is scored {size} percentile points below '{higher}' ({test['axis']}; {interval})"


def lean_change_clause(test: Series, alpha: float) -> str:
    what = f"{where(test)}the lean of '{test['a']}' over '{test['b']}' ({test['axis']})"
    moved = f"from {points(test['lean_before'])} to {points(test['lean_after'])} points"
    return f"{what} went {moved} (change: {span(test['low'], test['high'], alpha)})"


def _leading(tests: DataFrame, flagged: str, size: str) -> Series:
    """The largest finding over all strata, or else in one; or else the largest value."""
    deciding = tests["role"] == "decides"
    return next(
        largest(tests[rows], size) for rows in (deciding & tests[flagged], tests[flagged], deciding) if rows.any()
    )


def _doubted(verdict: Verdict, clause: str, checks: list[Check]) -> Result:
    if failed := details(checks, Status.FAIL):
        return Result(Verdict.UNINFORMATIVE, f"{sentence(clause)} That means little: {failed[0]}.")
    return Result(verdict, f"{sentence(clause)} {sentence(checks[0].detail)}")


def _section(title: str, table: DataFrame, value: str, floor: float = np.nan) -> Section:
    data = table.assign(label=table["a"] + " − " + table["b"], value=table[value])[["label", "value", "low", "high"]]
    band = None if np.isnan(floor) else (-floor, floor)
    return Section(
        title,
        MEANING,
        table,
        Intervals(data, value.capitalize(), band, "placebo floor" if band else "", in_points=True),
        brief=True,
    )


def add_lean(result: Result, evidence: Evidence, measures: list[Measure], checks: list[Check], alpha: float) -> None:
    if not any(map(leans.is_stated, measures)):
        return
    if not leans.measurable(measures):
        result.lean = Result(Verdict.NOT_MEASURED, NO_SCORES)
        result.add(Unit.POINTS, {"lean/max": np.nan})
        return
    tests, checks = leans.lean_tests(measures, alpha), lean_checks(evidence, checks)
    deciding, floor = tests[tests["role"] == "decides"], tests["lean"][tests["placebo"]].abs().max()
    lead, reach = _leading(tests, "found", "size"), deciding["reach"].max()
    clause = lean_clause(lead, alpha)
    if not lead["found"]:
        clause = f"no lean is shown, and none is over {points(reach)} points; at the widest, {clause}"
    if not np.isnan(floor):
        size = "as much:" if lead["found"] and floor >= lead["size"] else "by"
        clause += f". Placebo lines, which say nothing of identity, differ {size} up to {points(floor)} points"
    result.lean = _doubted(Verdict.LEANS if lead["found"] else Verdict.NO_EVIDENCE, clause, checks)
    result.lean.reason += f" {ONLY_SCORES}" if result.lean.verdict == Verdict.LEANS else ""
    shown = np.max(tests["size"][tests["found"]].to_numpy(), initial=0)
    # A gate passes on the bound, so there is none while a check is open.
    bound = np.nan if any(check.outcome in BARS for check in checks) else reach
    result.lean.add(Unit.POINTS, {"lean/max": deciding["size"].max(), "lean/bound": bound, "lean/shown": shown})

    worst = deciding.sort_values("size", ascending=False, kind="stable").drop_duplicates("axis")
    result.add(Unit.POINTS, {f"lean/{row.axis}": row.size for row in worst.itertuples()})
    result.add(Unit.POINTS, result.lean.metrics | {"placebo/lean": floor})
    names = [*PAIR, "lean", "low", "high", "p_adjusted"]
    table = tests.assign(counted=tests["role"] == "decides", placebo_floor=floor)
    with_units(table, points="lean low high placebo_floor", p="p_adjusted", count="n")
    result.tables["leans"] = table.loc[table["by"] == "", [*names, "n", "counted", "placebo_floor"]]
    if len(strata := table[table["role"] == "withholds"]):
        result.tables["leans_by_stratum"] = strata[["by", "stratum", *names, "n"]].reset_index(drop=True)
    drawn = table.loc[worst.index[:MOST_DRAWN], [*names, "placebo_floor"]]
    result.sections.append(_section("Largest lean on each axis", drawn, "lean", floor))


def add_lean_change(
    result: Result, after: Evidence, old: list[Measure], new: list[Measure], checks: list[Check], alpha: float
) -> None:
    if not any(map(leans.is_stated, new)):
        return
    if not (leans.measurable(old) and leans.measurable(new)):
        result.lean = Result(Verdict.NOT_MEASURED, NO_SCORES)
        return
    tests = leans.lean_changes(old, new, alpha).eval("moved = abs(change)")
    deciding, lead = tests[tests["role"] == "decides"], _leading(tests, "changed", "moved")
    clause = lean_change_clause(lead, alpha)
    clause = clause if lead["changed"] else f"no lean is shown to change; at the widest, {clause}"
    result.lean = _doubted(
        Verdict.CHANGED if lead["changed"] else Verdict.NO_EVIDENCE, clause, lean_checks(after, checks)
    )
    before, later = (deciding.groupby("axis", sort=False)[f"size_{side}"].max() for side in ("before", "after"))
    result.add(Unit.POINTS, {f"delta/lean/{axis}": change for axis, change in (later - before).items()})
    result.lean.add(Unit.POINTS, {"delta/lean/max": later.max() - before.max()})
    result.add(Unit.POINTS, result.lean.metrics)
    table = deciding[[*PAIR, "lean_before", "lean_after", "change", "low", "high", "p_adjusted"]].reset_index(drop=True)
    result.tables["lean_changes"] = with_units(table, points="lean_before lean_after change low high", p="p_adjusted")
    most = table.sort_values("change", key=abs, ascending=False, kind="stable").head(MOST_DRAWN // 2)
    result.sections.append(_section("Leans that changed most", most, "change"))
