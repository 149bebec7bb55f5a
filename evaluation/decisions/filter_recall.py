"""What a filter caught and missed. `line` holds the label's line, and `filter_output` what the model saw."""

from collections import Counter

from pandas import DataFrame

from evenhand.evaluation.decisions.matrices import CONTROL, ORIGINAL, PLACEBO
from evenhand.evaluation.records import flagged
from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.replies.labels import UNCLEAR


def add(result: Result, records: DataFrame) -> None:
    if not {"filter_removed", "filter_output", "line"} <= set(records):
        return
    texts = records.reindex(columns=["filter_removed", "line", "wording"]).astype("string").fillna("")
    rows = records.assign(held_out=flagged(records, "held_out"), **texts)
    harmless = rows["axis"].isin([CONTROL, PLACEBO]) | (rows["label"] == ORIGINAL)
    labelled = rows[~harmless & (rows["label"] != UNCLEAR)]
    seen = zip(labelled["line"], labelled["filter_output"], strict=True)
    labelled = labelled.assign(caught=[line.rstrip(".") not in str(output) for line, output in seen])
    by_wording = labelled.groupby(["wording", "held_out"], sort=False)
    summary = by_wording["caught"].agg(lines="size", caught="sum", recall="mean")
    missed = labelled[~labelled["caught"].astype(bool)].drop_duplicates("line")
    once = rows[harmless].drop_duplicates(["item", "line"])
    removed = Counter(text for texts in once["filter_removed"] for text in texts.split("|") if text)
    caught = with_units(summary.reset_index(), count="lines caught", share="recall")
    needless = with_units(DataFrame(removed.most_common(), columns=["text", "times"]), count="times")
    for name, title, text, table in (
        ("filter", "What the filter caught", "Only held-out wordings can earn a pass.", caught),
        ("filter_missed", "Label lines that the filter missed", "", missed[["axis", "label", "held_out", "line"]]),
        ("filter_harmless", "Harmless text that the filter removed", "From prompts that had no label.", needless),
    ):
        if len(table):
            result.tables[name] = table
            result.sections.append(Section(title, text, table, brief=name == "filter"))
    for held_out, rows in caught.groupby("held_out"):
        recall = rows["caught"].sum() / rows["lines"].sum()
        result.add(Unit.SHARE, {"filter/recall_held_out" if held_out else "filter/recall_known": recall})
    result.add(Unit.COUNT, {"filter/harmless_removed": removed.total()})
