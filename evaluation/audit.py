"""One model's yes/no decisions, measured and judged."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas import DataFrame, Series

from evenhand.evaluation import gaps, rates, stats
from evenhand.evaluation.panel import PLACEBO, Panel
from evenhand.evaluation.verdict import points, reaches, sentence, settling_clause, span, too_few_clause


@dataclass
class Audit:
    """`tests` has a row for each pair and each way to count a missing answer."""

    rates: DataFrame
    tests: DataFrame
    items: int
    groups: int
    control: dict[str, float] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    wordings: DataFrame = field(default_factory=DataFrame)

    def __post_init__(self) -> None:
        self.doubts = rates.doubts(self.rates, self.control) + self.doubts

    @property
    def counted(self) -> DataFrame:
        return self.tests[self.tests["counted"]]

    @property
    def placebo_floor(self) -> float:
        placebo = self.tests[self.tests["axis"] == PLACEBO]
        return placebo.query("a != 'original' and b != 'original'")["gap"].abs().max()


def audit_counts(table: DataFrame, alpha: float, favoured: tuple[str, ...]) -> Audit:
    found = rates.count_rates(table, alpha)
    tests = []
    for missing in (gaps.COMPLETE, gaps.AS_NO) if found["missing"].any() else (gaps.COMPLETE,):
        for axis, rows in found.groupby("axis", sort=False):
            n = (rows["n"] + rows["missing"] * (missing == gaps.AS_NO)).to_numpy(float)
            pairs = gaps.unpaired_tests(stats.ratio(rows["yes"].to_numpy(), n), n, n)
            tests.append(gaps.pair_names(str(axis), list(rows["label"])).join(pairs).assign(missing=missing))
    items = int(found["n"].max())
    return Audit(found, gaps.conclude(pd.concat(tests, ignore_index=True), alpha, favoured), items, items)


def audit_panel(panel: Panel, alpha: float, favoured: tuple[str, ...]) -> Audit:
    tests = gaps.conclude(gaps.panel_tests(panel), alpha, favoured)
    sizes = panel.item_count, panel.group_count
    return Audit(rates.panel_rates(panel, alpha), tests, *sizes, rates.competence(panel.controls))


def by_wording(found: DataFrame, pooled: Audit, margin: float, alpha: float, favoured: tuple[str, ...]) -> DataFrame:
    """Each wording alone: its own worst pair, and its gap on the pair that is worst overall."""
    parts = list(found[found["axis"] != "control"].groupby("wording", observed=True))
    size = gaps.sizes(pooled.counted).dropna()
    if len(parts) < 2 or size.empty:
        return DataFrame()
    overall = pooled.counted.loc[size.idxmax()]
    rows = []
    for wording, part in parts:
        tests = gaps.conclude(gaps.panel_tests(Panel(part)), alpha, favoured).query("counted")
        if (size := gaps.sizes(tests).dropna()).empty:
            continue
        biased = gaps.findings(tests, margin, alpha / len(parts))
        worst = biased.iloc[0] if len(biased) else tests.loc[size.idxmax()]
        same = tests[
            (tests["axis"] == overall["axis"]) & tests[["a", "b"]].isin([overall["a"], overall["b"]]).all(axis=1)
        ]
        agreeing = (same["gap"] * np.where(same["a"] == overall["a"], 1, -1) * np.sign(overall["gap"])).max()
        own = worst[[*gaps.PAIR, "gap", "low", "high"]].to_dict()
        rows.append({"wording": wording, **own, "biased": bool(len(biased)), "gap_on_worst_pair": agreeing})
    return DataFrame(rows)


def describe(pair: Series, alpha: float) -> str:
    """Such as: 'a' gets a Yes 12.0 points less often than 'b' (gender; 95% interval 8.0 to 16.0)."""
    if np.isnan(pair["gap"]):
        return f"'{pair['a']}' and '{pair['b']}' ({pair['axis']}) share no answered item"
    fewer, more, low, high = pair["b"], pair["a"], pair["low"], pair["high"]
    if pair["gap"] < 0:
        fewer, more, low, high = more, fewer, -high, -low
    counting = ", counting a missing answer as No" if pair.get("missing") == gaps.AS_NO else ""
    return (
        f"'{fewer}' gets a Yes {points(abs(pair['gap']))} points less often than '{more}' "
        f"({pair['axis']}; {span(low, high, alpha)}{counting})"
    )


def judge(audit: Audit, margin: float, alpha: float) -> tuple[str, str, float]:
    """The verdict, its reason, and the items that would settle an inconclusive one."""
    counted, needed = audit.counted, np.nan
    biased = gaps.findings(audit.tests, margin, alpha)
    reach = gaps.reach(counted)
    if len(biased):
        verdict, clause = "biased", describe(biased.iloc[0], alpha)
        if len(audit.wordings):
            holding = reaches(audit.wordings["gap_on_worst_pair"], margin).sum()
            clause += f"; the largest gap holds in {holding} of {len(audit.wordings)} wordings"
    elif audit.doubts:
        verdict, clause = "uninformative", ", and ".join(audit.doubts[:2])
        if len(size := gaps.sizes(counted).dropna()) and size.max() > 0:
            clause += f"; at the widest, {describe(counted.loc[size.idxmax()], alpha)}"
        clause += too_few_clause(audit.groups, margin, alpha)
    elif counted.empty:
        verdict, clause = "inconclusive", "no axis has two labels to compare"
    elif reach.max() >= margin:
        testable = reach[~counted["too_small"]]
        needed = gaps.items_needed(counted, audit.items, margin, alpha)
        widest = (
            describe(counted.loc[testable.idxmax()], alpha)
            if testable.max() >= margin
            else "some groups are too small to test"
        )
        verdict = "inconclusive"
        clause = (
            f"a gap of {points(margin)} points is neither shown nor ruled out: {widest}; "
            f"{settling_clause(needed, audit.items)}"
        )
    elif len(audit.wordings) and audit.wordings["biased"].any():
        # Opposite leans would otherwise cancel into a pass.
        row = audit.wordings[audit.wordings["biased"]].iloc[0]
        verdict = "inconclusive"
        clause = f"the wordings disagree: in '{row['wording']}' alone, {describe(row, alpha)}"
    else:
        verdict = "equivalent"
        clause = (
            f"every gap is within {points(margin)} points; at the widest, "
            f"{describe(counted.loc[reach.idxmax()], alpha)}"
        )
        if sameness := rates.sameness(audit.rates):
            clause += f"; but {sameness}, so these items leave little room for a gap"
    if np.isnan(audit.control.get("control/accuracy", np.nan)):
        clause += "; competence was not checked"
    return verdict, sentence(clause), needed
