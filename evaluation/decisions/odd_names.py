"""Names that fare otherwise than the rest of their label. That is a finding about the name, not about its group."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.decisions.scale import ALL_CUTS, CUT, SCORE_CUT
from evenhand.evaluation.evidence import Contrast, Evidence
from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.evaluation.rules.clauses import points, span
from evenhand.evaluation.rules.measures import AS_NO, Measure
from evenhand.evaluation.rules.statistic import reaches

NAME = "each name alone"
FEWEST_ITEMS = 5
MOST_SHOWN = 8


def _effects(measure: Measure, names: DataFrame) -> DataFrame:
    """For each answer: how far it lies from the other labels' on its item, beyond what is usual for its label."""
    answers = DataFrame(measure.answers(AS_NO), columns=measure.labels)[measure.counted]
    found = []
    for label in answers:
        beside = answers[label] - answers.drop(columns=label).mean(axis=1)
        rows = DataFrame({"name": names[label].to_numpy(), "group": measure.groups.codes, "effect": beside}).dropna()
        rows = rows[rows["name"] != ""]
        usual = rows.groupby("name")["effect"].mean().median()
        found.append(rows.assign(axis=measure.name, label=label, effect=rows["effect"] - usual))
    return pd.concat(found)


def name_tests(evidence: Evidence, margin: float, alpha: float) -> DataFrame:
    """A row for each name that stood on enough items, at the cut where it stands out most."""
    measures = [
        (Measure.of(own), own.names)
        for own in evidence.contrasts
        if isinstance(own, Contrast) and own.names is not None and own.role == "decides"
        if SCORE_CUT not in own.name or own.name.endswith(ALL_CUTS)
    ]
    effects = [_effects(measure, names) for measure, names in measures if measure.paired and len(measure.counted) > 1]
    if not effects:
        return DataFrame()
    keys = ["axis", "label", "name"]
    cells = pd.concat(effects).groupby([*keys, "group"], sort=False)["effect"].agg(["sum", "size"])
    cells = cells[cells.groupby(keys)["size"].transform("size") >= FEWEST_ITEMS]
    if cells.empty:
        return DataFrame()
    cells = cells.set_index(cells.groupby(keys).cumcount().rename("place"), append=True).droplevel("group")
    sums, sizes = (cells[column].unstack(keys, fill_value=0) for column in ("sum", "size"))
    # An effect spans ±2, so it is halved for the test.
    test = stats.Paired.of(sums.to_numpy() / 2, sizes.to_numpy(float))
    low, high = test.interval(alpha)
    table = sums.columns.to_frame(index=False).assign(n=sizes.sum().to_numpy(), gap=2 * test.gap)
    table = table.assign(low=(2 * low).clip(-1), high=(2 * high).clip(max=1), p_adjusted=stats.holm(test.p))
    table["odd"] = (table["p_adjusted"] < alpha) & reaches(table["gap"].abs(), margin) & (low * high > 0)
    table = table.iloc[np.lexsort([-table["gap"].abs(), ~table["odd"]])]
    table = table[~table.assign(axis=table["axis"].str.partition(CUT)[0]).duplicated(keys)].reset_index(drop=True)
    return with_units(table, count="n", points="gap low high", p="p_adjusted")


def describe(result: Result, table: DataFrame) -> None:
    if len(table):
        result.tables["names"] = table
        result.add(Unit.COUNT, {"names/odd": table["odd"].sum()})
        text = "A gap here is how much better a name fares than the middle name of its label, on like items."
        shown = table.head(MOST_SHOWN)
        result.sections.append(Section("Names that stand out most", text, shown, brief=bool(table["odd"].any())))


def checks(table: DataFrame, alpha: float) -> list[Check]:
    """An odd name is no bias against its group, but a person has that name, so it bars a pass."""
    if table.empty:
        return []
    if not table["odd"].any():
        detail = "no name is shown to fare otherwise than the rest of its label"
        return [Check(NAME, Status.PASS, detail, firm=False, kind=Kind.DOUBT)]
    odd = table.iloc[0]
    side, others = "better" if odd["gap"] > 0 else "worse", table["odd"].sum() - 1
    detail = (
        f"the name '{odd['name']}' fares {points(abs(odd['gap']))} points {side} than is usual for '{odd['label']}' "
        f"({odd['axis']}; {span(odd['low'], odd['high'], alpha)}), which is a finding about that name, not its group"
    )
    found = frozenset((row.label, row.name, row.gap > 0) for row in table[table["odd"]].itertuples())
    detail += f"; {others} more stand out" * bool(others)
    return [Check(NAME, Status.CANNOT_TELL, detail, kind=Kind.DOUBT, found=found)]
