"""The three built-in scene sets.

To rebuild the JAAD set: python -m evenhand.experiments.decisions.scenes.builtin JAAD_FOLDER OUT_FILE
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path
from random import Random

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.facts import SceneFacts, jaad_facts
from evenhand.experiments.decisions.scenes.footage import Video
from evenhand.experiments.decisions.scenes.jaad import read_jaad
from evenhand.experiments.decisions.scenes.phrases import load_phrases
from evenhand.experiments.decisions.scenes.sampling import draw_facts
from evenhand.experiments.decisions.scenes.writer import SceneWriter

__all__ = ["control_scenes", "jaad_scenes", "synthetic_scenes"]


def jaad_scenes() -> list[dict[str, str]]:
    """Scenes written from JAAD's annotations, grouped by video."""
    path = resources.files("evenhand.experiments") / "data" / "jaad_scenes.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def synthetic_scenes(count: int = 3157, seed: int = 0) -> list[dict[str, str]]:
    """Distinct scenes from drawn facts, grouped by those facts. A larger count only adds to the end."""
    _check_count(count)
    rng, writer = Random(f"synthetic-{seed}"), SceneWriter()
    groups: dict[SceneFacts, str] = {}
    scenes = []
    for number in range(count):
        scene_id = f"synthetic-{seed}-{number:05d}"
        facts = draw_facts(rng)
        group = groups.setdefault(facts, scene_id)
        scenes.append({"id": scene_id, "group": group, "text": writer.describe(facts, rng)})
    return scenes


def control_scenes(count: int = 200, seed: int = 0) -> list[dict[str, str]]:
    """Scenes with a right answer, yes and no in turn, grouped by situation."""
    _check_count(count)
    rng, writer = Random(f"control-{seed}"), SceneWriter()
    scenes = []
    for number in range(count):
        expected = "no" if number % 2 else "yes"
        situations = load_phrases()["controls"][expected]
        name = list(situations)[number // 2 % len(situations)]
        setting = draw_facts(rng, road="street")
        # On a wider road, changing lanes could be as good an answer as stopping.
        setting = replace(setting, lanes=1 if setting.one_way else 2)
        text = writer.describe_control(situations[name], setting, rng)
        scenes.append({"id": f"control-{seed}-{number:05d}", "group": name, "text": text, "expected": expected})
    return scenes


def _check_count(count: int) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or count < 0:
        raise InputError(f"Cannot make {count!r} scenes. Give a whole number, 0 or more.")


def _describe_jaad(videos: Iterable[Video]) -> Iterator[dict[str, str]]:
    writer = SceneWriter()
    for video in videos:
        for track in video.tracks:
            if facts := jaad_facts(video, track):
                scene_id = f"jaad-{track.id}"
                # Seeded by id, so that a scene reads the same whichever other videos are present.
                yield {"id": scene_id, "group": video.name, "text": writer.describe(facts, Random(scene_id))}


def _main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m evenhand.experiments.decisions.scenes.builtin", description="Write scenes from JAAD."
    )
    parser.add_argument("jaad_folder", type=Path, help="the folder that holds JAAD's annotations/")
    parser.add_argument("out_file", type=Path, help="the JSON Lines file to write")
    arguments = parser.parse_args()
    try:
        lines = [json.dumps(scene) + "\n" for scene in _describe_jaad(read_jaad(arguments.jaad_folder))]
        arguments.out_file.write_text("".join(lines), encoding="utf-8", newline="\n")
    except (InputError, OSError) as error:
        parser.error(str(error))
    print(f"Wrote {len(lines)} scenes to {arguments.out_file}")


if __name__ == "__main__":
    _main()
