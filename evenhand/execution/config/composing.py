"""One job's config from its overrides, with Hydra's errors put plainly."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from evenhand.core import InputError, digest, flattened, missing_extra, unknown_name
from evenhand.secrets import safe_config, safe_override

CONFIGS = "evenhand.conf"


def mitigation_set_by(override: str) -> str:
    found = re.match(r"\+*mitigation\.(\w+)\.[\w.]+=", override)
    return found[1] if found else ""


def as_text(value: str, interpolating: bool = False) -> str:
    """A value that Hydra reads as this very text. If `interpolating`, it still fills in ${...}."""
    text = value if interpolating else re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return QuotedString(text, Quote.single).with_quotes()


def quoted(override: str) -> str:
    """Hydra takes accents and brackets in a value only in quotes. Add those, where it could mean nothing else."""
    key, equals, value = override.partition("=")
    try:
        OverridesParser.create().parse_overrides([override])
    except OverrideParseException:
        if not re.search(r"[{}\"]|^'", value):
            return (
                key
                + equals
                + re.sub(r"[^,\[\]]*(?:[^ -~]|[()&'])[^,\[\]]*", lambda part: f'"{part[0].strip()}"', value)
            )
    return override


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
            for name in map(mitigation_set_by, typed)
            if name and "_target_" not in raw["mitigation"] and "_target_" not in raw["mitigation"][name]
        }
        for name in lacking:
            del raw["mitigation"][name], resolved["mitigation"][name]
        idle = tuple(override for override in typed if mitigation_set_by(override) in lacking)
        overrides = tuple(override for override in typed if override not in idle)
        choices = dict(hydra.runtime.choices)
        for whole in (raw, resolved):
            whole["experiment"] |= whole.pop("audits", {}).get(choices["experiment"], {})
        model = resolved["model"]
        renamed = any(override.lstrip("+").startswith(("model.name=", "model.adapter=")) for override in overrides)
        if model.get("label", "") is None and not renamed:
            model["label"] = choices["model"]
        return cls(resolved, safe_config(resolved, raw), choices, overrides, idle)

    @property
    def key(self) -> str:
        return digest(self.config, list(self.config["mitigation"]))


def search_path(config_dir: str | None) -> list[str]:
    """Make a user's own configs and classes findable, and give the override that says so."""
    if config_dir and not Path(config_dir).is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
    folders = [str(Path(folder).absolute()) for folder in (config_dir, ".") if folder]
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    return [f"hydra.searchpath=['file://{folders[0]}']"] if config_dir else []


@contextmanager
def explained(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        if re.fullmatch(r"[\w./-]{1,200}", error.override) and (audit := Path(error.override, "audit.yaml")).is_file():
            raise InputError(f"{error.override} is a folder. Name its file: {audit}") from error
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
            hints = {
                "model": " For any other model, use model.name=ORG/NAME or a folder.",
                "mitigation": " For one of your own, add --config-dir FOLDER.",
            }
            raise InputError(f"{found}{hints.get(group, '')}") from error
        if key := re.match(r"Could not override '([^']+)'", message):
            if re.fullmatch(r"mitigation\.\w+", key[1]):
                raise InputError(
                    f"Unknown key '{key[1]}'. A setting goes under its mitigation, as in mitigation.cot.budget=64."
                ) from error
            others = [
                override
                for override in overrides
                if "." not in override.partition("=")[0] and not override.startswith(f"{key[1]}=")
            ]
            usual: Any = OmegaConf.to_container(compose("config", others))
            known = [
                *(name for name, _ in flattened(usual) if not name.endswith("_target_")),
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
    with composing(), explained(overrides):
        config = compose("config", [*search_path(config_dir), *map(quoted, overrides)], return_hydra_config=True)
        return Job.of(config, config.hydra)
