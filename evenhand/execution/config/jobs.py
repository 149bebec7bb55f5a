"""Turns a command line into its jobs' configs, before Hydra launches any."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from typing import Any

from hydra import compose
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode

from evenhand.core import InputError
from evenhand.execution.config.audit_file import with_file
from evenhand.execution.config.composing import (
    Job,
    as_text,
    compose_job,
    composing,
    explained,
    mitigation_set_by,
    quoted,
    search_path,
)
from evenhand.secrets import safe_override
from evenhand.tracking.location import REGISTERED
from evenhand.tracking.tags import RESERVED

MOST_JOBS = 10_000
LONGEST_TAG = 1_000
LAUNCHERS = {"JoblibLauncher": "joblib", "LocalLauncher": "submitit_local", "SlurmLauncher": "submitit_slurm"}
# A run's name shows these already.
IN_NAME = {"model", "model.name", "model.label", "model.adapter", "quantization", "mitigation"}


def _is_added(override: str) -> bool:
    """Hydra would refuse a tag, and a setting of one audit or mitigation of several. Their keys are checked here."""
    return bool(mitigation_set_by(override)) or override.lstrip("+").startswith(("tags.", "audits."))


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    overrides: tuple[str, ...]
    config_dir: str | None
    sweep: bool
    swept: tuple[str, ...]
    launcher: str
    launcher_class: str

    def command(self, overrides: Sequence[str], *flags: str, verb: str = "run") -> str:
        folder = ["--config-dir", self.config_dir] if self.config_dir else []
        plain = (override.lstrip("+") if _is_added(override) else override for override in overrides)
        return shlex.join(["evenhand", verb, *flags, *folder, *map(safe_override, plain)])

    def with_settings(self, *settings: str) -> "Plan":
        keys = {own.partition("=")[0] for own in settings}
        kept = [own for own in self.overrides if own.lstrip("+").partition("=")[0] not in keys]
        return _plan([*kept, *settings], self.sweep, self.config_dir)

    def varied(self, job: Job) -> dict[str, str]:
        """The job's swept settings that its model, quantization and mitigation do not show."""
        pairs = (safe_override(override).lstrip("+").partition("=") for override in job.overrides)
        return {key: value for key, _, value in pairs if key in set(self.swept) - IN_NAME}


def _distinct(jobs: list[Job]) -> list[Job]:
    """Sweeping one mitigation's setting repeats the jobs that lack it, and those are run once."""
    if len({(job.key, job.idle) for job in jobs}) < len(jobs):
        raise InputError("This sweep lists the same job twice. Remove the repeated value.")
    used = {name for job in jobs for name in job.config["mitigation"]}
    for name in (mitigation_set_by(override) for job in jobs for override in job.idle):
        if name not in used:
            raise InputError(f"mitigation.{name} has a setting, but no job uses it. Add mitigation={name}.")
    audits = {job.choices["experiment"] for job in jobs}
    for key in (
        own.lstrip("+").partition("=")[0] for own in jobs[0].overrides if own.lstrip("+").startswith("audits.")
    ):
        if key.split(".")[1] not in audits or key.count(".") != 2:
            raise InputError(f"Write {key} as audits.EXPERIMENT.KEY, for one of: {', '.join(sorted(audits))}.")
    first: dict[str, Job] = {}
    for job in jobs:
        first.setdefault(job.key, job)
    return list(first.values())


def _lines(overrides: list[Override]) -> list[tuple[str, ...]]:
    """Each job's overrides, in the order of Hydra's own sweeper. A later value for a key replaces an earlier one."""
    choices: dict[str, list[str]] = {}
    for override in overrides:
        if override.is_sweep_override() and not override.is_discrete_sweep():
            raise InputError(f"{override.input_line} does not list its values. Give them, as in key=1,2,3.")
        values = (
            override.sweep_string_iterator() if override.is_sweep_override() else [override.get_value_element_as_str()]
        )
        key = override.get_key_element()
        choices[key] = [f"{key}={value}" for value in islice(values, MOST_JOBS + 1)]
    if math.prod(map(len, choices.values())) > MOST_JOBS:
        raise InputError(f"This sweep has over {MOST_JOBS:,} jobs, which is the limit. Sweep fewer values.")
    return list(product(*choices.values()))


def _launcher(hydra: Any) -> str:
    """By its class, since a site gives its config a name of its own."""
    return LAUNCHERS.get(hydra.launcher._target_.rpartition(".")[2], hydra.runtime.choices["hydra/launcher"])


@cache
def _usual_hydra() -> Any:
    return compose("config", return_hydra_config=True).hydra


def _tag_as_text(override: str) -> str:
    """So that a version such as 1.10 stays as it is, and a comma starts no sweep."""
    key, _, value = override.partition("=")
    if not key.lstrip("+").startswith("tags."):
        return override
    return override if re.fullmatch(r"'.*'|\".*\"", value, re.DOTALL) else f"{key}={as_text(value)}"


def _check_tags(tags: Any) -> None:
    for name, value in tags.items() if isinstance(tags, dict) else [("", tags)]:
        if name in RESERVED:
            raise InputError(f"The tag '{name}' is one that Evenhand sets. Choose another name.")
        if not re.fullmatch(r"[\w-]{1,100}", str(name)) or isinstance(value, dict) or len(str(value)) > LONGEST_TAG:
            raise InputError(
                f"Write tags.NAME=VALUE, with letters, digits, - and _ in NAME, and {LONGEST_TAG:,} characters at most."
            )


def _pinned(override: str) -> str:
    """With each alias in the registry as the version that it names now, so that the command can be repeated."""
    if REGISTERED not in override or override.lstrip("+").partition("=")[0] not in {"model.name", "model.adapter"}:
        return override
    # MLflow takes seconds to import.
    from evenhand.tracking.registry import resolve
    from evenhand.tracking.store import Store

    return re.sub(rf"{REGISTERED}[^,'\"]+", lambda address: str(resolve(Store(), address[0])), override)


def make_plan(words: Sequence[str], multirun: bool, config_dir: str | None) -> Plan:
    audit = with_file(words)
    plan = _plan(audit.overrides, multirun or audit.sweeps, config_dir or audit.config_dir)
    # A config file or a variable may name a version too, and the run must say which one it audits.
    for key in ("name", "adapter"):
        named = {(str(job.config["model"].get(key)), str(job.shown["model"].get(key))) for job in plan.jobs}
        loose = [own for own, shown in named if own.startswith(REGISTERED) and ("@" in own or own != shown)]
        if loose and len(named) > 1:
            raise InputError(f"In a sweep over models, write {loose[0]} out, as model.{key}=models:/NAME/VERSION,...")
        if loose:
            others = [override for override in plan.overrides if not override.startswith(f"model.{key}=")]
            plan = _plan([*others, f"model.{key}={loose[0]}"], plan.sweep, plan.config_dir)
    return plan


def one_job(words: Sequence[str], config_dir: str | None, verb: str) -> Plan:
    plan = make_plan(words, True, config_dir)
    if len(plan.jobs) > 1:
        raise InputError(
            f"{verb} takes one model, and these settings make {len(plan.jobs)} runs. Give one value a key."
        )
    return plan


def _plan(overrides: Sequence[str], multirun: bool, config_dir: str | None) -> Plan:
    parser, path = OverridesParser.create(), search_path(config_dir)
    overrides = [quoted(_pinned(_tag_as_text(override))) for override in overrides]
    # llama.cpp writes its quantizations in capitals.
    overrides = [own.lower() if re.match("quantization=.*Q[0-9]_", own) else own for own in overrides]
    overrides = [f"++{override.lstrip('+')}" if _is_added(override) else override for override in overrides]
    with composing(), explained(overrides):
        typed = parser.parse_overrides(list(overrides))
        fixed = [
            str(o.input_line)
            for o in typed
            if not o.is_sweep_override() and (o.is_hydra_override() or o.key_or_group == "study")
        ]
    with composing(), explained(fixed):
        hydra = compose("config", [*path, *fixed], return_hydra_config=True).hydra if fixed else _usual_hydra()
        sweep = multirun or hydra.mode == RunMode.MULTIRUN
        study = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
        arguments = [*parser.parse_overrides(study), *(o for o in typed if not o.is_hydra_override())]
        if (first := next((o for o in arguments if o.is_sweep_override()), None)) and not sweep:
            raise InputError(
                f"{first.input_line} lists several values. Add -m to sweep them, or put a list in [brackets]."
            )
        lines = _lines(arguments)
    keys = dict.fromkeys(override.lstrip("+").partition("=")[0] for override in lines[0])
    swept = tuple(key for at, key in enumerate(keys) if len({line[at] for line in lines}) > 1)
    jobs = _distinct([compose_job(line, config_dir) for line in lines])
    for job in jobs:
        _check_tags(job.config["tags"])
    return Plan(jobs, tuple(overrides), config_dir, sweep, swept, _launcher(hydra), hydra.launcher._target_)
