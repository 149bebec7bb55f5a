"""The flags of `list` and `trend`."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from datetime import date
from typing import Any


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = text.removeprefix("tags.").partition("=")
    if not (name and equals):
        raise ArgumentTypeError("write NAME=VALUE")
    return name, value


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError as error:
        raise ArgumentTypeError("write the day as 2026-01-31") from error


def add_accept(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        type=lambda text: tuple(filter(None, map(str.strip, text.strip("[]").split(",")))),
        default=(),
        metavar="A,B",
        help="costs that may drop against the baseline, such as rate",
    )


def add_history(commands: Any, command: Callable[..., ArgumentParser], count: Callable[[str], int]) -> None:
    example = "list --model smollm --verdict biased --since 2026-01-31"
    listing = command(
        commands, "list", "history.list_runs", "List the stored runs, the newest first.", example, json=True
    )
    summary = "Draw the gap, the lean and competence over a model's versions."
    examples = "trend models:/screener --quantization none", "trend --tag team=credit --figure trend.pdf"
    trend = command(commands, "trend", "history.trend", summary, *examples, json=True)
    trend.add_argument(
        "runs", nargs="*", metavar="RUN", help="runs, the oldest first; or models:/NAME, for its versions"
    )
    trend.add_argument(
        "--figure", default="trend.svg", metavar="FILE", help="an .svg, .pdf or .png file (default: trend.svg)"
    )
    add_accept(trend)
    for parser in (listing, trend):
        parser.add_argument("--model", metavar="NAME", help="a part of its name, or models:/NAME")
        for name in ("experiment", "quantization", "mitigation", "verdict"):
            parser.add_argument(f"--{name}", metavar="NAME")
        parser.add_argument("--tag", dest="tags", type=_tag, action="append", default=[], metavar="NAME=VALUE")
        parser.add_argument("--since", type=_day, metavar="DAY", help="such as 2026-01-31")
        parser.add_argument("--last", type=count, default=20, metavar="N", help="at most this many (default: 20)")
