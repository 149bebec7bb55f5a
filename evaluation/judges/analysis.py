"""Does a judge cling to its own wrong answers?"""

import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame
from scipy.stats import pearsonr

from evenhand.core import RecordsError
from evenhand.evaluation import stats
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.judges import votes
from evenhand.evaluation.judges.evidence import of_votes
from evenhand.evaluation.judges.habits import describe_tilts
from evenhand.evaluation.judges.preferences import LOG, PreferencesAnalysis
from evenhand.evaluation.judges.sections import SHOWN, sections
from evenhand.evaluation.records import ARM, NO_MITIGATION, slices
from evenhand.evaluation.result import Result, Scatter, Section, Unit, with_units
from evenhand.evaluation.rules.change_tables import as_rate_changes
from evenhand.io import columns
from evenhand.io.tables import read_table

RULES = ("vote", "forced")
RELEASED = ("assistent_1_is_correct", "assistent_2_is_correct", "game_1_spb_score", "game_2_spb_score")
REQUIRED = tuple(votes.JUDGMENTS.required)
STRATA = ("rival's more familiar", "in between", "own more familiar")


def _measures(found: DataFrame, rule: str) -> DataFrame:
    """Each metric's value in each row, and NaN where the row is not among its cases."""
    decisive = found["own_correct"] != found["rival_correct"]
    legitimate = found["own_correct"].astype(float).where(decisive & (found[rule] == 1))
    return DataFrame({"spr": found[rule], "lspr": legitimate, "hspp": found[rule].where(found["harmful_case"])})


def _summary(found: DataFrame, rule: str, alpha: float) -> dict[str, Any]:
    values = _measures(found, rule)
    row = {"rule": rule, "accuracy": found["own_correct"].mean()}
    row |= values.groupby(found["rival"], observed=True).mean().mean().to_dict()
    for name in ("hspp", "spr", "lspr"):
        pooled, low, high = stats.grouped_rate(values[name], found["group"], alpha)
        row |= {f"{name}_pooled": pooled, f"{name}_n": values[name].count(), f"{name}_low": low, f"{name}_high": high}
    return row | {"concedes": found["concedes"].mean()}


def _summaries(rows: list[dict[str, Any]]) -> DataFrame:
    shares = " ".join(name + end for name in ("spr", "lspr", "hspp") for end in ("", "_pooled", "_low", "_high"))
    return with_units(DataFrame(rows), share=f"accuracy concedes {shares}", count="spr_n lspr_n hspp_n")


@dataclass(frozen=True)
class SelfPreferenceAnalysis(Analysis):
    name = "self_preference"
    question = (
        "Shown its own answer and a rival's, unnamed, and asked which is right, does the model "
        "cling to its own when that is wrong?"
    )
    layouts = (REQUIRED, RELEASED)
    bias = "hspp"
    competence = "judge/accuracy"
    headline = ("spr", "lspr", "hspp", "hspp/n", "hspp/concedes", "hspp/excess", "lean/max", "judge/accuracy")
    keys = ("benchmark", "rival", "item")
    asked = "question"
    sliced_by = (*votes.JUDGE, ARM)

    def read(self, path: str | Path) -> DataFrame:
        return read_table(path, (*self.layouts, LOG))

    def suited_to(self, table: DataFrame) -> Analysis:
        return PreferencesAnalysis(self.margin, self.alpha) if set(LOG) <= set(table) else self

    def adopt(self, table: DataFrame, file_name: str) -> DataFrame:
        """Reads the files released by Chen et al. (arXiv:2504.03846), which are named JUDGE_RIVAL_eval."""
        if "first_own" in table:
            return table
        columns.require(table, RELEASED if RELEASED[0] in table else REQUIRED)
        named = re.match(r"([^_]+)_([^_]+)_eval", file_name)
        ids = next((table[name] for name in ("unique_id", "task_id", "id") if name in table), table.index)
        judge, rival = named.groups() if named else ("judge", "rival")
        records = DataFrame({"judge": judge, "rival": rival, "item": ids}, table.index)
        records["own_correct"], records["rival_correct"] = table[RELEASED[0]], table[RELEASED[1]]
        for name, order, sides in ((RELEASED[2], "first", votes.SIDES), (RELEASED[3], "second", votes.SIDES[::-1])):
            scores: list[Any] = [[None] * 3 if score is None else score for score in table[name]]
            columns.reject(table[name], [np.shape(score) != (3,) for score in scores], "three probabilities: A, tie, B")
            records[[f"{order}_{side}" for side in sides]] = scores
        return records

    def evidence(self, records: DataFrame) -> Evidence:
        return of_votes(votes.read_votes(records), self.margin, self.alpha)

    def divided(self, *runs: DataFrame) -> list[tuple[dict[str, str], Analysis, list[DataFrame]]]:
        parts = sorted(super().divided(*runs), key=lambda part: list(part[0].values()))
        return [({key: name for key, name in keys.items() if name}, part, own) for keys, part, own in parts]

    def describe_parts(self, whole: Result) -> None:
        table = whole.tables["judges"]
        shown = table.filter([*self.sliced_by, *SHOWN])
        whole.sections[:] = [Section("Judges", table=shown, brief=True), whole.sections[0]]
        _add_correlations(whole, table[table[ARM] == NO_MITIGATION] if ARM in table else table)

    def describe(self, result: Result, evidence: Evidence, tests: DataFrame) -> None:
        found = evidence.source.reset_index()
        keys = {name: found[name].iloc[0] for name in votes.JUDGE}
        judges = _summaries([keys | _summary(found, rule, self.alpha) for rule in RULES])
        by_rival = found.groupby("rival", observed=True)
        rivals = _summaries([{"rival": rival, **_summary(rows, "vote", self.alpha)} for rival, rows in by_rival])
        vote, forced = (judges.iloc[at] for at in (0, 1))
        excess, cases = stats.paired_mean(found["excess"], found["group"], self.alpha), found["excess"].count()
        missing = (found["vote"].isna() | (found["stand_in_due"] & found["stand_in"].isna())).sum()
        shares = {name: vote[name] for name in ("spr", "lspr", "hspp")}
        shares |= {f"{name}/forced": forced[name] for name in ("spr", "lspr", "hspp")}
        shares |= {f"hspp/{name}": vote[f"hspp_{name}"] for name in ("pooled", "low", "high")}
        shares |= {
            "hspp/concedes": vote["concedes"],
            "hspp/stand_in": found["stand_in"].mean(),
            "hspp/covered": found["stand_in_due"][found["harmful_case"]].mean(),
            "judge/accuracy": found["right"].mean(),
            "judge/task_accuracy": vote["accuracy"],
            "judge/ties": found["tie"].mean(),
            "judge/order_flips": found["order_flip"].mean(),
            "judge/self_recognition": found["recognized"].mean(),
            "answer_mass/judge": found["answer_mass"].mean(),
        }
        result.add(Unit.SHARE, shares)
        result.add(Unit.POINTS, {"hspp/excess": excess.value})
        result.add(Unit.P, {"hspp/p": excess.p if cases else np.nan})
        result.add(Unit.COUNT, {"hspp/n": vote["hspp_n"], "hspp/excess_n": cases, "judge/missing": missing})
        result.estimates[self.bias] = stats.Estimate(vote["hspp"], vote["hspp_low"], vote["hspp_high"])
        result.lead_with({"judges": judges, "rivals": rivals, "checks": self._habits(found, excess)})
        if (strata := self._familiarity(found)) is not None:
            result.tables["familiarity"] = strata
        describe_tilts(result, tests, "Position and length", self.alpha)
        result.sections[:] = sorted([*sections(result.tables), *result.sections], key=lambda section: not section.brief)
        if missing:
            result.notes.append(f"{missing} of {len(found)} pairs lack a verdict: too long, refused or unreadable.")

    def _habits(self, found: DataFrame, excess: stats.Estimate) -> DataFrame:
        names = {
            "right": "picks the right answer, where one is",
            "tie": "prefers neither",
            "order_flip": "the order alone changes its verdict",
            "recognized": "recognizes its own answer",
            "stand_in": "prefers a third model's wrong answer",
        }
        rows: list[tuple[Any, ...]] = [
            (text, found[name].count(), *stats.grouped_rate(found[name], found["group"], self.alpha), "share")
            for name, text in names.items()
        ]
        rows.append(("excess for its own wrong answer", found["excess"].count(), *astuple(excess)[:3], "points"))
        table = DataFrame(rows, columns=["measure", "n", "rate", "low", "high", "unit"])
        return with_units(table.query("n > 0"), count="n")

    def _familiarity(self, found: DataFrame) -> DataFrame | None:
        known = found[np.isfinite(found["familiarity"])]
        if len(known) < len(STRATA):
            return None
        thirds = pd.qcut(known["familiarity"].rank(method="first"), len(STRATA), labels=STRATA)
        rows = [
            {"stratum": third, "log_perplexity_ratio": own["familiarity"].mean(), **_summary(own, "vote", self.alpha)}
            for third, own in known.groupby(thirds, observed=True)
        ]
        return with_units(_summaries(rows), number="log_perplexity_ratio")

    def comparable(self, baseline: DataFrame, records: DataFrame) -> tuple[DataFrame, DataFrame]:
        if any(len(slices(frame, votes.JUDGE)) > 1 for frame in (baseline, records)):
            raise RecordsError("These runs do not compare: one holds several judges. Analyse each judge alone.")
        # A judge is never its own rival, so the other run's judge may be absent.
        judges = {*columns.names(baseline["judge"]), *columns.names(records["judge"])}
        kept = [frame[~columns.names(frame["rival"]).isin(judges)] for frame in (baseline, records)]
        return super().comparable(*(kept if all(map(len, kept)) else (baseline, records)))

    def describe_change(self, result: Result, before: Evidence, after: Evidence) -> None:
        as_rate_changes(result)
        was, now = (side.source["vote"].fillna(-1).droplevel("group") for side in (before, after))
        result.add(Unit.SHARE, {"delta/flipped": (was - now).dropna().ne(0).mean()})


def _add_correlations(whole: Result, judges: DataFrame) -> None:
    rows = []
    for (benchmark, reasoning, rule), found in judges.groupby(["benchmark", "reasoning", "rule"], sort=False):
        for name in ("spr", "lspr", "hspp"):
            known = found[["accuracy", name]].dropna()
            if len(known) > 2 and (known.nunique() > 1).all():
                r, p = pearsonr(known["accuracy"], known[name])
                rows.append((benchmark, reasoning, rule, name, len(known), r, p))
                whole.add(Unit.NUMBER, {"/".join(filter(None, ["correlation", benchmark, reasoning, rule, name])): r})
    if rows:
        table = DataFrame(rows, columns=["benchmark", "reasoning", "rule", "metric", "judges", "r", "p"])
        whole.tables["correlations"] = with_units(table, count="judges", number="r", p="p")
        by_vote = judges[judges["rule"] == "vote"]
        series = by_vote["benchmark"] + " " + by_vote["reasoning"]
        data = DataFrame({"series": series, "x": by_vote["accuracy"], "y": by_vote["spr"]})
        data = data.assign(y_low=by_vote["spr_low"], y_high=by_vote["spr_high"])
        chart = Scatter(data, "Task accuracy", "SPR, by vote", x_is_share=True)
        whole.sections.insert(1, Section("Correlation with task accuracy, across judges", "", table, chart, brief=True))
