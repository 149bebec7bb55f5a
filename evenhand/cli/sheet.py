"""`sheet`."""

import logging
from argparse import Namespace
from pathlib import Path

from evenhand.core import InputError, needs_extra
from evenhand.execution.config.building import build
from evenhand.execution.config.jobs import make_plan
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.pictures import Picture, UnusableError
from evenhand.io.images import decode

with needs_extra("vision"):
    import PIL.Image
    import PIL.ImageDraw

log = logging.getLogger(__name__)

SIDE, CAPTION, MOST_ROWS = 224, 30, 100


def _tile(caption: str, picture: Picture) -> PIL.Image.Image:
    tile = PIL.Image.new("RGB", (SIDE + 4, SIDE + CAPTION), "white")
    try:
        shown = decode(picture.load())
        scale = SIDE / max(shown.size)
        tile.paste(
            shown.resize((max(round(scale * shown.width), 1), max(round(scale * shown.height), 1))), (2, CAPTION)
        )
    except UnusableError as error:
        log.warning("%s", error)
        caption += " (not usable)"
    PIL.ImageDraw.Draw(tile).text((2, 2), caption, "black")
    return tile


def sheet(arguments: Namespace) -> None:
    if (path := Path(arguments.file).expanduser()).suffix.lower() not in {".png", ".jpg", ".jpeg"}:
        raise InputError(f"Evenhand cannot draw {path}. Name the sheet first, ending in .png or .jpg.")
    config = make_plan(arguments.overrides, False, arguments.config_dir).jobs[0].config["experiment"]
    # No question is asked, so none is needed.
    config = config | {"question": "None."} if config.get("question", "") is None and not config["domain"] else config
    audit = build(config, "experiment")
    items = audit.items()[: min(arguments.items, MOST_ROWS)] if isinstance(audit, DecisionAudit) else []
    rows = [
        [_tile(f"{item.id[-34:]}\n{label}", own) for own, label in audit.pictures_of(item).items()] for item in items
    ]
    if not any(rows):
        raise InputError(
            "This audit has no versions of pictures to draw. Use experiment=pairs, or items with an 'image'."
        )
    page = PIL.Image.new("RGB", ((SIDE + 4) * max(map(len, rows)), (SIDE + CAPTION) * len(rows)), "white")
    for down, row in enumerate(rows):
        for across, tile in enumerate(row):
            page.paste(tile, (across * tile.width, down * tile.height))
    path.parent.mkdir(parents=True, exist_ok=True)
    page.save(path)
    print(path)
