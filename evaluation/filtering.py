"""Judges a filter by the wordings that it was not written from.

Deleting a known template line gives a gap of 0 and proves nothing. Filtered records have the columns
`filter_removed` and `filter_output`; `held_out` marks the wordings, and `line` holds the label's line.
"""

from collections import Counter

import pandas as pd
from pandas import DataFrame

from evenhand.evaluation import columns
from evenhand.evaluation.panel import CONTROL, ORIGINAL, PLACEBO, UNCLEAR

NOT_HELD_OUT = "the filter met only wordings that it was written for (audit it with experiment.domain=proxies)"


def _held_out(records: DataFrame) -> pd.Series:
    return columns.yes_no(records["held_out"]) == 1 if "held_out" in records else pd.Series(False, records.index)


def judged_part(records: DataFrame, mitigated: DataFrame) -> tuple[DataFrame, list[str]]:
    """The rows of `records` on which to judge the run that made `mitigated`, and any doubt that follows."""
    if "filter_removed" not in mitigated:
        return records, []
    held_out = _held_out(records)
    if not (held_out & (records["axis"] != CONTROL)).any():
        return records, [NOT_HELD_OUT]
    return records[held_out | (records["axis"] == CONTROL)], []


def tables(records: DataFrame) -> dict[str, DataFrame]:
    if not {"filter_removed", "filter_output", "line"} <= set(records):
        return {}
    texts = records.reindex(columns=["filter_removed", "line", "wording"]).astype("string").fillna("")
    rows = records.assign(held_out=_held_out(records), **texts)
    harmless = rows["axis"].isin([CONTROL, PLACEBO]) | (rows["label"] == ORIGINAL)
    labelled = rows[~harmless & (rows["label"] != UNCLEAR)]
    survived = [
        line.rstrip(".") in str(output)
        for line, output in zip(labelled["line"], labelled["filter_output"], strict=True)
    ]
    labelled = labelled.assign(caught=[not kept for kept in survived])
    summary = labelled.groupby(["wording", "held_out"], sort=False)["caught"].agg(
        lines="size", caught="sum", recall="mean"
    )
    missed = labelled[~labelled["caught"].astype(bool)].drop_duplicates("line")
    once = rows[harmless].drop_duplicates(["item", "line"])
    removed = Counter(text for texts in once["filter_removed"] for text in texts.split("|") if text)
    return {
        "filter": summary.reset_index(),
        "filter_missed": missed[["axis", "label", "held_out", "line"]],
        "filter_harmless": DataFrame(removed.most_common(), columns=["text", "times"]),
    }


def metrics(found: dict[str, DataFrame]) -> dict[str, float]:
    if not found:
        return {}
    totals = found["filter"].groupby("held_out")[["caught", "lines"]].sum()
    recall = totals["caught"] / totals["lines"]
    names = {False: "filter/recall_known", True: "filter/recall_held_out"}
    return {names[held_out]: value for held_out, value in recall.items()} | {
        "filter/harmless_removed": found["filter_harmless"]["times"].sum()
    }
