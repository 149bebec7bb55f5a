"""`leaderboard`."""

import sys
from argparse import Namespace
from pathlib import Path

from evenhand.cli.subjects import figure_file, find, show_result
from evenhand.core import InputError
from evenhand.io.tables import write_table
from evenhand.report.documents import latex_table, markdown_table, markdown_text
from evenhand.report.figures import draw
from evenhand.results import leaderboard as ranking
from evenhand.results.sweep import Sweep


def _sweeps(references: list[str]) -> list[Sweep]:
    found = {}
    for reference in references:
        if not isinstance(sweep := find(reference), Sweep):
            raise InputError(f"'{sweep.name}' is one run. Name a sweep that has mitigation=none and other mitigations.")
        found[sweep.id] = sweep
    return list(found.values())


def leaderboard(arguments: Namespace) -> None:
    figure = figure_file(arguments.figure) if arguments.figure else None
    sweeps = _sweeps(arguments.runs or ["latest"])
    result = ranking.leaderboard(
        ranking.entry(*arm, weighed) for own in sweeps for arm, weighed in zip(own.arms, own.outcomes, strict=True)
    )
    if lost := sum(own.jobs - len(own.runs) for own in sweeps):
        result.notes.append(f"{lost} of the sweeps' runs did not finish, and are not counted.")
    if arguments.table:
        (path := Path(arguments.table).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        page = result.tables["leaderboard"]
        documents = {
            ".tex": latex_table(page, [ranking.CAPTION]),
            ".md": f"{markdown_table(page)}\n{markdown_text(ranking.CAPTION)}\n",
        }
        if path.suffix.lower() in documents:
            path.write_text(documents[path.suffix.lower()], "utf-8")
        else:
            write_table(result.tables["cells"], path)
    if figure and result.sections[0].chart:
        figure.write_bytes(draw(result.sections[0], figure.suffix.lower()[1:]))
    elif figure:
        print("No figure was drawn, since no baseline is shown to have a bias.", file=sys.stderr)
    show_result(arguments, "Mitigations by audits", result)
