"""Several results as one: a file that holds several models, or a run that holds several audits."""

from collections import ChainMap, Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation.result import Result, Section, units_of, worst_verdict
from evenhand.io import columns

Keys = dict[str, str]


def slices(records: DataFrame, by: Sequence[str]) -> list[tuple[Keys, DataFrame]]:
    """The records, split by those of these columns that they have."""
    keys = [columns.names(records[name], blank=True) for name in by if name in records]
    if not keys:
        return [({}, records)]
    names = [str(key.name) for key in keys]
    parts = records.groupby(keys, observed=True, sort=False)
    return [(dict(zip(names, values, strict=True)), part) for values, part in parts]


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
    whole.tables["verdicts"] = verdicts
    whole.sections.insert(0, Section("Verdicts", table=verdicts, brief=True))
    return whole
