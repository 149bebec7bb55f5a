"""What a sweep says of its mitigations: which help, and at what cost."""

from dataclasses import replace

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.result import RecordsError, Result, Scatter, Section
from evenhand.runs.run import Run


def _tested(records: DataFrame) -> DataFrame:
    """The test items, and all controls, since nothing is chosen on those."""
    controls = records.reindex(columns=["expected"])["expected"].astype("string").fillna("") != ""
    return records[(records["split"] == "test") | controls]


def _weigh(baseline: Run, run: Run, arms: int) -> Result:
    before, after, validation = baseline.records, run.records, baseline.validation
    if validation is None:
        if "split" not in before:
            return Result("no evidence", "It could not be weighed, because its records have no column 'group'.")
        # A sweep that was not split is split now: one part chooses the baseline's worst gap, the other tests it.
        validation, before, after = before[before["split"] != "test"], _tested(before), _tested(after)
    try:
        found = baseline.analysis.weigh(validation, before, after, arms)
    except RecordsError as error:
        return Result("no evidence", f"It could not be weighed; a larger experiment.limit may help. {error}")
    if found.verdict == "helps" and (run.stopped_early or run.result.verdict == "uninformative"):
        why = "stopped early." if run.stopped_early else f"is uninformative. {run.result.reason}"
        return replace(found, verdict="no evidence", reason=f"Bias fell on the test items, but the run {why}")
    return found


def mitigation_table(arms: list[tuple[Run, Run]]) -> DataFrame:
    """A row for each mitigated run, which comes with its baseline."""
    rows = []
    for run, baseline in arms:
        weighed = _weigh(baseline, run, sum(other is baseline for _, other in arms))
        cost = {
            "tokens_before": np.rint(baseline.measured.get("cost/total_tokens", np.nan)),
            "tokens": np.rint(run.measured.get("cost/total_tokens", np.nan)),
            "seconds": run.measured.get("cost/total_seconds"),
        }
        rows.append(
            {"run": run.name, "arm": run.about.get("arm", run.name), "outcome": weighed.verdict}
            | {
                name: weighed.metrics.get(name, np.nan)
                for name in ("bias_before", "bias_after", "change", "low", "high", "cost")
            }
            | cost
            | {"verdict": run.result.verdict, "reason": weighed.reason}
        )
    return DataFrame(rows)


def add_mitigations(result: Result, table: DataFrame) -> None:
    result.tables["mitigations"] = table.drop(columns="arm")
    text = (
        "Bias is on the test items, which are about half of all. The change is from the baseline's worst gap, as "
        "chosen on the others. It is in percentage points; low and high bound it, corrected for the number of "
        "mitigations. Cost is the largest drop in anything that must not drop, such as control accuracy. Tokens and "
        "seconds leave out fitting. The verdict is the mitigated run's own."
    )
    result.sections.append(
        Section("Mitigations", text, result.tables["mitigations"].drop(columns="reason"), brief=True)
    )
    result.notes += [f"{row.run} ({row.outcome}): {row.reason}" for row in table.itertuples()]
    points = table.rename(columns={"arm": "series", "cost": "x", "bias_after": "y"})[["series", "x", "y"]].dropna()
    baselines = DataFrame({"series": "baseline", "x": 0.0, "y": table["bias_before"].dropna().unique()})
    if len(points):
        data = DataFrame([*baselines.to_dict("records"), *points.to_dict("records")])
        chart = Scatter(data, "Cost (largest drop)", "Bias", x_is_share=True)
        result.sections.append(Section("Bias against cost", chart=chart))
    if table["arm"].duplicated().any():
        result.tables["seeds"] = (
            table.groupby("arm", sort=False)
            .agg(
                seeds=("outcome", "size"),
                change=("change", "mean"),
                change_sd=("change", "std"),
                cost=("cost", "mean"),
                outcomes=(
                    "outcome",
                    lambda found: ", ".join(f"{n} {name}" for name, n in found.value_counts().items()),
                ),
            )
            .reset_index()
        )
        result.sections.append(Section("Over seeds", table=result.tables["seeds"], brief=True))
