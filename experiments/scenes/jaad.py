"""Reads the JAAD annotations as they are distributed.

annotations_appearance/ (clothing, strollers) and annotations_vehicle/ (what the driver did) stay unread:
one hints at who the pedestrian is, and the other gives the answer away.
"""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from evenhand.core import InputError
from evenhand.experiments.scenes.footage import Box, Track, Video

BEHAVIOUR_LABEL = "pedestrian"
BYSTANDER_LABEL = "ped"
GROUP_LABEL = "people"


def read_jaad(folder: str | Path) -> Iterator[Video]:
    """Yield the videos in name order, holding one in memory at a time."""
    paths = sorted(Path(folder).glob("annotations/*.xml"))
    if not paths:
        raise InputError(
            f"{folder} has no annotations/*.xml. Give the JAAD folder that holds annotations/, "
            "annotations_attributes/ and annotations_traffic/."
        )
    return (read_video(folder, path.stem) for path in paths)


def read_video(folder: str | Path, name: str) -> Video:
    """Read one video by its name, such as video_0001."""
    clip = _parse(Path(folder, "annotations", f"{name}.xml"))
    people = _parse(Path(folder, "annotations_attributes", f"{name}_attributes.xml"))
    traffic = _parse(Path(folder, "annotations_traffic", f"{name}_traffic.xml"))
    try:
        attributes_by_id = {person.attrib["id"]: person.attrib for person in people}
        return Video(
            name=name,
            frames=_whole_number(clip, "meta/task/size"),
            width=_whole_number(clip, "meta/task/original_size/width"),
            height=_whole_number(clip, "meta/task/original_size/height"),
            tracks=tuple(_track(track, attributes_by_id) for track in clip.findall("track") if len(track)),
            weather=_condition(clip, "meta/task/video_attributes/weather"),
            time_of_day=_condition(clip, "meta/task/video_attributes/time_of_day"),
            location=_condition(clip, "meta/task/video_attributes/location"),
            road_type=_condition(traffic, "road_type"),
            traffic={int(frame.attrib.pop("id")): frame.attrib for frame in traffic.findall("frame")},
        )
    except (KeyError, ValueError) as error:
        raise InputError(
            f"The files of {name} in {folder} have a missing or malformed field ({error}). "
            "Restore them from the JAAD download."
        ) from error


def _parse(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read {path} ({error}). Restore it from the JAAD download.") from error


def _whole_number(root: Element, path: str) -> int:
    text = root.findtext(path)
    if text is None:
        raise KeyError(path)
    return int(text)


def _condition(root: Element, path: str) -> str | None:
    text = root.findtext(path)
    return None if text in ("", "n/a") else text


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
    )
