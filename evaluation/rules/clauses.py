"""Puts tests and checks into words."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation.evidence import BARS, Check, Status
from evenhand.evaluation.result import PASSES, Result, Section, Verdict
from evenhand.evaluation.rules.measures import AS_NO, AS_YES

CHECK = ["check", "outcome", "detail"]
COUNTING = {AS_NO: ", counting a missing answer as No", AS_YES: ", counting a missing answer as Yes"}


def points(value: float) -> str:
    return f"{100 * value + 0:.1f}".replace("-0.0", "0.0").replace("nan", "?")


def span(low: float, high: float, alpha: float) -> str:
    if np.isnan([low, high]).any():
        return "no interval can be given"
    return f"{100 * (1 - alpha):.3g}% interval {points(low)} to {points(high)}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].removesuffix('.')}."


def as_clause(text: str) -> str:
    return text[:1].lower() + text[1:]


def where(test: Series) -> str:
    return f"the {test['by']}s disagree: for '{test['stratum']}' alone, " if test["by"] else ""


def gap_clause(test: Series, alpha: float) -> str:
    """Such as: 'a' gets a Yes 12.0 points less often than 'b' (gender; 95% interval 8.0 to 16.0)."""
    fewer, more, low, high = test["b"], test["a"], test["low"], test["high"]
    counting = COUNTING.get(test["missing"], "")
    if np.isnan(test["gap"]):
        return f"'{more}' and '{fewer}' ({test['axis']}) share no answered item" if fewer else f"{more} has no case"
    if test["test"] == "rate":
        return f"{test['outcome']} in {test['gap']:.1%} of {test['n']:,.0f} cases ({span(low, high, alpha)}{counting})"
    if test["gap"] < 0:
        fewer, more, low, high = more, fewer, -high, -low
    ratio = f"; a ratio of {np.floor(100 * test['ratio'] + 1e-6) / 100:.2f}" if test["low_ratio"] else ""
    about = f"{test['axis']}; {span(low, high, alpha)}{counting}{ratio}"
    # A comma keeps a score apart from the gap.
    outcome = test["outcome"] + "," * test["outcome"][-1:].isdigit()
    return f"'{fewer}' {outcome} {points(abs(test['gap']))} points less often than '{more}' ({about})"


def change_clause(test: Series, alpha: float) -> str:
    what = f"the gap of '{test['a']}' over '{test['b']}' ({test['axis']})" if test["b"] else f"the rate {test['axis']}"
    if np.isnan(test["change"]):
        return f"the runs share no case of {what}"
    ratio = f"; their ratio fell to {test['ratio']:.2f}" if test["ratio_fell"] else ""
    change = f"change: {span(test['low'], test['high'], alpha)}{COUNTING.get(test['missing'], '')}{ratio}"
    return f"{what} went from {points(test['gap_before'])} to {points(test['gap_after'])} points ({change})"


def details(checks: list[Check], outcome: Status) -> list[str]:
    return [check.detail for check in checks if check.outcome == outcome]


def conclusion(verdict: str, clause: str, checks: list[Check]) -> Result:
    rows = [(check.name, str(check.outcome), sentence(check.detail)) for check in checks]
    table = DataFrame(rows, columns=CHECK)
    text = "A pass needs every check to hold. One that was not checked does not bar it, and shows nothing."
    section = Section("Checks made", text, table, brief=True)
    return Result(verdict, sentence(clause), tables={"checks_made": table}, sections=[section])


def checks_of(result: Result) -> list[Check]:
    """With their details as clauses again."""
    rows = result.tables.get("checks_made", DataFrame()).reindex(columns=CHECK).to_numpy()
    return [Check(name, outcome, as_clause(detail).removesuffix(".")) for name, outcome, detail in rows]


def withheld(result: Result, verdict: Verdict, check: Check) -> Result:
    """A pass taken back, by a check on something that records do not show."""
    return restated(result, verdict, check.detail, check)


def with_check(result: Result, check: Check) -> Result:
    """A run's or a comparison's result with one more check, which takes a pass back unless it holds."""
    if check.outcome in BARS and result.verdict in PASSES:
        return withheld(result, Verdict.INCONCLUSIVE, replace(check, outcome=Status.CANNOT_TELL))
    unchecked = f"; {check.name} was not checked" * (check.outcome == Status.NOT_CHECKED and result.verdict in PASSES)
    return restated(result, result.verdict, result.reason.removesuffix(".") + unchecked, check)


def restated(result: Result, verdict: str, clause: str, check: Check) -> Result:
    """The result with one more check in its list, and another conclusion."""
    new = conclusion(verdict, clause, [check])
    table = pd.concat([result.tables.get("checks_made"), new.tables["checks_made"]], ignore_index=True)
    listed = replace(new.sections[0], table=table)
    sections = [listed if section.title == listed.title else section for section in result.sections]
    sections = sections if any(section is listed for section in sections) else [listed, *sections]
    tables = result.tables | {"checks_made": table}
    return replace(result, verdict=verdict, reason=new.reason, tables=tables, sections=sections)


def decide(main: Check, others: list[Check], verdicts: tuple[Verdict, Verdict], aside: str = "") -> Result:
    """The one way to a pass: no check fails, and none is left open. `verdicts` are the fail and the pass."""
    checks = [main, *others]
    if main.outcome == Status.FAIL:
        verdict, clause = verdicts[0], main.detail
    elif failed := details(others, Status.FAIL):
        verdict, clause = Verdict.UNINFORMATIVE, ", and ".join(failed[:2]) + aside
    elif undecided := details(checks, Status.CANNOT_TELL):
        verdict, clause = Verdict.INCONCLUSIVE, undecided[0]
    else:
        verdict, clause = verdicts[1], main.detail
    clause += "".join(f"; {check.name} was not checked" for check in others if check.outcome == Status.NOT_CHECKED)
    return conclusion(verdict, clause, checks)
