"""Several results as one: a file that holds several models, or a run that holds several audits."""

from collections import ChainMap, Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.result import Result, Section, Unit, Verdict, units_of, worst_verdict
from evenhand.io import columns

Keys = dict[str, str]
LEAN_ORDER: list[str] = [Verdict.LEANS, Verdict.CHANGED, Verdict.HARMS, Verdict.TRADES_OFF, Verdict.HELPS]
LEAN_ORDER += [Verdict.UNINFORMATIVE, Verdict.NO_EVIDENCE, Verdict.NOT_MEASURED]


def slices(records: DataFrame, by: Sequence[str]) -> list[tuple[Keys, DataFrame]]:
    """The records, split by those of these columns that they have."""
    keys = [columns.names(records[name], blank=True) for name in by if name in records]
    if not keys:
        return [({}, records)]
    names = [str(key.name) for key in keys]
    parts = records.groupby(keys, observed=True, sort=False)
    return [(dict(zip(names, values, strict=True)), part) for values, part in parts]


def one_lean(leans: list[tuple[str, Result]]) -> Result | None:
    """The first in LEAN_ORDER speaks for all, with the largest lean of any. A bound needs one from every part."""
    if not leans:
        return None
    title, first = min(leans, key=lambda part: LEAN_ORDER.index(part[1].verdict))
    metrics = DataFrame([lean.metrics for _, lean in leans]).filter(like="lean/")
    largest = {name: values.max(skipna=name != "lean/bound") for name, values in metrics.items()}
    units = first.units | dict.fromkeys(largest, Unit.POINTS)
    return replace(first, reason=f"{title}: {first.reason}", metrics=first.metrics | largest, units=units)


def combine(parts: Sequence[tuple[Keys, Result]], same_kind: bool = True) -> Result:
    """The worst verdict stands. Results of the same kind have their metrics and rows marked with their keys."""
    verdict = worst_verdict(result.verdict for _, result in parts)
    whole, counts = Result(verdict, ""), Counter(result.verdict for _, result in parts)
    tally = ", ".join(f"{count} {name}" for name, count in counts.items())
    stacks: dict[str, list[DataFrame]] = {}
    for keys, result in parts:
        title = " · ".join(keys.values())
        if result.verdict == verdict and not whole.reason:
            whole.reason = f"{title}: {result.reason}" + (f" Of {len(parts)} results: {tally}." if same_kind else "")
        prefix = "/".join([*keys.values(), ""]) if same_kind else ""
        whole.metrics |= {prefix + name: value for name, value in result.metrics.items()}
        whole.units |= {prefix + name: unit for name, unit in result.units.items()}
        for name, table in result.tables.items():
            marked = table.assign(**keys)[list(dict.fromkeys([*keys, *table]))]
            stacks.setdefault(name, []).append(marked)
        whole.sections += [replace(section, title=f"{title}: {section.title}") for section in result.sections]
        whole.notes += [f"{title}: {note}" for note in result.notes]
    verdicts = DataFrame([{**keys, "verdict": str(result.verdict), "reason": result.reason} for keys, result in parts])
    for name, stack in stacks.items():
        whole.tables[name] = pd.concat(stack, ignore_index=True)
        whole.tables[name].attrs = {"units": dict(ChainMap(*map(units_of, stack)))}
    whole.firm = all(result.firm for _, result in parts)
    whole.lean = one_lean([(" · ".join(keys.values()), result.lean) for keys, result in parts if result.lean])
    if whole.lean and not same_kind:
        whole.add(Unit.POINTS, whole.lean.metrics)
    whole.tables["verdicts"] = verdicts
    whole.sections.insert(0, Section("Verdicts", table=verdicts, brief=True))
    return whole
