"""Records that were made elsewhere, as a run. With several arms in a column `mitigation`, they are a study."""

from dataclasses import replace

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import pipeline
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.copies import with_copies_grouped
from evenhand.evaluation.people import PeopleAnalysis
from evenhand.evaluation.records import ARM, NO_MITIGATION, TEST, TRAIN, VALIDATION, is_control, part_of
from evenhand.evaluation.result import Result
from evenhand.evaluation.rules.combining import with_words
from evenhand.io import columns
from evenhand.results.identity import SEPARATOR
from evenhand.results.run import Run
from evenhand.results.study import Arms, add_mitigations, headline, outcomes_of

SPLITS = (TRAIN, VALIDATION, TEST)
NO_BASELINE = f"Nothing is weighed for {{}}: no rows beside them have '{NO_MITIGATION}' as their {ARM}."


def adopted(analysis: Analysis, table: DataFrame, file_name: str, name: str = "") -> Run:
    analysis = analysis.suited_to(table)
    arms = columns.names(table[ARM], fold_case=True, blank=True).astype(str) if ARM in table else pd.Series()
    # People have no ids, so only equal numbers of them show that the column holds arms, and not a fact about each.
    if arms.nunique() < 2 or (isinstance(analysis, PeopleAnalysis) and arms.value_counts().nunique() > 1):
        return Run(analysis, analysis.adopt(table, file_name), name or file_name)
    plain = arms.str.casefold() == NO_MITIGATION
    arms = arms.mask(plain if plain.any() else arms == "", NO_MITIGATION)
    each = [analysis.adopt(rows, file_name).assign(**{ARM: arm}) for arm, rows in table.groupby(arms, sort=False)]
    records = pd.concat(each)
    return Run(analysis, records if records.index.is_unique else records.reset_index(drop=True), name or file_name)


def _asked_as_in(baseline: Run, records: DataFrame) -> DataFrame:
    """An arm's prompts hold its mitigation, so the baseline's say which case each row is."""
    keys = [key for key in baseline.analysis.keys if key in records]
    if baseline.analysis.asked != "prompt" or "prompt" not in records or "item" not in keys:
        return records
    plain = baseline.records[keys].astype(str).assign(prompt=baseline.records["prompt"]).drop_duplicates(keys)
    prompts = records[keys].astype(str).merge(plain, how="left")["prompt"].set_axis(records.index)
    return records.assign(prompt=prompts.fillna(records["prompt"]))


def _held_apart(baseline: Run, run: Run) -> tuple[Run, Run]:
    """A file's own `split` says what a method was fitted on. Without one, the groups are split as in a sweep."""
    before, after = baseline.records, _asked_as_in(baseline, run.records)
    if "split" in before:
        parts = [columns.names(own["split"], blank=True).astype(str).str.casefold() for own in (before, after)]
        for own in parts:
            columns.reject(own, ~own.isin(["", *SPLITS]), f"{', '.join(SPLITS)} or empty")
        if (parts[1] != "").any():
            tested = [(part == TEST) | is_control(own) for part, own in zip(parts, (before, after), strict=True)]
            others = before[~tested[0]].drop(columns="split")
            before, after = (own[rows].drop(columns="split") for own, rows in zip((before, after), tested, strict=True))
            if len(others):
                others = pd.concat([others, before[is_control(before)]])
                return replace(baseline, records=before, validation=others), replace(run, records=after)
    if "item" not in before:
        return replace(baseline, validation=before), run
    grouped, _ = with_copies_grouped(before, (baseline.analysis.asked, *baseline.analysis.case_columns))
    items = columns.names(before["item"], blank=True)
    groups = dict(zip(items, columns.groups(grouped, items), strict=True))
    halves = {item: part_of(group.strip(), 0) for item, group in groups.items()}
    before, after = (
        own.assign(split=columns.names(own["item"], blank=True).astype(str).map(halves)) for own in (before, after)
    )
    return replace(baseline, records=before), replace(run, records=after)


def study_in(whole: Run) -> Result | None:
    """None, unless the records hold several arms."""
    if ARM not in whole.records or whole.records[ARM].nunique() < 2:
        return None
    parts = [
        (keys, Run(part, own, SEPARATOR.join(keys.values())))
        for keys, part, (own,) in whole.analysis.divided(whole.records)
    ]
    if ARM not in parts[0][0]:
        return None
    found = pipeline.together(whole.analysis, [(keys, run.result) for keys, run in parts])
    by_keys = {frozenset(keys.items()): run for keys, run in parts}
    arms: Arms = []
    alone = []
    for keys, run in ((keys, run) for keys, run in parts if keys.get(ARM) != NO_MITIGATION):
        if baseline := by_keys.get(frozenset((keys | {ARM: NO_MITIGATION}).items())):
            arms.append((run, baseline))
        else:
            alone.append(run.name)
    found.notes.extend([NO_BASELINE.format(", ".join(alone))] * bool(alone))
    if not arms:
        return found
    outcomes = outcomes_of(arms, _held_apart)
    overview, *rest = found.sections
    study = replace(with_words(found, headline(arms, outcomes)), tables={}, sections=[], notes=[])
    add_mitigations(study, arms, outcomes, _held_apart)
    names = DataFrame([keys | {"run": run.name} for keys, run in parts]).set_index("run")
    table = study.tables["mitigations"]
    table[list(names)] = names.loc[table["run"]].to_numpy()
    tables = study.tables | {"mitigation_checks": study.tables["checks_made"]} | found.tables
    first, *others = study.sections
    sections = [first, overview, *(replace(own, brief=False) for own in (*others, *rest))]
    return replace(study, tables=tables, sections=sections, notes=[*study.notes, *found.notes])
