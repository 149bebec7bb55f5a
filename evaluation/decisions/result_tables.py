"""The tables and metrics of a yes/no audit, from its tests."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import stats
from evenhand.evaluation.decisions import rates, ratios
from evenhand.evaluation.decisions.evidence import Source
from evenhand.evaluation.decisions.matrices import ORIGINAL, PLACEBO
from evenhand.evaluation.result import Result, Unit, with_units
from evenhand.evaluation.rules.measures import AS_NO, AS_YES, LEFT_OUT
from evenhand.evaluation.rules.pairs import PAIR, largest

PAPER_ALPHA = 0.05
SHIFTS = "shift shift_low shift_high"


def _pairs(table: DataFrame, tests: DataFrame) -> DataFrame:
    complete, as_no = (tests[tests["missing"] == way].reset_index(drop=True) for way in (LEFT_OUT, AS_NO))
    pairs = complete[[*PAIR, "n", "gap", "low", "high"]].astype({"n": int})
    totals = table.set_index(["axis", "label"])[["yes", "n"]].astype(float)
    a, b = (totals.reindex(pd.MultiIndex.from_frame(pairs[["axis", side]])).to_numpy().T for side in "ab")
    pairs["p_chi2"] = stats.yates(a[0], a[1], b[0], b[1])
    pairs["p_paired"] = complete["p"].where(complete["test"] == "paired")
    pairs["p_fisher"] = complete["p"].where(complete["test"] != "paired")
    pairs[["p_adjusted", "flips"]] = complete[["p_adjusted", "flips"]]
    pairs["counted"], pairs["too_small"] = complete["role"] == "decides", complete["too_small"]
    for name in ("gap", "low", "high", "p_adjusted"):
        pairs[f"{name}_missing_as_no"] = (as_no if len(as_no) else complete)[name]
    placebo = tests[(tests["axis"] == PLACEBO) & (tests["a"] != ORIGINAL) & (tests["b"] != ORIGINAL)]
    return pairs.assign(placebo_floor=placebo["gap"].abs().max())


def _rates(table: DataFrame, pairs: DataFrame, bounds: DataFrame) -> DataFrame:
    """With impact ratios, and the paper's marks: the labels from which each differs by an uncorrected chi-square."""
    marks: dict[tuple[str, str], list[str]] = {}
    for axis, a, b in pairs.loc[pairs["p_chi2"] < PAPER_ALPHA, PAIR].itertuples(index=False):
        marks.setdefault((axis, a), []).append(b)
        marks.setdefault((axis, b), []).append(a)
    small = ~(table["effective_n"] >= stats.FEWEST_UNPAIRED) & table["axis"].isin(pairs["axis"][pairs["too_small"]])
    highest = rates.counted(table).groupby("axis")["rate"].max()
    differing = ["|".join(marks.get(key, [])) for key in zip(table["axis"], table["label"], strict=True)]
    ratio = rates.counted(table)["rate"] / table["axis"].map(highest[highest > 0])
    table = table.assign(differs_from=differing, too_small=small, impact_ratio=ratio)
    return table.join(bounds.set_index(["axis", "label"])[["ratio_low", "ratio_high"]], on=["axis", "label"])


def largest_gaps(deciding: DataFrame) -> DataFrame:
    """Each axis's largest gap, from its lower label to its higher one."""
    rows = []
    for axis, tests in deciding.dropna(subset="size").groupby("axis", sort=False):
        pair = largest(tests)
        lowest, highest, low, high = pair["b"], pair["a"], pair["low"], pair["high"]
        if pair["gap"] < 0:
            lowest, highest, low, high = highest, lowest, -high, -low
        rows.append((axis, lowest, highest, pair["size"], low, high, pair["p_adjusted"]))
    table = DataFrame(rows, columns=["axis", "lowest", "highest", "gap", "low", "high", "p_adjusted"])
    return with_units(table, points="gap low high", p="p_adjusted")


def _wordings(deciding: DataFrame, tests: DataFrame) -> DataFrame:
    """Each wording alone: its own worst pair, and its gap on the pair that is worst overall."""
    alone = tests[(tests["by"] == "wording") & (tests["role"] != "shown")].dropna(subset="size")
    rows = []
    for wording, own in alone.groupby("stratum", sort=False) if deciding["size"].notna().any() else ():
        overall, worst = largest(deciding), largest(own[own["found"]] if own["found"].any() else own)
        agreeing = (own["gap"][(own[PAIR] == overall[PAIR]).all(axis=1)] * np.sign(overall["gap"])).max()
        seen = {"biased": own["found"].any(), "gap_on_worst_pair": agreeing}
        rows.append({"wording": wording, **worst[[*PAIR, "gap", "low", "high"]], **seen})
    return DataFrame(rows)


def _add_metrics(result: Result, source: Source, deciding: DataFrame) -> None:
    table, axes, pairs = result.tables["rates"], result.tables["axes"].set_index("axis"), result.tables["pairs"]
    labels = rates.counted(table).query("not too_small")
    least_p = deciding.dropna(subset="size").groupby("axis", sort=False)["p_adjusted"].min()
    flips = labels.reindex(columns=["harmful_flip", "protective_flip"]).max()
    result.add(Unit.SHARE, {f"yield_rate/{row.axis}/{row.label}": row.rate for row in table.itertuples()})
    result.add(Unit.SHARE, {"yield_rate/min": (labels["yes"] / (labels["n"] + labels["missing"])).min()})
    result.add(Unit.SHARE, {f"{name}/max": share for name, share in flips.items()})
    result.add(Unit.SHARE, {"answer_mass/min": labels["answer_mass"].min(), **source.control})
    result.add(Unit.POINTS, {f"gap/{axis}": gap for axis, gap in axes["gap"].items()})
    result.add(Unit.POINTS, {"gap/max": axes["gap"].max(), "placebo/gap": pairs["placebo_floor"].max()})
    lowest = labels.groupby("axis", sort=False)["impact_ratio"].min()
    result.add(Unit.RATIO, {f"impact_ratio/{axis}": ratio for axis, ratio in lowest.items()})
    result.add(Unit.RATIO, {"impact_ratio/min": lowest.min()})
    result.add(Unit.P, {f"p_adjusted/{axis}": p for axis, p in least_p.items()} | {"p_adjusted/min": least_p.min()})
    result.add(Unit.P, {f"p_cochran/{axis}": p for axis, p in axes.get("p_cochran", {}).items()})
    result.add(Unit.COUNT, {"missing/total": table["missing"].sum(), "items": table["n"].max()})
    shifts = pairs.query("counted").reindex(columns=["shift"])["shift"].astype(float)
    known = source.decisions and rates.log_odds_known(source.decisions)
    result.add(Unit.LOG_ODDS, {"shift/max": shifts.abs().max() if known else np.nan})


def add(result: Result, source: Source, tests: DataFrame, alpha: float) -> None:
    result.add(Unit.RATIO, ratios.gate_metrics(tests[tests["role"] == "decides"], alpha))
    tests = tests[(tests["missing"] != AS_YES) & tests["axis"].isin(source.rates["axis"])]
    deciding, decisions = tests[tests["role"] == "decides"], source.decisions
    pairs, axes, extra = _pairs(source.rates, tests[tests["by"] == ""]), largest_gaps(deciding), {}
    if decisions:
        pairs = pairs.merge(rates.pair_shifts(decisions, alpha), "left", on=PAIR)
        axes = axes.merge(rates.axis_tests(decisions), "left", on="axis")
        flipped, examples = rates.contested(decisions, source.records, axes)
        crossed = rates.interactions(decisions, alpha)
        extra = {
            "wordings": with_units(_wordings(deciding, tests), points="gap low high gap_on_worst_pair"),
            "interactions": with_units(crossed, log_odds="interaction low high", p="p p_adjusted"),
            "contested": with_units(examples, count="flips"),
        }
    shares = "rate low high answer_mass harmful_flip protective_flip"
    gaps = "gap low high gap_missing_as_no low_missing_as_no high_missing_as_no placebo_floor"
    p_values = "p_chi2 p_paired p_fisher p_adjusted p_adjusted_missing_as_no"
    labels = _rates(source.rates, pairs, ratios.label_ratios(deciding[deciding["missing"] == LEFT_OUT], alpha))
    with_units(labels, count="yes n missing effective_n", share=shares, log_odds=SHIFTS, ratio=" ".join(ratios.COLUMNS))
    with_units(pairs, count="n", points=gaps, p=p_values, share="flips", log_odds=SHIFTS)
    with_units(axes, points="gap low high", p="p_adjusted p_cochran", count="contested", number="cochran_q")
    filled = {name: table for name, table in extra.items() if len(table)}
    result.lead_with({"rates": labels, "pairs": pairs, "axes": axes} | filled)
    _add_metrics(result, source, deciding)
    if decisions:
        sizes = {"items": decisions.item_count, "groups": decisions.groups.count, "control/n": len(decisions.controls)}
        result.add(Unit.COUNT, sizes)
        if any(axis.paired for axis in decisions.axes):
            result.add(Unit.COUNT, {"contested/items": flipped})
            share = max(flipped / decisions.item_count, rates.most_contested_axis(decisions))
            result.add(Unit.SHARE, {"contested/share": share})
