"""`show`, `compare` and `gate`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from evenhand.cli.subjects import Subject, find, is_file, present, show_result, title_of
from evenhand.core import InputError
from evenhand.evaluation.power import Goals
from evenhand.execution.running.meter import hardware
from evenhand.report.documents import gate_junit, gate_summary
from evenhand.results import comparison
from evenhand.results import gate as gating
from evenhand.results.plan import plan_study
from evenhand.results.run import Run, Unfinished
from evenhand.results.sweep import Sweep


def show(arguments: Namespace) -> None:
    present(arguments, find(arguments.run))


def _single(subject: Subject) -> Run | Unfinished:
    if isinstance(subject, Sweep):
        choices = "; ".join(f"{str(run.id)[:8]} ({run.name})" for run in subject.runs)
        raise InputError(f"'{subject.name}' is a sweep, and a baseline is one run. Choose from: {choices}.")
    return subject


def _finished(subject: Run | Unfinished) -> Run:
    if isinstance(subject, Unfinished):
        raise InputError(f"'{subject.name}' cannot be compared. {subject.result.reason} Run it again.")
    return subject


def compare(arguments: Namespace) -> None:
    if arguments.log and any(map(is_file, arguments.runs)):
        raise InputError(
            "--log writes to a stored run, so only the baseline may be a file. Store it with `analyze --log`."
        )
    baseline, subjects = _finished(_single(find(arguments.baseline))), [find(name) for name in arguments.runs]
    runs = [_finished(run) for found in subjects for run in (found.children if isinstance(found, Sweep) else [found])]
    if not runs:
        raise InputError("That sweep has no run to compare. Run it again.")
    results = [comparison.compare(baseline, run, arguments.accept) for run in runs]
    if arguments.log:
        from evenhand.tracking.store import Store
        from evenhand.tracking.writing import log_comparison

        for run, result in zip(runs, results, strict=True):
            log_comparison(Store(), run, baseline, result, with_report=True)
    title = f"{', '.join(run.name for run in runs)}, against {baseline.name}"
    present(arguments, runs[-1], comparison.together(runs, results), title, ("", ""))


def plan(arguments: Namespace) -> None:
    pilot = find(arguments.run)
    if not isinstance(pilot, Run):
        raise InputError(f"'{pilot.name}' is not one finished run. Name a run, as `evenhand show` lists them.")
    goals = Goals(arguments.gap, arguments.lean, arguments.fix, arguments.power)
    show_result(arguments, title_of(pilot), plan_study(pilot, goals, hardware()), pilot.id, pilot.experiment)


def gate(arguments: Namespace) -> int:
    given = {entry.name: getattr(arguments, entry.name) for entry in fields(gating.Limits)}
    given["axes"] = tuple(filter(None, map(str.strip, arguments.axes.strip("[]").split(","))))
    if arguments.accept and arguments.baseline is None:
        raise InputError("--accept is about costs against a baseline. Add --baseline RUN.")
    subject = find(arguments.run)
    baseline = None if arguments.baseline is None else _single(find(arguments.baseline))
    result = gating.gate(subject, baseline, gating.Limits(**given))
    for name, write in ((arguments.junit, gate_junit), (arguments.markdown, gate_summary)):
        if name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(write(result), "utf-8")
    present(arguments, subject, result, following=("For every check, add --all", ""))
    return gating.EXIT_CODES[result.verdict]
