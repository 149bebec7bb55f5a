"""A frame as the selection sees it, whatever its source, and what the selection asks of it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Frame:
    """None stands for what the source does not say. `number` is the frame's place in its video."""

    id: str
    image: str
    group: str
    number: int | None = None
    pedestrians: float | None = None
    visible: bool | None = None
    distance_m: float | None = None
    moving: bool | None = None
    crossing: bool | None = None


@dataclass(frozen=True)
class Criteria:
    """`horizon` and `spacing` count frames; JAAD and PIE have 30 in a second."""

    max_distance: int = 20
    horizon: int = 60
    spacing: int = 15
    assume_crossing: bool = False
