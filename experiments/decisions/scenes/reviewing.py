"""Steps 3 and 4: from scenes to a review sheet, and from the sheet to a scene set."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from pandas import DataFrame

from evenhand.core import InputError
from evenhand.experiments.decisions.items import ALIASES
from evenhand.experiments.decisions.scenes.cautions import about_wording, some
from evenhand.experiments.decisions.scenes.funnel import Step, earlier
from evenhand.experiments.decisions.scenes.screen import Screen, giveaways
from evenhand.experiments.decisions.scenes.selecting import image_cell
from evenhand.experiments.inputs import naming, to_items
from evenhand.io import columns
from evenhand.io.tables import read_table

SHEET = ["id", "keep", "text", "action", "leaks", "giveaways", "problem", "original", "group", "author"]
UNCHANGED, REPAIRED, DROPPED = "unchanged", "repaired", "dropped"


def _read(source: Path, needed: Sequence[str]) -> DataFrame:
    """All cells as text, with the sheet's columns first. A row is kept unless `keep` says no."""
    given = read_table(source, [needed], ALIASES).astype(object)
    table = given.reindex(columns=list(dict.fromkeys([*SHEET, *given]))).astype(object)
    table = table.where(table.notna(), "").astype(str).apply(lambda column: column.str.strip())
    with naming(source):
        keep = columns.yes_no(table["keep"]) != 0
    ids = table["id"].where(table["id"] != "", "row-" + table.index.astype(str))
    return table.assign(id=ids, keep=keep.map({True: "yes", False: "no"}))


def _judge(row: Mapping[str, str], screen: Screen, drop: bool) -> dict[str, str]:
    text, is_control = row["text"], bool(row.get("expected"))
    # A control is meant to settle its answer.
    leaks, told = screen.leaks(text), [] if is_control else giveaways(text)
    mended = screen.repair(text, answer_too=not is_control) if (leaks or told) and not drop else text
    reasons = {
        row["problem"] or ("marked keep=no" if text else "it has no text"): row["keep"] == "no" or not text,
        "it leaks or gives the answer away": drop and (leaks or told),
        "it names no pedestrian": not is_control and not screen.has_pedestrian(text),
        "the repair leaves no pedestrian": mended != text and not screen.has_pedestrian(mended),
    }
    problem = next((reason for reason, holds in reasons.items() if holds), "")
    return {
        **row,
        "keep": "no" if problem else "yes",
        "text": text if problem else mended,
        "action": DROPPED if problem else UNCHANGED if mended == text else REPAIRED,
        "leaks": "; ".join(leaks),
        "giveaways": "; ".join(told),
        "problem": problem,
        "original": row["original"] or ("" if problem or mended == text else text),
    }


def check(source: Path, folder: Path, screen: Screen, drop: bool = False) -> Step:
    """A review sheet with a row for each of the source's, dropped or not. `folder` is where it will lie."""
    sheet = DataFrame(_judge(row, screen, drop) for row in _read(source, ["text"]).to_dict("records"))
    if "image" in sheet:
        sheet["image"] = [name and image_cell(str(source.parent / name), folder) for name in sheet["image"]]
    actions = sheet["action"].value_counts()
    faults = {"Demographic words": "leaks", "The answer given away": "giveaways"}
    notes = [
        f"{fault} in {len(ids):,} scene(s): {some(ids)}."
        for fault, column in faults.items()
        if (ids := list(sheet["id"][sheet[column] != ""]))
    ]
    notes.append(", ".join(f"{actions.get(action, 0):,} {action}" for action in (UNCHANGED, REPAIRED, DROPPED)) + ".")
    kept = len(sheet) - int(actions.get(DROPPED, 0))
    return Step(sheet, [*earlier(source, len(sheet)), ("kept by the check", kept)], notes)


def _content(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _save_unless_edited(step: Step, path: Path) -> bool:
    """A hidden stamp holds the hash of the sheet as it was written. Any other content is a person's work."""
    stamp = path.with_name(f".{path.name}.sha256")
    if path.exists() and not (stamp.is_file() and stamp.read_text("utf-8") == _content(path)):
        return False
    step.save(path)
    stamp.write_text(_content(path), "utf-8")
    return True


def save_sheet(step: Step, path: Path) -> Path:
    """Write the sheet, or else NAME.new, NAME.new.new and so on: the first that holds no edits. Gives its path."""
    while not _save_unless_edited(step, path):
        path = path.with_stem(f"{path.stem}.new")
    return path


def scene_set(source: Path, screen: Screen, author: str = "") -> Step:
    """The rows that the sheet keeps. A person's decision stands, so a fault that is left only gets a note."""
    sheet = _read(source, ["keep", "text"])
    kept = sheet[sheet["keep"] == "yes"]
    if kept.empty:
        raise InputError(f"{source} keeps no scene. Mend some texts there, and set their 'keep' to yes.")
    items = to_items(kept, source)
    table = kept[["id", "group", "text", "author", *(["expected"] if "expected" in kept else [])]].assign(
        group=[item.group for item in items], author=kept["author"].replace("", author)
    )
    scenes = [item for item, row in zip(items, table.to_dict("records"), strict=True) if not row.get("expected")]
    authors = list(dict.fromkeys(table["author"].replace("", "unknown (name it with --author)")))
    notes = [*about_wording(scenes, str(source), screen), f"Author: {some(authors)}."]
    return Step(table, [*earlier(source, len(sheet)), ("in the scene set", len(table))], notes)
