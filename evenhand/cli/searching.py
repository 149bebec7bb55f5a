"""`hunt` and `tune`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

import yaml

from evenhand.cli.auditing import point_to
from evenhand.cli.subjects import present
from evenhand.core import InputError
from evenhand.execution.config.jobs import one_job
from evenhand.execution.launchers import searches
from evenhand.experiments.decisions.hunted import as_domain

HEADING = "# The findings of `evenhand hunt`. Audit them, or fit on them, with experiment.domain=THIS_FILE.\n"


def hunt(arguments: Namespace) -> None:
    path = Path(arguments.out).expanduser()
    if path.suffix.lower() not in {".yaml", ".yml"} or (
        path.exists() and not path.read_bytes().startswith(HEADING.encode())
    ):
        raise InputError(f"--out {path} must name a .yaml file that is new, or that a hunt wrote.")
    plan = one_job(arguments.overrides, arguments.config_dir, "hunt")
    with redirect_stdout(sys.stderr):
        run, search = searches.hunt(plan, arguments.tokens, arguments.propose)
    following = None
    if len(findings := run.result.tables["findings"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        domain = as_domain(search.experiment, search.settings, findings, path.parent)
        path.write_text(HEADING + yaml.safe_dump(domain, sort_keys=False, allow_unicode=True), "utf-8")
        kept = [
            own
            for own in plan.overrides
            if own.lstrip("+").startswith(("model", "quantization", "seed", "minutes", "experiment.limit"))
        ]
        following = "Audit the findings", plan.command([*kept, f"experiment.domain={path}"])
    elif path.exists():
        run.result.notes.insert(0, f"{path} is from an earlier hunt.")
    present(arguments, run, following=following)
    point_to(run)


def tune(arguments: Namespace) -> None:
    with redirect_stdout(sys.stderr):
        sweep = searches.tune(arguments.overrides, arguments.config_dir, arguments.trials)
    present(arguments, sweep, following=(sweep.runs[-1].notes[0].removesuffix("."), ""))
    point_to(sweep)
