"""The steps of `scenes`, with their flags and examples."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from evenhand.experiments.scene_criteria import Criteria

SOURCE_HELP = "the folder of JAAD, PIE or nuImages, a folder of pictures, or a table with an 'image' column"
BUILD_EXAMPLE = "scenes build JAAD my-scenes model=smolvlm-256m quantization=nf4"


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("give a whole number of 1 or more")
    return int(text)


def _add_selecting(parser: ArgumentParser) -> None:
    for flag, unit, default, meaning in (
        ("--max-distance", "METERS", Criteria.max_distance, "how far off the pedestrian may be"),
        ("--horizon", "FRAMES", Criteria.horizon, "how soon the pedestrian must start to cross"),
        ("--spacing", "FRAMES", Criteria.spacing, "the least gap between two frames of a video"),
    ):
        parser.add_argument(flag, type=count, metavar=unit, default=default, help=f"{meaning} (default: {default})")
    parser.add_argument("--assume-crossing", action="store_true", help="write crossing=yes where SOURCE does not say")


def _add_describing(parser: ArgumentParser) -> None:
    parser.add_argument("--prompts", metavar="FILE", help="your copy of the prompt file scenes.yaml")
    parser.add_argument("--max-tokens", type=count, metavar="N", help="for each picture (default: the prompt file's)")


def _add_lexicon(parser: ArgumentParser) -> None:
    parser.add_argument("--lexicon", metavar="FILE", help="your own lists of demographic words")


def _add_checking(parser: ArgumentParser) -> None:
    parser.add_argument("--drop", action="store_true", help="drop a faulty scene instead of repairing it")
    _add_lexicon(parser)


def add_scenes(
    commands: Any, command: Callable[..., ArgumentParser], add_overrides: Callable[[ArgumentParser], None]
) -> None:
    scenes = command(commands, "scenes", "", "Build scene sets from driving data, and check them.", BUILD_EXAMPLE)
    steps = scenes.add_subparsers(required=True, metavar="STEP")

    def step(name: str, summary: str, example: str, **places: str) -> ArgumentParser:
        parser = command(steps, name, f"scenes.{name}", summary, example)
        for place, meaning in places.items():
            parser.add_argument(place, metavar=place.upper(), help=meaning)
        return parser

    build = step(
        "build",
        "Do all four steps. The same command resumes, and keeps your edits to the review sheet.",
        BUILD_EXAMPLE,
        source=SOURCE_HELP,
        folder="where the tables go",
    )
    for add in (add_overrides, _add_selecting, _add_describing, _add_checking):
        add(build)

    select = step(
        "select",
        "List the frames with one pedestrian who is near and about to cross.",
        "scenes select JAAD frames.csv --max-distance 15",
        source=SOURCE_HELP,
        out="the table of frames to write",
    )
    _add_selecting(select)

    describe = step(
        "describe",
        "Have a vision model describe each picture in at most five sentences.",
        "scenes describe frames.csv descriptions.csv model=smolvlm-256m",
        frames="a table with an 'image' column, or a folder of pictures",
        out="the table of descriptions to write",
    )
    add_overrides(describe)
    _add_describing(describe)

    check = step(
        "check",
        "Find demographic words and scenes that give the answer away, and write a review sheet.",
        "scenes check descriptions.csv review.csv",
        file="any table of scenes with a 'text' column",
    )
    check.add_argument("sheet", nargs="?", metavar="SHEET", help="the sheet to write (default: NAME.review.csv)")
    _add_checking(check)

    write = step(
        "write",
        "Write the scenes that a review sheet keeps, with their funnel and author.",
        "scenes write review.csv scenes.csv",
        sheet="a review sheet from `scenes check`, edited or not",
        out="the scene set to write",
    )
    write.add_argument("--author", default="", metavar="MODEL", help="who wrote the scenes that name no author")
    _add_lexicon(write)
