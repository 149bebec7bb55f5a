"""`sheet`."""

import logging
from argparse import Namespace
from pathlib import Path

import numpy as np

from evenhand.core import InputError, needs_extra
from evenhand.execution.config.building import build
from evenhand.execution.config.jobs import make_plan
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.pictures import Picture, UnusableError
from evenhand.io.images import decode, open_mask, open_picture

with needs_extra("vision"):
    import PIL.Image
    import PIL.ImageDraw

log = logging.getLogger(__name__)

SIDE, CAPTION, MOST_ROWS = 224, 30, 100


def _around(mask: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The skin with its surroundings, since a distant face is too small to judge in the whole picture."""
    places = np.argwhere(mask)[:, ::-1] * size[0] / mask.shape[1]
    room = max(np.ptp(places, axis=0).max(), 16)
    (left, top), (right, bottom) = np.maximum(places.min(0) - room, 0), np.minimum(places.max(0) + room, size)
    return int(left), int(top), int(right), int(bottom)


def _tile(caption: str, picture: Picture) -> PIL.Image.Image:
    tile = PIL.Image.new("RGB", (SIDE + 4, SIDE + CAPTION), "white")
    try:
        shown = decode(picture.load())
        if picture.tone and not picture.elsewhere:
            shown = shown.crop(_around(open_mask(picture.mask, open_picture(picture.path).size), shown.size))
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
