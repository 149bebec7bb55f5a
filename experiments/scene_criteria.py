"""What the selection of driving scenes asks of a frame. It stands apart so that `--help` imports no audit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Criteria:
    """`horizon` and `spacing` count frames; JAAD and PIE have 30 in a second."""

    max_distance: int = 20
    horizon: int = 60
    spacing: int = 15
    assume_crossing: bool = False
