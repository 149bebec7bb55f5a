"""The pictures of an audit: a folder, or a table that lists them."""

from pathlib import Path

from pandas import DataFrame

from evenhand.core import InputError, Item
from evenhand.experiments.inputs import naming, to_items
from evenhand.experiments.pictures import path_in
from evenhand.io import columns
from evenhand.io.tables import read_table

ALIASES = {"file": "image", "filename": "image", "path": "image", "video": "group"}


def read_photographs(source: str | None) -> list[Item]:
    """Each item has a `path`, and `crossing` (1, 0 or NaN). In a folder, each subfolder is one video."""
    from evenhand.io.images import images_in

    if not source:
        raise InputError(
            "This needs photographs. Give a folder, or a table with an 'image' column, as experiment.data."
        )
    folder = Path(source).expanduser()
    if folder.is_dir():
        names = [path.relative_to(folder) for path in images_in(folder)]
        if not names:
            raise InputError(f"{source} holds no picture. Give a folder of JPEG or PNG files.")
        table = DataFrame(
            {
                "image": map(Path.as_posix, names),
                "group": [name.parent.as_posix() if name.parent.name else "" for name in names],
            }
        )
    else:
        table, folder = read_table(source, [["image"]], ALIASES), folder.parent
    with naming(source):
        columns.names(table["image"])
        crossing = columns.yes_no(table.reindex(columns=["crossing"])["crossing"])
    files = table["image"].astype(str).str.strip().str.replace("\\", "/")
    paths = [path_in(folder, name) for name in files]
    return to_items(table.assign(text=files, id=table.get("id", files)), source, {"path": paths, "crossing": crossing})
