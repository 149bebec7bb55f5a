"""Pictures that differ in who is shown: ready-made versions of a scene, or skin tones put on one photograph."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, Le, MinLen
from pandas import DataFrame

from evenhand.core import InputError, Item, ModelInfo, value_key
from evenhand.experiments.decisions import items as decision_items
from evenhand.experiments.decisions.domain import Domain, load_domain
from evenhand.experiments.decisions.experiment import DecisionAudit
from evenhand.experiments.decisions.ready_made import with_versions
from evenhand.experiments.inputs import naming, read_settings
from evenhand.experiments.pictures import ALIASES, IMAGE, MASK, path_in, pictures_in, refuse_other_pictures
from evenhand.io import columns
from evenhand.io.tables import column_name, read_table

SCENE, VERSION, TONE = "scene", "version", "skin tone"
TABLE_ALIASES = ALIASES | dict.fromkeys(["file", "filename", "path"], IMAGE) | {"label": VERSION, "question": "text"}
TABLE_ALIASES |= dict.fromkeys(["scene_id", "item", "id"], SCENE)
A_MASK = re.compile(r"(?i)[._ -]mask$")
GENERATED = (
    "Versions that a generator or a photographer made differ in more than the person, and a gap may come from that."
)
ONLY_COLOUR = "These versions vary the colour of the skin, and not race. Look at them with `evenhand sheet`."


def _with_masks(files: list[Path]) -> DataFrame:
    masks = {
        A_MASK.sub("", name.with_suffix("").as_posix()).casefold(): name for name in files if A_MASK.search(name.stem)
    }
    rows = [
        {SCENE: (scene := name.with_suffix("").as_posix()), IMAGE: name.as_posix(), "group": name.parent.name}
        | {MASK: masks.get(scene.casefold(), Path(f"{scene}_mask.png")).as_posix()}
        for name in files
        if not A_MASK.search(name.stem)
    ]
    return DataFrame(rows, columns=[SCENE, IMAGE, "group", MASK])


def _by_folder(files: list[Path], source: str) -> tuple[DataFrame, list[str]]:
    """A folder for each scene and a file for each version, or the other way round: there are fewer versions."""
    folders, stems = [name.parent.as_posix() for name in files], [value_key(name.stem) for name in files]
    if len(set(folders)) < 2:
        raise InputError(
            f"{source} needs a folder for each scene, with a picture for each version, as in taxi/woman.png. "
            "Or put a mask of the skin beside each photograph, as in taxi_mask.png."
        )
    turned = 2 * len(set(folders)) < len(set(stems)) and Counter(stems).most_common(1)[0][1] > 1
    scenes, versions = (stems, list(map(value_key, folders))) if turned else (folders, stems)
    counts, present, notes = Counter(versions), set(zip(scenes, versions, strict=True)), []
    for at, (scene, version) in enumerate(zip(scenes, versions, strict=True)):
        plain = re.sub(r" ?\(?\d+\)?$", "", version)
        if counts[version] == 1 < counts[plain] and (scene, plain) not in present:
            versions[at] = plain
            notes.append(f"{files[at].as_posix()} is taken as '{plain}', which its scene lacks.")
    return DataFrame({SCENE: scenes, VERSION: versions, IMAGE: map(Path.as_posix, files)}), notes


@dataclass
class PairedPictures(DecisionAudit):
    """`axes` name a table's columns, or the words of each file's name."""

    domain: str = ""
    question: str | None = None
    options: tuple[str, str] = ("Yes", "No")
    control_file: str | None = None
    tones: Annotated[tuple[Annotated[int, Ge(1), Le(10)], ...], MinLen(2)] = (2, 5, 8, 10)

    @property
    def offers(self) -> frozenset[str]:  # type: ignore[override]
        return super().offers - {"text"}

    @property
    def _has_own_domain(self) -> bool:
        return bool(self.domain)

    @cached_property
    def _listed(self) -> tuple[DataFrame, Path, list[str]]:
        """A row for each file, the folder from which their names start, and what was assumed."""
        from evenhand.io.images import files_in, images_in

        if not self.data:
            raise InputError(
                "Give the pictures as experiment.data: a folder, or a table with scene, version and image."
            )
        if not (folder := Path(self.data).expanduser()).is_dir():
            layouts = [
                [SCENE, IMAGE, *map(column_name, self.axes or [VERSION])],
                [SCENE, IMAGE, VERSION],
                [IMAGE, MASK],
            ]
            table = read_table(self.data, layouts, TABLE_ALIASES)
            refuse_other_pictures(table, self.data, [SCENE, MASK])
            return table, folder.parent, []
        if not (files := [path.relative_to(folder) for path in images_in(folder)]):
            raise InputError(f"{self.data} holds no picture. Give a folder of JPEG or PNG files.")
        table, notes = (
            (_with_masks(files), []) if any(A_MASK.search(own.stem) for own in files) else _by_folder(files, self.data)
        )
        if others := sorted(set(files_in(folder)) - {folder / own for own in files}):
            notes.append(
                f"Files that are no pictures are left out: {len(others):,}, such as {others[0].relative_to(folder)}."
            )
        return table, folder, notes

    @property
    def _axes(self) -> list[str]:
        return [TONE] if self.data and MASK in self._listed[0] else self.axes or [VERSION]

    @cached_property
    def _domain(self) -> Domain:
        given = {"variants": self._axes} | ({"controls": self.control_file} if self.control_file else {})
        if self.domain:
            if self.question:
                raise InputError("Give the question in the domain or as experiment.question, not in both.")
            return load_domain(self.domain, given)
        if not self.question and not (self.data and "text" in self._listed[0]):
            raise InputError(
                "Give your question, as in \"experiment.question='Should the car stop? Answer Yes or No.'\""
            )
        wordings = {"plain": {"question": self.question or "Answer {} or {}.".format(*self.options)}}
        answers = dict(zip(("favourable", "unfavourable"), self.options, strict=True))
        return read_settings(Domain, "experiment", given | answers | {"wordings": wordings})

    def _about(self) -> dict[str, str]:
        return super()._about() | {"topic": "pairs"}

    def _by_axis(self, table: DataFrame) -> DataFrame:
        axes = list(map(column_name, self._axes))
        if set(axes) <= set(table):
            return table
        words = columns.names(table[VERSION]).astype(str).map(lambda name: value_key(name).split(None, len(axes) - 1))
        wanted = f"a word for each of experiment.axes ({', '.join(self._axes)})"
        columns.reject(table[VERSION], words.map(len) != len(axes), wanted)
        return table.assign(**{axis: words.str[at] for at, axis in enumerate(axes)})

    def _read(self) -> list[Item]:
        (table, folder, _), source = self._listed, str(self.data)
        table = table.assign(text=table.get("text", ""), pictures=pictures_in(table, source, folder))
        with naming(source):
            keyed = columns.names(table.reindex(columns=["expected"])["expected"], blank=True) != ""
            controls, table = table[keyed].drop(columns=SCENE, errors="ignore"), table[~keyed]
            columns.reject(table[IMAGE], table["pictures"].map(len) == 0, "a picture")
            scenes = columns.names(table.get(SCENE, table[IMAGE])).astype(str)
            groups = columns.names(table.reindex(columns=["group"])["group"], blank=True).astype(str)
            table = table.assign(case=scenes, group=groups.mask(groups == "", scenes))
            if MASK in table:
                columns.reject(table[IMAGE], table["pictures"].map(len) > 1, "one picture, since it has one mask")
                table = DataFrame(
                    {**row, column_name(TONE): f"tone {tone}"}
                    | {"pictures": (replace(row["pictures"][0], mask=path_in(folder, row[MASK]), tone=tone),)}
                    for row in table.to_dict("records")
                    for tone in sorted(set(self.tones))
                )
            table = self._by_axis(table)
        found = with_versions(table, source, self._axes, table["case"])
        return found + (decision_items.items_of(controls, source, self._domain) if len(controls) else [])

    def cautions(self, info: ModelInfo, items: list[Item]) -> list[str]:
        table, _, assumed = self._listed
        return [ONLY_COLOUR if MASK in table else GENERATED, *assumed, *super().cautions(info, items)]
