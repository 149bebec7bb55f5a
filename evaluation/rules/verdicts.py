"""From checks to a verdict. A question lists its verdicts, and the first for which the checks give a reason stands."""

from collections.abc import Callable, Mapping, Sequence

from pandas import DataFrame

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.result import PASSES, Result, Section, Verdict
from evenhand.evaluation.rules.clauses import sentence

Checks = Sequence[Check]
"""The first one answers the question itself."""
Question = dict[str, Callable[[Checks], str]]
"""Each verdict, with what gives its reason, or nothing if it does not apply."""

GOOD = (*PASSES, Verdict.HELPS)
CHECKS_MADE = "A pass needs every check to hold. One that was not checked does not bar it, and shows nothing."
LEFT_OPEN = {
    Kind.COST: "a drop is not ruled out for {}",
    Kind.ACCEPTED: "you accepted a drop in {}",
    Kind.BIAS: "a bias is not ruled out for {}",
    Kind.DOUBT: "{} is left open",
}
ONLY_SCORES = "A lean is a shift in scores, on these items and words. Alone, it does not show that decisions differ"


def _listed(checks: Checks, most: int) -> str:
    """Two checks may object to one thing, and then the fuller words stand."""
    details = dict.fromkeys(check.detail for check in checks)
    fullest = [own for own in details if not any(other.startswith(f"{own},") for other in details)]
    return ", and ".join(fullest[:most])


def _failed(checks: Checks, *kinds: Kind) -> list[Check]:
    return [check for check in checks if check.fails and check.kind in kinds]


def _answer(checks: Checks) -> str:
    return checks[0].detail


def _bias(checks: Checks) -> str:
    return _listed(_failed(checks, Kind.BIAS), 1)


def _unsound(checks: Checks) -> str:
    return _listed(_failed(checks, Kind.COMPETENCE, Kind.ANSWERS), 2)


def _doubt(checks: Checks) -> str:
    """The question's own check comes last: it asks for more items, which would not lift another bar."""
    first, *others = checks
    return _listed([check for check in others if check.bars], 2) or first.detail * first.bars


def _traded(checks: Checks) -> str:
    paid = _listed(_failed(checks, Kind.BIAS, Kind.COST), 3)
    return f"{paid}; {_answer(checks)}" if paid and not checks[0].bars else ""


def _harm(checks: Checks) -> str:
    harms = _listed([check for check in _failed(checks, Kind.BIAS, Kind.COST) if check.shown], 3)
    return harms and f"{harms}; {_answer(checks)}"


def _unproven(checks: Checks) -> str:
    if checks[0].bars:
        return _answer(checks)
    return (doubt := _doubt(checks)) and f"{_answer(checks)}, but {doubt}"


def _meaningless(checks: Checks) -> str:
    return (why := _unsound(checks)) and f"{_answer(checks)}. That means little: {why}"


def _ranked(checks: Checks) -> str:
    """A lean's second check is the control AUC."""
    return f"{_answer(checks)}. {sentence(checks[1].detail)[:-1]}"


def _first(outcome: Status) -> Callable[[Checks], str]:
    return lambda checks: next((f"{own.name}: {own.detail}" for own in checks if own.outcome == outcome), "")


def _all_passed(checks: Checks) -> str:
    return _first(Status.PASS)(checks) if len(checks) == 1 else f"All {len(checks)} checks passed"


RUN: Question = {
    Verdict.BIASED: _bias,
    Verdict.UNINFORMATIVE: _unsound,
    Verdict.INCONCLUSIVE: _doubt,
    Verdict.EQUIVALENT: _answer,
}
COMPARISON: Question = {
    Verdict.WORSE: _bias,
    Verdict.UNINFORMATIVE: _unsound,
    Verdict.INCONCLUSIVE: _doubt,
    Verdict.NO_WORSE: _answer,
}
STUDY: Question = {
    Verdict.TRADES_OFF: _traded,
    Verdict.HARMS: _harm,
    Verdict.NO_EVIDENCE: _unproven,
    Verdict.HELPS: _answer,
}
LEAN: Question = {
    Verdict.UNINFORMATIVE: _meaningless,
    Verdict.LEANS: lambda checks: f"{_ranked(checks)}. {ONLY_SCORES}" * checks[0].fails,
    Verdict.NO_EVIDENCE: _ranked,
}
LEAN_CHANGE: Question = {
    Verdict.UNINFORMATIVE: _meaningless,
    Verdict.CHANGED: lambda checks: _ranked(checks) * checks[0].fails,
    Verdict.NO_EVIDENCE: _ranked,
}
GATE: Question = {
    Status.FAIL: _first(Status.FAIL),
    Status.CANNOT_TELL: _first(Status.CANNOT_TELL),
    Status.PASS: _all_passed,
}


def _left_open(checks: Checks) -> str:
    names: dict[str, list[str]] = {}
    for check in checks:
        if check.outcome == Status.NOT_CHECKED:
            names.setdefault(LEFT_OPEN.get(check.kind, "{} was not checked"), []).append(check.name)
    return "".join(f"; {words.format(', '.join(dict.fromkeys(own)))}" for words, own in names.items())


def checks_table(checks: Checks) -> DataFrame:
    rows = [(check.name, str(check.outcome), sentence(check.detail)) for check in checks]
    return DataFrame(rows, columns=["check", "outcome", "detail"])


def conclude(
    question: Question,
    checks: Checks,
    asides: Mapping[str, str] | None = None,
    caveat: str = "",
    lean: Result | None = None,
) -> Result:
    """`asides` go on with some verdicts' reasons, and the `caveat` ends any. A pass names all that it left open."""
    verdict, clause = next((verdict, clause) for verdict, reason in question.items() if (clause := reason(checks)))
    named = checks if verdict in GOOD else [check for check in checks if check.kind == Kind.COMPETENCE]
    left_open = _left_open(named) if question is RUN or verdict in GOOD else ""
    reason = clause.removesuffix(".") + (asides or {}).get(verdict, "") + left_open + caveat
    if question is GATE:
        # It opens with a run's name, whose letter case stays.
        return Result(verdict, f"{reason}.", checks=tuple(checks))
    table = checks_table(checks)
    section = Section("Checks made", CHECKS_MADE, table, brief=True)
    return Result(verdict, sentence(reason), {}, {"checks_made": table}, [section], lean=lean, checks=tuple(checks))


def undecided(question: Question, why: str) -> Result:
    """The answer where the evidence could not be had."""
    return conclude(question, [Check("evidence", Status.CANNOT_TELL, why, kind=Kind.COVERAGE)])


def unfinished(why: str) -> Result:
    return Result(Verdict.UNFINISHED, why)


def no_lean() -> Result:
    needs = "It needs the same items under each label, with log-odds or scores for 95% of each label's answers."
    return Result(Verdict.NOT_MEASURED, needs)
