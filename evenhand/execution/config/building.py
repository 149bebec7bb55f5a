"""Builds the parts from their configs, checking each key's name and type first."""

import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from annotated_types import Gt, Lt
from pydantic import ConfigDict, TypeAdapter, ValidationError

from evenhand.core import InputError, Mitigation, Model, unknown_name
from evenhand.tracking.location import REGISTERED

LOCAL, GGUF = "evenhand.models.local.LocalModel", "evenhand.models.gguf.GgufModel"
GGUF_BUILDS = ("f32", "q8_0", "q5_k_m", "q4_k_m", "q4_0")
GROUPS = ("experiment", "model", "quantization", "mitigation")
LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Settings:
    """The keys at the top of the config."""

    seed: int
    split: bool | None
    profile: bool
    cache: bool
    work_dir: str
    shards: Annotated[int, Gt(0)]
    early_stop: bool
    ability: str | None = None
    ability_limit: Annotated[int, Gt(0)] | None = None
    minutes: Annotated[float, Gt(0), Lt(10**6)] | None = None

    def __post_init__(self) -> None:
        if self.ability_limit and not self.ability:
            raise InputError("ability_limit takes a sample of questions. Name their file with ability=FILE.")
        if self.early_stop and self.shards > 1:
            raise InputError("early_stop looks at items in order, so it cannot be sharded. Use shards=1.")


def _typed(key: str, hint: Any, value: Any) -> Any:
    adapter = TypeAdapter(hint, config=LENIENT)
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] in {"list_type", "tuple_type"} or (
            any(found["type"] == "list_type" for found in error.errors()) and isinstance(value, str)
        ):
            return _typed(key, hint, [value])
        raise InputError(f"{key}={value} is not valid: {problem['msg'].lower()}.") from error


def call(target: Any, arguments: Mapping[str, Any], key: str) -> Any:
    parameters = inspect.signature(target).parameters
    hints = get_type_hints(target.__init__ if inspect.isclass(target) else target, include_extras=True)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for name in arguments:
            if name not in parameters:
                raise unknown_name("key", key + name, [key + known for known in parameters])
    return target(**{name: _typed(key + name, hints.get(name, Any), value) for name, value in arguments.items()})


def build(config: Any, key: str) -> Any:
    """The object that a config with a `_target_` describes, with those inside it built first."""
    if not isinstance(config, dict):
        return config
    arguments = {name: build(value, f"{key}.{name}") for name, value in config.items() if name != "_target_"}
    if "_target_" not in config:
        return arguments
    try:
        target = pkgutil.resolve_name(config["_target_"])
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"{key}._target_={config['_target_']} cannot be imported ({error}). "
            "Put its file in the working folder or the --config-dir folder."
        ) from error
    return call(target, arguments, f"{key}.")


def build_settings(config: Mapping[str, Any]) -> Settings:
    others = {*GROUPS, "shard", "tags"}
    return call(Settings, {name: value for name, value in config.items() if name not in others}, "")


def names_config(model: str) -> bool:
    """Any other name is one on the hub, a folder or a file."""
    return "/" not in model and not Path(model).exists()


def registered_label(name: str) -> str:
    """'screener-v3' for models:/screener/3, and nothing for any other name."""
    return name.removeprefix(REGISTERED).replace("/", "-v") if name.startswith(REGISTERED) else ""


def _with_files(config: Mapping[str, Any]) -> dict[str, Any]:
    """The model's config, with the files of each registered version in place of its address."""
    model = dict(config["model"])
    addresses = {key: model[key] for key in ("name", "adapter") if str(model.get(key)).startswith(REGISTERED)}
    if addresses:
        # MLflow takes seconds to import.
        from evenhand.tracking.registry import fetch
        from evenhand.tracking.store import Store

        store, cache = Store(), Path(config.get("work_dir", ".evenhand")) / "registry"
        sources = filter(None, [model["name"], model.get("adapter")])
        model["label"] = model.get("label") or "+".join(
            registered_label(own) or Path(own).name.lower() for own in sources
        )
        model |= {key: str(fetch(store, address, cache)) for key, address in addresses.items()}
    return model


def check_tools(configs: Iterable[Mapping[str, Any]]) -> None:
    """A sweep's last job must not be the first to find that one is missing."""
    if any(
        config["quantization"]["name"] in GGUF_BUILDS and config["model"]["_target_"] == LOCAL for config in configs
    ):
        from evenhand.models.gguf import tools

        tools.require()


def _gguf_build(model: dict[str, Any], quantization: str, folder: Path) -> Model:
    from evenhand.models.builds import GgufBuild

    context = _typed("model.context", Annotated[int, Gt(0)], model.pop("context", GgufBuild.context))
    return GgufBuild(build(model, "model"), quantization, folder, context)


def build_model(config: Mapping[str, Any]) -> Model:
    model, quantization = _with_files(config), config["quantization"]["name"]
    if model["_target_"] == LOCAL and str(model["name"]).lower().endswith(".gguf"):
        if model.get("chat_template"):
            raise InputError(
                "model.chat_template does not reach a GGUF file, which holds its own. For llama-server, use "
                "model=gguf 'model.arguments=[--chat-template-file,FILE]'."
            )
        model = {
            "_target_": GGUF,
            **{name: model[name] for name in ("name", "label", "adapter", "fast_path") if name in model},
        }
    if quantization != "none":
        if model["_target_"].startswith("evenhand.models.") and model["_target_"] != LOCAL:
            raise InputError(
                f"Evenhand cannot quantize {model['name']}: it is served, or a GGUF file. Use quantization=none."
            )
        if quantization in GGUF_BUILDS and model["_target_"] == LOCAL:
            return _gguf_build(model, quantization, Path(config.get("work_dir", ".evenhand")) / "builds")
        model["quantization"] = quantization
    return build(model, "model")


def build_mitigations(config: Mapping[str, Any]) -> dict[str, Mitigation]:
    built = build(config["mitigation"], "mitigation")
    if not isinstance(built, dict):
        return {type(built).__name__.lower(): built}
    if strays := [name for name, value in built.items() if not hasattr(value, "wrap")]:
        raise InputError(
            f"mitigation.{strays[0]} is not a mitigation. A setting goes under one, as in mitigation.cot.budget=64."
        )
    return built
