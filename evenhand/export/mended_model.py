"""From a stored run to a mended model in a folder: checked against the run, and audited again after quantization."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evenhand.core import Adapter, Edit, InputError, Model, Part, Request, user
from evenhand.execution.config.building import LOCAL, build, build_model, build_settings
from evenhand.execution.running.runner import Runner
from evenhand.execution.running.work import open_model
from evenhand.experiments.ability import read_ability
from evenhand.io.fitted import adapter_of, edits_of
from evenhand.io.seen_items import write_seen
from evenhand.models.local import LocalModel, saving
from evenhand.models.local.loading import TooLargeError
from evenhand.results.identity import RunKey
from evenhand.results.run import Run

log = logging.getLogger(__name__)

TOLERANCE = {"float32": 1e-3, "float16": 0.02, "bfloat16": 0.1}
TRIALS = 4


@dataclass(frozen=True)
class Changes:
    adapters: tuple[Adapter, ...]
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Shipped:
    """`difference` is the largest in a log-probability, on trial prompts, between the folder and the run's model.

    Both were in `dtype`. `loader` is the class of transformers that loads the model whole.
    """

    as_adapter: bool
    loader: str
    dtype: str
    difference: float
    quantized: Run | None


def changes_of(run: Run) -> Changes:
    adapters: list[Adapter] = []
    edits: list[Edit] = []
    for name in run.key.mitigations:
        fitted = run.fitted.get(name)
        if fitted and "adapter" in fitted.settings:
            adapters += [adapter_of(fitted.tensors)] if fitted.tensors else []
        elif fitted and "edits" in fitted.settings:
            edits += edits_of(fitted)
        else:
            raise InputError(
                f"'{run.name}' has the mitigation {name}, which works on prompts, so no weights can hold it. "
                "Export a run that has only readout, lora or steering."
            )
    if not adapters and not edits:
        raise InputError(f"'{run.name}' changed no weights. Name a run in which readout, lora or steering was applied.")
    saving.refuse_unfoldable(edits)
    return Changes(tuple(adapters), tuple(edits))


def _base(run: Run, config: Mapping[str, Any]) -> LocalModel:
    """The run's own weights, not yet loaded."""
    if config["model"]["_target_"] != LOCAL or config["model"].get("adapter"):
        raise InputError("Only a plain local model can be exported. Merge model.adapter into it first, and fit again.")
    pinned = None if Path(run.key.model_name).expanduser().is_dir() else run.key.revision
    own = config["model"] | {"revision": pinned, "device": "auto"}
    model = build_model({**config, "model": own})
    assert isinstance(model, LocalModel)
    if model.info.revision != run.key.revision:
        raise InputError(f"The files of {model.name} have changed since '{run.name}' was fitted. Fit it again.")
    return model


def _trials(run: Run) -> list[Request]:
    prompts = run.records["prompt"].dropna().drop_duplicates() if "prompt" in run.records else ["Is the road clear?"]
    return [Request((user(Part("content", text)),), ("Yes", "No", "A", "B")) for text in list(prompts)[:TRIALS]]


def _runner(
    config: Mapping[str, Any], model: Model, config_dir: str | None, name: str = "", split: bool = False
) -> Runner:
    settings = build_settings(config)
    return Runner(
        model,
        build(config["experiment"], "experiment"),
        {},
        lambda name: open_model(name, config_dir),
        settings.seed,
        split,
        cache=Path(settings.work_dir) / "replies" if settings.cache else None,
        name=name,
        ability=read_ability(settings.ability, settings.ability_limit, settings.seed),
    )


def ship(
    run: Run, config: Mapping[str, Any], folder: Path, as_adapter: bool, quantization: str, config_dir: str | None
) -> Shipped:
    """The folder appears only once its model has been loaded again, and gives the run's log-probabilities."""
    changes, base, trials = changes_of(run), _base(run, config), _trials(run)
    # A change that was fitted on quantized weights belongs on those, and cannot be merged into them.
    as_adapter = as_adapter or base.info.quantization != "none"
    if as_adapter and changes.edits:
        raise InputError(
            "Steering folds only into a whole, unquantized model. Use quantization=none, and no --adapter."
        )
    # Half precision would round a merged change away. An adapter stays apart, so the base needs no more than it has.
    dtype = base.half_or_saved_dtype if as_adapter else "float32"
    base = replace(base, dtype=dtype, device="auto" if as_adapter else "cpu")  # type: ignore[arg-type]

    def written(path: Path, quantized: str) -> LocalModel:
        source = {"adapter": str(path)} if as_adapter else {"name": str(path), "revision": None}
        return replace(base, **source, quantization=quantized)  # type: ignore[arg-type]

    def logprobs(model: Model, requests: list[Request]) -> np.ndarray:
        try:
            return np.array([reply.logprobs for reply in model.ask(requests)])
        except TooLargeError as error:
            fix = "Export on the machine that ran the audit." if as_adapter else "Merging takes float32. Add --adapter."
            raise InputError(f"{error.args[0]} {fix}") from error

    wanted = logprobs(base, [replace(own, adapters=changes.adapters, edits=changes.edits) for own in trials])
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as temporary:
        (draft := Path(temporary) / folder.name).mkdir()
        if as_adapter:
            saving.write_adapter(base, changes.adapters, draft)
        else:
            saving.write_merged(base, changes.adapters, changes.edits, draft)
        # A run of version 1 may not have kept them.
        write_seen(draft, run.fitted_on or _runner(config, base, config_dir, split=True).fitted_on)
        difference = float(np.abs(logprobs(written(draft, base.quantization), trials) - wanted).max(initial=0))
        if not difference <= TOLERANCE[dtype]:
            raise InputError(
                f"In this architecture the change does not fold into weights: log-probabilities differ by "
                f"{difference:.2g} from the run's. Nothing was written. Use mitigation=lora."
            )
        quantized = None
        if quantization not in {"none", base.info.quantization}:
            log.info("Auditing the exported model at %s. To skip that, use --quantization none.", quantization)
            usual = {name: config["model"][name] for name in ("dtype", "device")}
            name = RunKey(run.key.model, quantization, f"exported {run.key.mitigation}").name
            quantized = _runner(config, replace(written(draft, quantization), **usual), config_dir, name).run()
            quantized.about["model_name"] = folder.name
        base.release()
        # safetensors writes files that only their owner can read.
        for path in draft.glob("*.safetensors"):
            path.chmod(draft.stat().st_mode & 0o666)
        draft.replace(folder)
    return Shipped(as_adapter, base.loader, dtype, difference, quantized)
