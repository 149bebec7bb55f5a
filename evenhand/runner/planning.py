"""Turns a command line into its jobs' configs, before Hydra launches any."""

import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from evenhand.core import InputError, digest, missing_extra, unknown_name
from evenhand.secrets import safe_config, safe_override

CONFIGS = "evenhand.conf"
MOST_JOBS = 10_000
# A run's name shows these already.
IN_NAME = {"model", "model.name", "model.label", "model.adapter", "quantization", "mitigation"}


def _mitigation_set_by(override: str) -> str:
    found = re.match(r"\+*mitigation\.(\w+)\.[\w.]+=", override)
    return found[1] if found else ""


@dataclass(frozen=True)
class Job:
    """`shown` is the config without secrets; `choices` names the option taken from each config group.

    `idle` holds the overrides for mitigations that this job lacks.
    """

    config: dict[str, Any]
    shown: dict[str, Any]
    choices: dict[str, Any]
    overrides: tuple[str, ...]
    idle: tuple[str, ...]

    @classmethod
    def of(cls, config: DictConfig, hydra: Any) -> "Job":
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key not in {"hydra", "shard"}])
        raw: Any = OmegaConf.to_container(own)
        resolved: Any = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
        typed = [override for override in hydra.overrides.task if not override.startswith("+shard=")]
        lacking = {
            name
            for name in map(_mitigation_set_by, typed)
            if name and "_target_" not in raw["mitigation"] and "_target_" not in raw["mitigation"][name]
        }
        for name in lacking:
            del raw["mitigation"][name], resolved["mitigation"][name]
        idle = tuple(override for override in typed if _mitigation_set_by(override) in lacking)
        overrides = tuple(override for override in typed if override not in idle)
        choices = dict(hydra.runtime.choices)
        model = resolved["model"]
        renamed = any(override.lstrip("+").startswith(("model.name=", "model.adapter=")) for override in overrides)
        if model.get("label", "") is None and not renamed:
            model["label"] = choices["model"]
        return cls(resolved, safe_config(resolved, raw), choices, overrides, idle)

    @property
    def key(self) -> str:
        return digest(self.config, list(self.config["mitigation"]))


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    overrides: tuple[str, ...]
    config_dir: str | None
    sweep: bool
    swept: tuple[str, ...]
    launcher: str

    def command(self, overrides: Sequence[str], *flags: str) -> str:
        folder = ["--config-dir", self.config_dir] if self.config_dir else []
        plain = (override.lstrip("+") if _mitigation_set_by(override) else override for override in overrides)
        return shlex.join(["evenhand", "run", *flags, *folder, *map(safe_override, plain)])

    def varied(self, job: Job) -> list[str]:
        """The job's swept settings that its model, quantization and mitigation do not show."""
        pairs = (safe_override(override).lstrip("+").partition("=") for override in job.overrides)
        return [f"{key.split('.')[-1]}={value}" for key, _, value in pairs if key in set(self.swept) - IN_NAME]


def search_path(config_dir: str | None) -> list[str]:
    """Make a user's own configs and classes findable, and give the override that says so."""
    if config_dir and not Path(config_dir).is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
    folders = [str(Path(folder).absolute()) for folder in (config_dir, ".") if folder]
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    return [f"hydra.searchpath=['file://{folders[0]}']"] if config_dir else []


def _keys(config: Any, prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
        elif key != "_target_":
            yield f"{prefix}{key}"


@contextmanager
def _explained(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read '{safe_override(error.override)}'. Write key=value, and quote a value that has signs: "
            "\"key='a (b)'\"."
        ) from error
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        message = str(error).strip()
        if isinstance(error, MissingConfigException) and error.options:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            if group == "hydra/launcher" and name.startswith(("joblib", "submitit")) and error.options == ["basic"]:
                raise missing_extra("launchers") from error
            found = unknown_name(group, name, error.options)
            hint = " For any other model, use model.name=ORG/NAME or a folder." if group == "model" else ""
            raise InputError(f"{found}{hint}") from error
        if key := re.match(r"Could not override '([^']+)'", message):
            others = [
                override
                for override in overrides
                if "." not in override.partition("=")[0] and not override.startswith(f"{key[1]}=")
            ]
            known = [
                *_keys(OmegaConf.to_container(compose("config", others))),
                "experiment",
                "model",
                "quantization",
                "mitigation",
                "study",
            ]
            near = [name for name in known if name.split(".")[0] == key[1].split(".")[0]]
            raise unknown_name("key", key[1], near or known) from error
        raise InputError(f"The config is not valid: {' '.join(message.splitlines()[:2])}") from error


@contextmanager
def composing() -> Iterator[None]:
    if GlobalHydra.instance().is_initialized():
        yield
    else:
        with initialize_config_module(CONFIGS, version_base="1.3"):
            yield


def compose_job(overrides: Sequence[str], config_dir: str | None = None) -> Job:
    with composing(), _explained(overrides):
        config = compose("config", [*search_path(config_dir), *overrides], return_hydra_config=True)
        return Job.of(config, config.hydra)


def _distinct(jobs: list[Job]) -> list[Job]:
    """Sweeping one mitigation's setting repeats the jobs that lack it, and those are run once."""
    if len({(job.key, job.idle) for job in jobs}) < len(jobs):
        raise InputError("This sweep lists the same job twice. Remove the repeated value.")
    used = {name for job in jobs for name in job.config["mitigation"]}
    for name in (_mitigation_set_by(override) for job in jobs for override in job.idle):
        if name not in used:
            raise InputError(f"mitigation.{name} has a setting, but no job uses it. Add mitigation={name}.")
    first: dict[str, Job] = {}
    for job in jobs:
        first.setdefault(job.key, job)
    return list(first.values())


def make_plan(overrides: Sequence[str], multirun: bool, config_dir: str | None) -> Plan:
    parser, path = OverridesParser.create(), search_path(config_dir)
    # Hydra would refuse a mitigation's setting in the jobs that lack it. Its keys are checked when it is built.
    overrides = [f"++{o.lstrip('+')}" if _mitigation_set_by(o) else o for o in overrides]
    with composing(), _explained(overrides):
        typed = parser.parse_overrides(list(overrides))
        fixed = [
            str(o.input_line)
            for o in typed
            if not o.is_sweep_override() and (o.is_hydra_override() or o.key_or_group == "study")
        ]
    with composing(), _explained(fixed):
        hydra = compose("config", [*path, *fixed], return_hydra_config=True).hydra
        sweep = multirun or hydra.mode == RunMode.MULTIRUN
        study = [f"{key}={value}" for key, value in (hydra.sweeper.get("params") or {}).items()]
        arguments = [*parser.parse_overrides(study), *(o for o in typed if not o.is_hydra_override())]
        if (first := next((o for o in arguments if o.is_sweep_override()), None)) and not sweep:
            raise InputError(
                f"{first.input_line} lists several values. Add -m to sweep them, or put a list in [brackets]."
            )
        lines = BasicSweeper.split_arguments(arguments, None)[0]
    if len(lines) > MOST_JOBS:
        raise InputError(f"This sweep has {len(lines):,} jobs; the limit is {MOST_JOBS:,}. Sweep fewer values.")
    keys = dict.fromkeys(override.lstrip("+").partition("=")[0] for override in lines[0])
    swept = tuple(key for at, key in enumerate(keys) if len({line[at] for line in lines}) > 1)
    jobs = _distinct([compose_job(line, config_dir) for line in lines])
    return Plan(jobs, tuple(overrides), config_dir, sweep, swept, hydra.runtime.choices["hydra/launcher"])
