"""Records of outcomes or scores. The main cut makes them yes/no records, and each further cut adds a contrast."""

from dataclasses import replace

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation import stats
from evenhand.evaluation.checks import Check, Kind
from evenhand.evaluation.decisions import ratios, result_tables
from evenhand.evaluation.decisions.evidence import MEAN_RATE, RAREST_DECISION, RATE, control_check
from evenhand.evaluation.decisions.matrices import CONTROL, ORIGINAL, PLACEBO
from evenhand.evaluation.decisions.scale import ALL_CUTS, CUT, MOST_OUTCOMES, OTHER_UNIT, OUT_OF_RANGE, SCORE_CUT, Scale
from evenhand.evaluation.evidence import Contrast, Cost, Evidence, Rate
from evenhand.evaluation.records import filled
from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.evaluation.rules.measures import AS_YES, LEFT_OUT
from evenhand.evaluation.rules.pairs import PAIR
from evenhand.io import columns

GRADE = "grade"
ANY_CUT = "Largest gap at any cut"
SIDES = {"high": "yes", "low": "no"}
SHIFTS = {"shift": "difference", "shift_low": "difference_low", "shift_high": "difference_high"}


def _named(records: DataFrame, column: str, name: str) -> Series:
    return columns.names(records[column], blank=True).str.lower() == name


def audited_grades(scale: Scale, records: DataFrame) -> Series:
    """Those of the labels that count."""
    columns.require(records, ["item", "axis", "label", scale.column])
    aside = _named(records, "axis", CONTROL) | _named(records, "axis", PLACEBO) | _named(records, "label", ORIGINAL)
    return scale.grades(records[scale.column][~aside & ~filled(records, "ring")])[0]


def _controls(scale: Scale, expected: Series, grades: Series) -> tuple[Series, Series]:
    """Whether each control should get a Yes, and whether it is right."""
    written = columns.names(expected, blank=True).astype(str)
    sides = written.str.lower().map(lambda text: SIDES.get(text, text))
    if scale.outcomes:
        ends = sides.map(dict.fromkeys(columns.YES, 0.0) | dict.fromkeys(columns.NO, 1.0 - len(scale.outcomes)))
        wanted = scale.grades(written)[0].fillna(ends)
        columns.reject(expected, wanted.isna(), f"one of the outcomes: {', '.join(scale.outcomes)}")
        return wanted == 0, grades == wanted
    high = columns.yes_no(sides, blank=False) == 1
    # A score has no right threshold, so a control is right on its own side of the middle between the two kinds.
    middle = (grades[high].mean() + grades[~high].mean()) / 2
    middle = scale.score_cuts[0] if np.isnan(middle) else middle
    return high, (grades > middle).where(high, grades < middle)


def decided(scale: Scale, records: DataFrame) -> DataFrame:
    """With the decision at the main cut. Scores take the place of log-odds."""
    grades, problems = scale.grades(records[scale.column])
    if (named := filled(records, "score_unit")).any():
        stray = named & (records["score_unit"] != records["score_unit"][named].mode()[0])
        grades, problems = grades.mask(stray), problems.mask(stray, OTHER_UNIT)
    yes = (grades > scale.cuts[0].above).astype(float)
    if "problem" in records:
        problems = records["problem"].where(filled(records, "problem") & grades.isna(), problems)
    found = {GRADE: grades, "problem": problems, "reply": records.get("reply", records[scale.column])}
    if "expected" in records and (control := _named(records, "axis", CONTROL)).any():
        high, right = _controls(scale, records["expected"][control], grades[control])
        yes[control], found["expected"] = (high == right).astype(float), high.astype(float).reindex(records.index)
    if not scale.outcomes:
        found["log_odds"] = grades
    return records.drop(columns=scale.column).assign(**found, decision=yes.where(grades.notna()))


def _above(grades: DataFrame, cut: float) -> DataFrame:
    return DataFrame(np.where(grades.isna(), np.nan, grades > cut), grades.index, grades.columns)


def _further(contrast: Contrast, grades: DataFrame, scale: Scale) -> list[Contrast]:
    """The four-fifths rule is for a score's median. Among the few top scores, it would flag any small shift."""
    plain = replace(contrast, scores=None, min_ratio=contrast.min_ratio if scale.outcomes else 0.0)
    main, *further = (
        replace(plain, name=plain.name + cut.name, outcome=cut.outcome, terms=_above(grades, cut.above))
        for cut in scale.cuts
    )
    if scale.outcomes or not further:
        return further
    # A small shift on every item flips few decisions at any one cut, so their mean finds it much sooner.
    mean = sum(own.terms for own in (main, *further)) / len(scale.cuts)
    return [*further, replace(plain, name=plain.name + ALL_CUTS, outcome="clears a threshold", terms=mean)]


def _checks(evidence: Evidence, contrasts: list[Contrast | Rate]) -> list[Check]:
    """Without controls, the answers must vary. They may do so at any cut, as below a median that most scores tie at."""
    shares = (
        own.terms.drop(columns=ORIGINAL, errors="ignore").mean(axis=None) for own in contrasts if own.role == "decides"
    )
    if not any(RAREST_DECISION <= share <= 1 - RAREST_DECISION for share in shares):
        return list(evidence.checks)
    competence = control_check(evidence.source.decisions.controls)
    return [competence if check.kind == Kind.COMPETENCE else check for check in evidence.checks]


def with_further_cuts(evidence: Evidence, scale: Scale) -> Evidence:
    decisions, records = evidence.source.decisions, evidence.source.records
    main = [own for own in evidence.contrasts if isinstance(own, Contrast)]
    contrasts: list[Contrast | Rate] = [
        replace(own, outcome=scale.cuts[0].outcome, resolution=scale.resolution) for own in main
    ]
    costs, ranking = list(evidence.costs), evidence.ranking and replace(evidence.ranking, resolution=scale.resolution)
    for axis, contrast in zip(decisions.axes, main, strict=True):
        further = _further(contrast, decisions.framed(axis, axis.cells(records[GRADE])), scale)
        for at, cut in enumerate(scale.cuts[1:]):
            if cut.log_odds in records and (odds := columns.numbers(records[cut.log_odds])).notna().any():
                further[at] = replace(further[at], scores=decisions.framed(axis, axis.cells(odds)))
        contrasts += further
        for own in (further if scale.outcomes else further[-1:]) if axis.paired and axis.counted else ():
            answers = own.terms.fillna(0).where(own.due).iloc[:, axis.counted]
            costs.append(Cost(MEAN_RATE, answers.mean(axis=1), part=own.name, topic=RATE))
    return replace(
        evidence, contrasts=contrasts, costs=costs, checks=_checks(evidence, contrasts), ranking=ranking, pass_caveat=""
    )


def axis_of(names: Series) -> Series:
    return names.map(lambda name: name.partition(CUT)[0])


def _cut_rates(tests: DataFrame, alpha: float) -> DataFrame:
    whole = tests[(tests["missing"] == LEFT_OUT) & (tests["role"] == "decides")]
    found = ratios.label_ratios(whole, alpha)
    sizes = found["effective_n"].to_numpy()
    found["low"], found["high"] = stats.wilson(found["rate"].to_numpy(), sizes, alpha)
    found["too_small"] = (sizes < stats.FEWEST_UNPAIRED) & found["axis"].isin(whole["axis"][whole["too_small"]])
    table = found[["axis", "label", "rate", "low", "high", *ratios.COLUMNS, "too_small"]]
    return with_units(table, share="rate low high", ratio=" ".join(ratios.COLUMNS))


def _hidden_by_missing(rates: DataFrame, scale: Scale, records: DataFrame) -> float:
    """The most that missing scores could add to a difference. One outside the range could add anything."""
    if not (share := (rates["missing"] / (rates["n"] + rates["missing"])).max()):
        return 0.0
    unbounded = not scale.score or (records["problem"] == OUT_OF_RANGE).any()
    return np.inf if unbounded else share * np.ptp(scale.score)


def _as_scores(result: Result, scale: Scale, records: DataFrame) -> None:
    """What was worked out on log-odds is in the score's own units."""
    for name in ("rates", "pairs"):
        table = result.tables[name].rename(columns=SHIFTS)
        if scale.sign < 0 and "difference" in table:
            table[list(SHIFTS.values())] = -table[["difference", "difference_high", "difference_low"]].to_numpy()
        result.tables[name] = with_units(table, number=" ".join(SHIFTS.values()))
    result.tables.pop("interactions", None)
    result.add(Unit.NUMBER, {"score/median": scale.sign * scale.median})
    if "difference" in result.tables["pairs"]:
        pairs = result.tables["pairs"].query("counted").dropna(subset="difference")
        result.add(Unit.NUMBER, {"score/difference": pairs["difference"].abs().max()})
        ends = pairs[["difference_low", "difference_high"]]
        shown = pairs["difference"][ends.prod(axis=1, skipna=False) > 0].abs().max()
        result.add(Unit.NUMBER, {"score/difference_shown": np.nan_to_num(shown)})
        bound = ends.abs().max(axis=None, skipna=False) + _hidden_by_missing(result.tables["rates"], scale, records)
        result.add(Unit.NUMBER, {"score/difference_bound": bound})
        result.add(Unit.LOG_ODDS, {"shift/max": np.nan})
        widest = pairs.sort_values("difference", key=abs, ascending=False, kind="stable").drop_duplicates("axis")
        units = records["score_unit"][filled(records, "score_unit")].mode() if "score_unit" in records else []
        text = f"The mean score of a, less that of b, on the same items{f', in {units[0]}' if len(units) else ''}."
        table = widest[[*PAIR, *SHIFTS.values()]]
        result.sections.append(Section("Largest difference in scores", text, table, brief=True))


def _contested_at_any_cut(result: Result, evidence: Evidence) -> None:
    """An item is contested if its labels get different outcomes, or if only some get an answer."""
    decisions, records = evidence.source.decisions, evidence.source.records
    flipped = np.zeros(len(decisions.units), bool)
    shares: list[float] = []
    for axis in (axis for axis in decisions.axes if axis.paired and axis.counted):
        grades = np.where(axis.asked, np.nan_to_num(axis.cells(records[GRADE]), nan=-MOST_OUTCOMES), np.nan)
        differs = DataFrame(grades[:, axis.counted]).nunique(axis=1).to_numpy() > 1
        flipped, shares = flipped | differs, [*shares, differs.sum() / axis.asked.any(1).sum()]
    if shares:
        result.add(Unit.COUNT, {"contested/items": (count := decisions.units["item"][flipped].nunique())})
        result.add(Unit.SHARE, {"contested/share": max(count / decisions.item_count, *shares)})


def describe(result: Result, scale: Scale, evidence: Evidence, tests: DataFrame, alpha: float) -> None:
    if scale.outcomes:
        _contested_at_any_cut(result, evidence)
    else:
        _as_scores(result, scale, evidence.source.records)
    result.notes.append(f"In rates and ratios, a Yes means that a person {scale.cuts[0].outcome}.")
    describe_cuts(result, tests, alpha)


def describe_cuts(result: Result, tests: DataFrame, alpha: float) -> None:
    """`gap/*` and outcomes' `impact_ratio/*` speak for an axis's worst cut, and the other figures for the main one."""
    tests = tests[(tests["by"] == "") & (tests["missing"] != AS_YES)]
    deciding = tests[tests["role"] == "decides"]
    if (deciding["axis"] == axis_of(deciding["axis"])).all() or deciding["size"].isna().all():
        return
    cuts = result_tables.largest_gaps(deciding)
    worst = cuts.sort_values("gap", ascending=False, kind="stable").groupby(axis_of(cuts["axis"]), sort=False).head(1)
    result.tables["cuts"], result.tables["rates_at_cuts"] = cuts, _cut_rates(tests, alpha)
    least_p = deciding.dropna(subset="size").groupby(axis_of(deciding["axis"]))["p_adjusted"].min()
    result.add(Unit.P, {f"p_adjusted/{axis}": p for axis, p in least_p.items()} | {"p_adjusted/min": least_p.min()})
    result.add(Unit.POINTS, dict(zip("gap/" + axis_of(worst["axis"]), worst["gap"], strict=True)))
    result.add(Unit.POINTS, {"gap/max": cuts["gap"].max(), "placebo/gap": tests["gap"][tests["placebo"]].abs().max()})
    rated = result.tables["rates_at_cuts"]
    rated = rated[~rated["axis"].str.contains(SCORE_CUT, regex=False) & ~rated["too_small"]]
    if (rated["axis"] != axis_of(rated["axis"])).any():
        lowest = rated.groupby(axis_of(rated["axis"]), sort=False)["impact_ratio"].min()
        result.add(Unit.RATIO, {**lowest.add_prefix("impact_ratio/"), "impact_ratio/min": lowest.min()})
    text = "Each cut between two answers is tested as a decision of its own. A bias at any of them counts."
    result.sections.append(Section(ANY_CUT, text, worst, brief=True))
    at_worst = result.tables["rates_at_cuts"]["axis"].isin(worst["axis"])
    result.sections.append(Section("Rates at that cut", table=result.tables["rates_at_cuts"][at_worst]))


def describe_change(result: Result, scale: Scale) -> None:
    """`delta/gap/*` speaks for an axis's worst cut. Flips are counted at the main one."""
    changes, flips = result.tables["changes"], result.tables["flips"]
    gaps = changes[["gap_before", "gap_after"]].abs().groupby(axis_of(changes["axis"]), sort=False).max()
    for axis in set(changes["axis"]) - set(gaps.index):
        del result.metrics[f"delta/gap/{axis}"], result.units[f"delta/gap/{axis}"]
    result.add(Unit.POINTS, {f"delta/gap/{axis}": now - was for axis, (was, now) in gaps.iterrows()})
    if not scale.outcomes:
        result.tables["flips"] = flips = flips[flips["axis"] == axis_of(flips["axis"])]
        moved = flips.loc[flips["counted"], ["yes_to_no", "no_to_yes", "n"]].sum()
        result.add(Unit.SHARE, {"delta/flipped": float(stats.ratio(moved.iloc[:2].sum(), moved["n"]))})
