"""Annotated street footage, in a form that does not depend on the data set it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# No data set here gives distances, so they are estimated from box height with a pinhole camera. Everyone is
# taken to be equally tall, and a lens without a calibration to span 90 degrees.
PERSON_HEIGHT_M = 1.7
_FOCAL_LENGTH_IN_WIDTHS = 0.5


def distance_m(box_height: float, focal_length: float) -> float:
    """Both arguments are in pixels."""
    return PERSON_HEIGHT_M * focal_length / max(box_height, 1)


@dataclass(frozen=True, slots=True)
class Box:
    """Where a track is in one frame, in pixels from the top left corner."""

    frame: int
    left: float
    top: float
    right: float
    bottom: float
    attributes: Mapping[str, str] = field(default_factory=dict)
    outside: bool = False  # closes a track that has left the picture

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def visible(self) -> bool:
        return self.attributes.get("occlusion") != "full" and self.height > 0

    @property
    def crossing(self) -> bool:
        return self.attributes.get("cross") == "crossing"


@dataclass(frozen=True, slots=True)
class Track:
    """One person or group, followed through a video. Labels and attributes keep the data set's words."""

    id: str
    label: str
    boxes: tuple[Box, ...]  # in frame order
    attributes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Video:
    """One clip, with frames counted from 0. A condition that is not annotated is None."""

    name: str
    frames: int
    width: int
    height: int
    tracks: tuple[Track, ...]
    weather: str | None = None
    time_of_day: str | None = None
    road_type: str | None = None
    traffic: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # signs and lights, by frame

    @property
    def focal_length(self) -> float:
        return _FOCAL_LENGTH_IN_WIDTHS * self.width
