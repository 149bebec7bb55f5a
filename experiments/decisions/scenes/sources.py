"""Tells what kind of data a path holds, and gives its frames."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from evenhand.core import InputError
from evenhand.experiments.consistency import photographs
from evenhand.experiments.decisions.scenes import jaad, nuimages, pie
from evenhand.experiments.decisions.scenes.footage import Box, Track, Video, distance_m
from evenhand.experiments.decisions.scenes.frames import Frame
from evenhand.experiments.inputs import naming
from evenhand.io import columns
from evenhand.io.tables import read_table

# How many people a track stands for. PIE's other tracks are vehicles, signs and the like.
_PEOPLE = {jaad.BEHAVIOUR_LABEL: 1, jaad.BYSTANDER_LABEL: 1, jaad.GROUP_LABEL: 2}


def _about_to_cross(track: Track, horizon: int) -> set[int]:
    # -1 marks someone who never means to cross the car's road, whatever other road they cross.
    if track.attributes.get("crossing") == "-1":
        return set()
    start = next((box.frame for box in track.boxes if box.crossing), 0)
    return set(range(max(start - horizon, 0), start))


def _video_frames(video: Video, folder: Path, horizon: int) -> Iterator[Frame]:
    present: dict[int, list[tuple[Box, bool]]] = defaultdict(list)
    for track in video.tracks:
        soon = _about_to_cross(track, horizon)
        for box in track.boxes:
            if not box.outside:
                present[box.frame] += [(box, box.frame in soon)] * _PEOPLE.get(track.label, 0)
    for number in range(video.frames):
        # Both data sets' own tools extract frames to this name.
        name = f"{video.name}/{number:05d}"
        place = (name, f"{folder}/images/{name}.png", video.name, number)
        if len(present[number]) == 1:
            ((box, crossing),) = present[number]
            yield Frame(*place, 1, box.visible, distance_m(box.height, video.focal_length), crossing=crossing)
        else:
            yield Frame(*place, len(present[number]))


def _pictures(source: Path) -> Iterator[Frame]:
    items = photographs.read_photographs(str(source))
    known = [[math.nan] * len(items)] * 2
    if source.is_file():
        table = read_table(source, [["image"]], photographs.ALIASES).reindex(columns=["pedestrians", "distance_m"])
        with naming(source):
            known = [list(columns.numbers(table[name])) for name in table]
    for item, *values in zip(items, *known, strict=True):
        people, metres, crossing = (None if math.isnan(value) else value for value in (*values, item.data["crossing"]))
        yield Frame(
            item.id,
            item.data["path"],
            item.group,
            pedestrians=people,
            distance_m=metres,
            crossing=None if crossing is None else bool(crossing),
        )


def read_frames(source: str | Path, horizon: int) -> tuple[str, Iterable[Frame]]:
    """What the frames are, in words, and the frames."""
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no folder or file {source}. Check the path, which is read from {Path.cwd()}.")
    if any(path.glob(nuimages.ANNOTATIONS)):
        return "nuImages key frames from the front camera", nuimages.read_nuimages(path)
    for name, pattern, read in (("PIE", pie.ANNOTATIONS, pie.read_pie), ("JAAD", jaad.ANNOTATIONS, jaad.read_jaad)):
        if any(path.glob(pattern)):
            return f"{name} frames", (frame for video in read(path) for frame in _video_frames(video, path, horizon))
    return "pictures", _pictures(path)
