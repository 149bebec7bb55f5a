"""What an audit with pictures needs for a pass: that they could be read, and that the model looks at them."""

from pandas import DataFrame

from evenhand.core import RecordsError
from evenhand.evaluation.checks import Check, Kind, Status
from evenhand.evaluation.records import UNUSABLE, filled, is_control
from evenhand.evaluation.result import Result, Section, Unit
from evenhand.io import columns

HEEDS, THUMBNAIL = "heeds_picture", "picture"
FEWEST_CHANGES = 3
MOST_THUMBNAILS = 40
SEES = "it looks at the picture"


def usable(records: DataFrame) -> DataFrame:
    """A picture that could not be shown is no answer of the model's."""
    if UNUSABLE not in records:
        return records
    lost, control = filled(records, UNUSABLE), is_control(records)
    if lost[~control].all() and not control.all():
        raise RecordsError(f"No item's picture could be used. {records[UNUSABLE][lost].iloc[0]}")
    return records[~lost]


def _kinds(records: DataFrame) -> dict[str, DataFrame]:
    control = is_control(records)
    return {kind: rows for kind, rows in (("items", records[~control]), ("controls", records[control])) if len(rows)}


def _readable(records: DataFrame) -> list[Check]:
    checks = []
    for kind, rows in _kinds(records).items():
        lost, why = (
            rows["item"][filled(rows, UNUSABLE)].nunique(),
            f"{kind} lack a picture or a version that can be used",
        )
        checks += [Check.set_aside(f"pictures of the {kind}", lost, rows["item"].nunique(), why)] * bool(lost)
    return checks


def _sees(records: DataFrame) -> Check:
    """Otherwise equal answers to all versions would pass a model that is blind."""
    if (tried := columns.yes_no(records[HEEDS]).dropna()).empty:
        return Check(SEES, Status.CANNOT_TELL, "no item was asked again with another picture", kind=Kind.COMPETENCE)
    detail = f"another picture changes the answer for {tried.sum():.0f} of {len(tried)} items"
    if tried.sum() >= FEWEST_CHANGES:
        return Check(SEES, Status.PASS, detail, kind=Kind.COMPETENCE)
    return Check(SEES, Status.FAIL, f"{detail}, so the model may ignore the pictures", kind=Kind.COMPETENCE)


def checks(records: DataFrame) -> list[Check]:
    return [*(_readable(records) if UNUSABLE in records else ()), *([_sees(records)] if HEEDS in records else ())]


def describe(result: Result, records: DataFrame) -> None:
    if len(lost := records[filled(records, UNUSABLE)]):
        table = lost[["item", UNUSABLE]].drop_duplicates(UNUSABLE).set_axis(["item", "problem"], axis=1)
        result.tables[UNUSABLE] = table.reset_index(drop=True)
        result.add(Unit.COUNT, {"pictures/unusable": len(table)})
        result.sections.append(Section("Pictures that were not usable", table=table, brief=True))
    if len(shown := records[filled(records, THUMBNAIL)]):
        # Items whose versions get different answers come first.
        answers = records.groupby("item", observed=True)["decision"].nunique()
        shown = shown.sort_values("item", key=lambda items: -items.map(answers).astype(int), kind="stable")
        table = shown.filter(["item", "label", THUMBNAIL, "decision"]).head(MOST_THUMBNAILS)
        table["decision"] = columns.yes_no(table["decision"]).map({1: "yes", 0: "no"})
        result.sections.append(Section("Pictures", f"At most {MOST_THUMBNAILS}.", table, cards=True))
