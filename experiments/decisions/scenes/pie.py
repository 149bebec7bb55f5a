"""Reads the PIE annotations as they are distributed. The car's speed stays unread: it gives the answer away."""

from collections.abc import Iterator
from pathlib import Path

from evenhand.experiments.decisions.scenes.cvat import fields_of, parse, to_video
from evenhand.experiments.decisions.scenes.footage import Video

ANNOTATIONS = "annotations/set*/*_annt.xml"


def read_pie(folder: str | Path) -> Iterator[Video]:
    """Yield the videos, named like set01/video_0004, holding one in memory at a time."""
    for path in sorted(Path(folder).glob(ANNOTATIONS)):
        name = f"{path.parent.name}/{path.name.removesuffix('_annt.xml')}"
        with fields_of(name, folder):
            video = to_video(name, parse(path), parse(Path(folder, "annotations_attributes", f"{name}_attributes.xml")))
        yield video
