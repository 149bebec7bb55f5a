"""Step 1: keeps the frames with one pedestrian who is near and about to cross."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pandas import DataFrame

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.cautions import some
from evenhand.experiments.decisions.scenes.frames import Frame
from evenhand.experiments.decisions.scenes.funnel import Step
from evenhand.experiments.decisions.scenes.sources import read_frames
from evenhand.experiments.scene_criteria import Criteria

MISSING = "the image file is missing"
_ALWAYS_ASKED = {"pedestrians": "the number of people", "distance_m": "distance", "crossing": "crossing"}


def image_cell(image: str, folder: Path) -> str:
    """A picture's path for a table in `folder`: relative if it lies inside, so that both can move together."""
    path, folder = Path(image).resolve(), folder.resolve()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _stages(criteria: Criteria) -> dict[str, tuple[str, Callable[[Any], bool]]]:
    """For each field of a frame, its line in the funnel and its test."""
    return {
        "pedestrians": ("with one pedestrian", lambda count: count == 1),
        "visible": ("who is not hidden", bool),
        "distance_m": (f"within {criteria.max_distance} m", lambda metres: metres <= criteria.max_distance),
        "moving": ("who is moving", bool),
        "crossing": ("about to cross", bool),
    }


def _spaced(frames: list[Frame], spacing: int) -> list[Frame]:
    """Counted back from the end, so that the frame nearest the crossing stays."""
    kept, later = [], dict[str, int]()
    for frame in reversed(frames):
        number = frame.number or 0
        if frame.group not in later or later[frame.group] - number >= spacing:
            later[frame.group] = number
            kept.append(frame)
    return kept[::-1]


def select(source: str | Path, folder: Path, criteria: Criteria) -> Step:
    """A frame passes a stage about which its source says nothing. `folder` is where the table will lie."""
    title, frames = read_frames(source, criteria.horizon)
    stages, left, annotated, chosen = _stages(criteria), Counter[str](), set(), []
    for frame in frames:
        left[title] += 1
        for name, (_, passes) in stages.items():
            if (value := getattr(frame, name)) is not None:
                annotated.add(name)
                if not passes(value):
                    break
            left[name] += 1
        else:
            chosen.append(frame)
    funnel = [(title, left[title]), *((stage, left[name]) for name, (stage, _) in stages.items() if name in annotated)]
    if not chosen:
        counts = ", ".join(f"{count:,} {stage}" for stage, count in funnel)
        raise InputError(f"No frame of {source} is left: {counts}. Raise --max-distance or --horizon, or add data.")
    if chosen[0].number is not None:
        chosen = _spaced(chosen, criteria.spacing)
        funnel.append((f"{criteria.spacing} or more frames apart", len(chosen)))
    table = DataFrame(
        {
            "id": frame.id,
            "image": image_cell(frame.image, folder),
            "group": frame.group,
            "crossing": "yes" if frame.crossing or criteria.assume_crossing else "",
            "distance_m": None if frame.distance_m is None else round(frame.distance_m, 1),
            "problem": "" if Path(frame.image).is_file() else MISSING,
        }
        for frame in chosen
    )
    missing, notes = list(table["image"][table["problem"] == MISSING]), []
    if unknown := [question for name, question in _ALWAYS_ASKED.items() if name not in annotated]:
        notes.append(f"Not annotated in this source, so not selected by: {', '.join(unknown)}.")
    if missing:
        notes.append(
            f"{len(missing):,} image file(s) are missing, and marked in the column 'problem': {some(missing)}."
        )
    return Step(table, [*funnel, ("with an image file", len(table) - len(missing))], notes)
