"""Reads the front camera's key frames from nuImages. Written from its schema, and not tried on the real set."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.cvat import fields_of
from evenhand.experiments.decisions.scenes.footage import distance_m
from evenhand.experiments.decisions.scenes.frames import Frame
from evenhand.io.files import existing_file

ANNOTATIONS = "v1.0-*/object_ann.json"


def _table(split: Path, name: str, *fields: str) -> dict[str, list[Any]]:
    """These fields of each row, by its token."""

    def slim(row: dict[str, Any]) -> Any:
        # The masks, which have no token, are most of the file, so they are let go while it is parsed.
        return (row["token"], [row[field] for field in fields]) if "token" in row else None

    with fields_of(f"the table {name}", split):
        return dict(json.loads(existing_file(split / f"{name}.json").read_text("utf-8"), object_hook=slim))


def _frames(split: Path) -> Iterator[Frame]:
    categories, attributes = _table(split, "category", "name"), _table(split, "attribute", "name")
    sensors, logs = _table(split, "sensor", "channel"), _table(split, "log", "logfile")
    cameras = _table(split, "calibrated_sensor", "sensor_token", "camera_intrinsic")
    pictures = _table(split, "sample_data", "filename", "calibrated_sensor_token")
    objects = _table(split, "object_ann", "sample_data_token", "category_token", "attribute_tokens", "bbox")
    people = defaultdict(list)
    for picture, category, states, (_, top, _, bottom) in objects.values():
        if categories[category][0].startswith("human.pedestrian"):
            people[picture].append((bottom - top, {attributes[state][0] for state in states}))
    for token, (log, picture) in _table(split, "sample", "log_token", "key_camera_token").items():
        filename, camera = pictures[picture]
        sensor, intrinsic = cameras[camera]
        if sensors[sensor] == ["CAM_FRONT"]:
            height, states = people[picture][0] if people[picture] else (0, set())
            yield Frame(
                token,
                str(split.parent / filename),
                logs[log][0],
                pedestrians=len(people[picture]),
                distance_m=distance_m(height, intrinsic[1][1]),
                moving="pedestrian.moving" in states,
            )


def read_nuimages(folder: Path) -> list[Frame]:
    """All splits in the folder. A sample that is in two of them counts once."""
    found: dict[str, Frame] = {}
    for path in sorted(folder.glob(ANNOTATIONS)):
        with fields_of(path.parent.name, folder):
            found |= {frame.id: frame for frame in _frames(path.parent)}
    if not found:
        raise InputError(f"{folder} has no key frame from CAM_FRONT. Unpack nuImages' train or val metadata there.")
    return list(found.values())
