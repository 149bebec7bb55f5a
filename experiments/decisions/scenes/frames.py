"""A frame as the selection sees it, whatever its source."""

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
