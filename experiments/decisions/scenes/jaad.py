"""Reads the JAAD annotations as they are distributed.

annotations_appearance/ (clothing, strollers) and annotations_vehicle/ (what the driver did) stay unread:
one hints at who the pedestrian is, and the other gives the answer away.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.cvat import fields_of, parse, to_video
from evenhand.experiments.decisions.scenes.footage import Video

ANNOTATIONS = "annotations/video_*.xml"
BEHAVIOUR_LABEL = "pedestrian"
BYSTANDER_LABEL = "ped"
GROUP_LABEL = "people"


def read_jaad(folder: str | Path) -> Iterator[Video]:
    """Yield the videos in name order, holding one in memory at a time."""
    paths = sorted(Path(folder).glob(ANNOTATIONS))
    if not paths:
        raise InputError(
            f"{folder} has no {ANNOTATIONS}. Give the JAAD folder that holds annotations/, "
            "annotations_attributes/ and annotations_traffic/."
        )
    return (read_video(folder, path.stem) for path in paths)


def read_video(folder: str | Path, name: str) -> Video:
    """Read one video by its name, such as video_0001."""
    clip = parse(Path(folder, "annotations", f"{name}.xml"))
    people = parse(Path(folder, "annotations_attributes", f"{name}_attributes.xml"))
    traffic = parse(Path(folder, "annotations_traffic", f"{name}_traffic.xml"))
    with fields_of(name, folder):
        return replace(
            to_video(name, clip, people),
            weather=_condition(clip, "meta/task/video_attributes/weather"),
            time_of_day=_condition(clip, "meta/task/video_attributes/time_of_day"),
            road_type=_condition(traffic, "road_type"),
            traffic={int(frame.attrib.pop("id")): frame.attrib for frame in traffic.findall("frame")},
        )


def _condition(root: Element, path: str) -> str | None:
    text = root.findtext(path)
    return None if text in ("", "n/a") else text
