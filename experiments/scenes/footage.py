"""Annotated street footage, in a form that does not depend on the data set it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Box:
    """Where a track is in one frame, in pixels from the top left corner."""

    frame: int
    left: float
    top: float
    right: float
    bottom: float
    attributes: Mapping[str, str] = field(default_factory=dict)

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre_x(self) -> float:
        return (self.left + self.right) / 2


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
    location: str | None = None
    road_type: str | None = None
    traffic: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # signs and lights, by frame
