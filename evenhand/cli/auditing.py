"""`run`, `locate` and `analyze`."""

import shlex
import sys
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from dataclasses import fields, replace
from pathlib import Path

import yaml

from evenhand.cli.subjects import figure_file, present, show_result
from evenhand.core import InputError, RecordsError
from evenhand.evaluation.all_audits import AllAuditsAnalysis
from evenhand.evaluation.analysis import Analysis
from evenhand.execution.config.building import build
from evenhand.execution.config.composing import compose_job
from evenhand.execution.config.jobs import make_plan, one_job
from evenhand.io.tables import read_provenance
from evenhand.results.recorded import adopted
from evenhand.results.run import Run, Unfinished, describe_analysis
from evenhand.results.sweep import Sweep
from evenhand.secrets import safe_override


def point_to(subject: Run | Sweep) -> None:
    from evenhand.tracking import links
    from evenhand.tracking.store import Store, StoreError

    # The run is stored, so a store that has gone since is no error.
    with suppress(StoreError):
        if not (store := Store()).uri.startswith("databricks"):
            lead = "In MLflow" if links.has_own_ui(store) else "In MLflow, once `evenhand ui` runs"
            runs = subject.runs if isinstance(subject, Sweep) else []
            kinds = {subject.experiment: str(subject.id)} | {run.experiment: str(run.id) for run in runs}
            print(f"\n{lead}:\n{links.listed(store, str(subject.id), list(kinds.values()))}", file=sys.stderr)


def run(arguments: Namespace) -> int:
    plan = make_plan(arguments.overrides, arguments.multirun, arguments.config_dir)
    if arguments.show_config:
        print(yaml.safe_dump_all([job.shown for job in plan.jobs], sort_keys=False, allow_unicode=True), end="")
        return 0
    if arguments.estimate:
        from evenhand.execution.running.estimating import estimate

        show_result(arguments, "Nothing was run", estimate(plan), experiment=plan.jobs[0].choices["experiment"])
        return 0
    from evenhand.execution.launchers.launching import launch

    with redirect_stdout(sys.stderr):
        subject = launch(plan)
    present(arguments, subject)
    point_to(subject)
    if isinstance(subject, Sweep) and not subject.complete:
        return 2 if any(isinstance(child, Unfinished) and child.bad_input for child in subject.children) else 1
    return 0


def locate(arguments: Namespace) -> None:
    from evenhand.execution.running import locating
    from evenhand.execution.running.work import Work
    from evenhand.report.figures import draw

    figure = figure_file(arguments.figure)
    plan = one_job(arguments.overrides, arguments.config_dir, "locate")
    # Split only once it is built, so that the experiment asks its own labels and no outer rings.
    audit = Work(plan, plan.jobs[0], split=False).audit()
    audit.split = True
    with redirect_stdout(sys.stderr):
        result = locating.locate(audit, arguments.positions == "all", arguments.every)
    figure.write_bytes(draw(result.sections[0], figure.suffix.lower()[1:]))
    show_result(arguments, audit.name, result, experiment=plan.jobs[0].choices["experiment"])
    print(f"\nThe figure is in {figure}.", file=sys.stderr)


def _overridden(own: Analysis, typed: Analysis, keys: set[str]) -> Analysis:
    """An exported run keeps each setting, such as its margin, that the command does not name."""
    named = {
        f.name: getattr(typed, f.name, getattr(own, f.name)) for f in fields(own) if f"experiment.{f.name}" in keys
    }
    if hasattr(own, "named") and keys & {f"experiment.{key}" for key in ("axes", "labels", "wordings")}:
        named["named"] = getattr(typed, "named", ())
    if isinstance(own, AllAuditsAnalysis) and isinstance(typed, AllAuditsAnalysis):
        named["parts"] = {
            name: _overridden(part, typed.parts[name], {key.replace(f".{name}.", ".") for key in keys})
            for name, part in own.parts.items()
        }
    return replace(own, **named)


def _read_run(arguments: Namespace) -> Run:
    job = compose_job([f"experiment={arguments.experiment}", *arguments.overrides], arguments.config_dir)
    analysis, name = build(job.config["experiment"], "experiment").analysis, Path(arguments.file).name
    if not read_provenance(arguments.file):
        labelled = any(override.startswith("model.label=") for override in job.overrides)
        return adopted(analysis, analysis.read(arguments.file), name, job.config["model"]["label"] if labelled else "")
    exported = Run.load(arguments.file)
    exported.id, analysis = None, analysis.suited_to(exported.records)
    keys = {override.lstrip("+").partition("=")[0] for override in arguments.overrides}
    same = exported.experiment == analysis.name
    exported.analysis = _overridden(exported.analysis, analysis, keys) if same else analysis
    return exported


def analyze(arguments: Namespace) -> None:
    try:
        found = _read_run(arguments)
        result = found.result
    except RecordsError as error:
        raise InputError(f"{arguments.file}: {error}") from error
    if arguments.log:
        from evenhand.tracking.store import Store
        from evenhand.tracking.writing import Recorder

        folder = ["--config-dir", arguments.config_dir] if arguments.config_dir else []
        words = [arguments.experiment, arguments.file, *folder, *map(safe_override, arguments.overrides)]
        command = shlex.join(["evenhand", "analyze", *words])
        # Other settings may give another verdict than the command that made the records.
        if arguments.overrides or not found.origin.command:
            found.about["command"] = command
        config = {"analysis": describe_analysis(found.analysis)}
        if not arguments.overrides and (kept := (read_provenance(arguments.file) or {}).get("config")):
            config, command = kept, found.origin.command
        recorder = Recorder(Store(create=True), arguments.experiment, found.name, command, config)
        with recorder.watching():
            recorder.finish(found)
    present(arguments, found, result, following=None if arguments.log else ("", ""))
    if arguments.log:
        point_to(found)
