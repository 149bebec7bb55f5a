"""Several results as one: the models in a file, the audits in a run, the runs of a sweep, or a model's versions."""

import math
from collections import ChainMap, Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.result import FAILS, PASSES, UNDECIDED, Result, Section, Unit, Verdict, units_of
from evenhand.evaluation.rules import verdicts

Title = TypeVar("Title")
Keys = dict[str, str]
Parts = Sequence[tuple[Keys, Result]]
LEAN_ORDER: list[str] = [Verdict.LEANS, Verdict.CHANGED, Verdict.HARMS, Verdict.TRADES_OFF, Verdict.HELPS]
LEAN_ORDER += [Verdict.UNINFORMATIVE, Verdict.NO_EVIDENCE, Verdict.NOT_MEASURED]
SIZES = ("delta/growth/max", "gap/max", "delta/lean/max", "lean/max")


def _rank(result: Result) -> int:
    """A plug-in's own word is no pass."""
    ranks: dict[str, int] = {verdict: at for at, verdict in enumerate((*FAILS, *UNDECIDED, *PASSES))}
    return ranks.get(result.verdict, len(FAILS))


def _size(result: Result) -> float:
    return next((size for name in SIZES if (size := result.metrics.get(name, math.nan)) == size), 0)


def worst(titled: Iterable[tuple[Title, Result]]) -> tuple[Title, Result]:
    """Of those with the worst verdict, the one with the largest bias or change."""
    return min(titled, key=lambda part: (_rank(part[1]), -_size(part[1])))


def worst_of(titled: Iterable[tuple[str, Result]]) -> Result:
    """Its verdict and lean alone, with its title before the reason."""
    title, found = worst(titled)
    return Result(found.verdict, f"{title}: {found.reason}", lean=found.lean, checks=found.checks)


def one_lean(results: Iterable[tuple[str, Result]]) -> Result | None:
    """The first in LEAN_ORDER speaks for all, with the largest lean of any. A bound needs one from every part."""
    if not (leans := [(title, result.lean) for title, result in results if result.lean]):
        return None
    title, first = min(leans, key=lambda part: (LEAN_ORDER.index(part[1].verdict), -_size(part[1])))
    metrics = DataFrame([lean.metrics for _, lean in leans]).filter(like="lean/")
    largest = {name: values.max(skipna=name != "lean/bound") for name, values in metrics.items()}
    units = first.units | dict.fromkeys(largest, Unit.POINTS)
    return replace(first, reason=f"{title}: {first.reason}", metrics=first.metrics | largest, units=units)


def _titled(parts: Parts) -> list[tuple[str, Result]]:
    return [(" · ".join(keys.values()), result) for keys, result in parts]


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def _checks_of(titled: Iterable[tuple[str, Result]]) -> list[Check]:
    return [
        replace(check, name=f"{title}: {check.name}", detail=f"{title}: {check.detail}")
        for title, result in titled
        for check in result.checks
    ]


def _stack_tables(whole: Result, parts: Parts) -> None:
    stacks: dict[str, list[DataFrame]] = {}
    for keys, result in parts:
        for name, table in result.tables.items():
            stacks.setdefault(name, []).append(table.assign(**keys)[list(dict.fromkeys([*keys, *table]))])
    for name, stack in stacks.items():
        whole.tables[name] = pd.concat(stack, ignore_index=True)
        whole.tables[name].attrs = {"units": dict(ChainMap(*map(units_of, stack)))}
    rows = [{**keys, "verdict": str(result.verdict), "reason": result.reason} for keys, result in parts]
    whole.tables["verdicts"] = DataFrame(rows)


def combine(parts: Parts, same_kind: bool = True) -> Result:
    """The worst verdict stands. Results of the same kind have their metrics and rows marked with their keys."""
    titled = _titled(parts)
    found, counts = worst_of(titled), Counter(result.verdict for _, result in parts)
    reason = found.reason + f" Of {len(parts)} results: {_tally(counts)}." * same_kind
    whole = Result(found.verdict, reason, lean=one_lean(titled), checks=tuple(_checks_of(titled)))
    shared = [note for note in titled[0][1].notes if all(note in own.notes for _, own in titled)]
    for (keys, result), (title, _) in zip(parts, titled, strict=True):
        prefix = "/".join([*keys.values(), ""]) if same_kind else ""
        whole.metrics.update({prefix + name: value for name, value in result.metrics.items()})
        whole.units.update({prefix + name: unit for name, unit in result.units.items()})
        own = {prefix + name: value for name, value in result.estimates.items()}
        # Audits of other kinds have their own largest gap, which is no metric of theirs.
        whole.estimates.update(
            {name: value for name, value in own.items() if name != "gap/max" or name in result.metrics}
        )
        whole.sections.extend(replace(section, title=f"{title}: {section.title}") for section in result.sections)
        whole.notes.extend(f"{title}: {note}" for note in result.notes if note not in shared)
    whole.notes.extend(shared)
    _stack_tables(whole, parts)
    if whole.lean and not same_kind:
        whole.add(Unit.POINTS, whole.lean.metrics)
    whole.sections.insert(0, Section("Verdicts", table=whole.tables["verdicts"], brief=True))
    return whole


def with_words(result: Result, said: str) -> Result:
    """With more after its reason, as a study's outcomes."""
    return replace(result, reason=result.reason + said)


def _one_outcome(titled: list[tuple[str, Result]], others: list[Check], lean: Result | None = None) -> Result:
    """A fall in any audit is a fall, and every audit's other checks count."""
    title, leading = min(titled, key=lambda part: part[1].checks[0].bars)
    fall, *_ = _checks_of([(title, leading)])
    rest = [check for check in (*_checks_of(titled), *others) if check.kind != Kind.FALL]
    found = verdicts.conclude(verdicts.STUDY, [fall, *rest], lean=lean)
    return replace(found, metrics=leading.metrics, units=leading.units, estimates=leading.estimates)


def combine_outcomes(parts: Parts) -> Result:
    """A mitigation's outcome over several audits."""
    titled = _titled(parts)
    leans = [(title, own.lean) for title, own in titled if own.lean and own.lean.checks]
    unscored = _checks_of((title, own) for title, own in titled if title not in dict(leans))
    whole = _one_outcome(titled, [], _one_outcome(leans, unscored) if leans else one_lean(titled))
    _stack_tables(whole, parts)
    return whole


def of_sweep(results: Sequence[tuple[str, Result]], jobs: int, status: str, said: str) -> Result:
    """`results` are those of the jobs that started. `status` says why not all finished. `said` ends the reason."""
    counts = Counter(result.verdict for _, result in results)
    counts[Verdict.UNFINISHED] += jobs - len(results)
    finished = [part for part in results if part[1].verdict != Verdict.UNFINISHED]
    verdict = worst(finished)[1].verdict if finished else Verdict.INCONCLUSIVE
    reason = f"Of {jobs} runs: {_tally(counts)}.{said}"
    if status and verdict not in FAILS:
        verdict, reason = Verdict.UNFINISHED, f"{status} {reason}"
    result = Result(verdict, reason, lean=one_lean(finished))
    result.add(Unit.COUNT, {f"runs/{name}": count for name, count in counts.items()})
    return result


def as_check(name: str, result: Result) -> Check:
    """A verdict as one check of a gate."""
    outcome = (
        Status.FAIL if result.verdict in FAILS else Status.PASS if result.verdict in PASSES else Status.CANNOT_TELL
    )
    return Check(name, outcome, f"{result.verdict}: {result.reason}", kind=Kind.BIAS)


def under_own_rule(question: verdicts.Question, result: Result, checks: Sequence[Check]) -> Result:
    """An analysis with rules of its own keeps its verdict, but for a pass that Evenhand's own `checks` bar."""
    # It may give the same object each time, and figures are added to this one.
    result = deepcopy(result)
    if result.verdict not in verdicts.GOOD or not any(check.bars for check in checks):
        return result
    found = verdicts.conclude(question, [Check("its own rule", Status.PASS, result.reason.removesuffix(".")), *checks])
    tables, sections = result.tables | found.tables, [*result.sections, *found.sections]
    return replace(
        result, verdict=found.verdict, reason=found.reason, checks=found.checks, tables=tables, sections=sections
    )
