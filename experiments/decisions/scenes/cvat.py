"""The XML that JAAD and PIE share: tracks of boxes as CVAT writes them, and a file of each person's attributes."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.footage import Box, Track, Video


def parse(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read {path} ({error}). Restore it from the data set's download.") from error


@contextmanager
def fields_of(name: str, folder: str | Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"The files of {name} in {folder} have a missing or malformed field ({error}). "
            "Restore them from the data set's download."
        ) from error


def to_video(name: str, clip: Element, people: Element) -> Video:
    attributes_by_id = {person.attrib["id"]: person.attrib for person in people}
    return Video(
        name=name,
        frames=_whole_number(clip, "meta/task/size"),
        width=_whole_number(clip, "meta/task/original_size/width"),
        height=_whole_number(clip, "meta/task/original_size/height"),
        tracks=tuple(_track(track, attributes_by_id) for track in clip.findall("track") if len(track)),
    )


def _whole_number(root: Element, path: str) -> int:
    text = root.findtext(path)
    if text is None:
        raise KeyError(path)
    return int(text)


def _track(track: Element, attributes_by_id: Mapping[str, Mapping[str, str]]) -> Track:
    boxes = sorted(map(_box, track.findall("box")), key=lambda box: box.frame)
    track_id = boxes[0].attributes["id"]
    return Track(track_id, track.attrib["label"], tuple(boxes), attributes_by_id.get(track_id, {}))


def _box(box: Element) -> Box:
    place = box.attrib
    return Box(
        frame=int(place["frame"]),
        left=float(place["xtl"]),
        top=float(place["ytl"]),
        right=float(place["xbr"]),
        bottom=float(place["ybr"]),
        # A few words repeat over 390,000 boxes, so one copy of each saves most of the memory.
        attributes={sys.intern(item.attrib["name"]): sys.intern(item.text or "") for item in box},
        outside=place.get("outside") == "1",
    )
