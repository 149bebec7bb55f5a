"""From a stored run to a mended model: written, checked against the run, and audited again."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evenhand.core import Adapter, Edit, Fitted, InputError, Model, Part, Request, TooLargeError, user
from evenhand.execution.config.building import GGUF_BUILDS, LOCAL, build, build_model, build_settings, check_tools
from evenhand.execution.running.runner import Runner
from evenhand.execution.running.work import open_model
from evenhand.experiments.ability import read_ability
from evenhand.export.gguf_targets import USUAL_BUILD, GgufAdapter, GgufFile
from evenhand.export.targets import Changes, Folder, PeftAdapter, Target
from evenhand.io.seen_items import item_digest, read_seen
from evenhand.models import memory
from evenhand.models.local import LocalModel, saving
from evenhand.results.identity import RunKey
from evenhand.results.run import Run

log = logging.getLogger(__name__)

TRIALS = 4
ONLY_CHECKPOINTS = "Only a checkpoint can be mended and exported. Name it as the run's model, with mitigation=lora."


@dataclass(frozen=True)
class Shipped:
    """`difference` is the largest in a log-probability, on trial prompts, between the export and its reference."""

    target: Target
    difference: float
    audited: Run | None


def changes_of(run: Run, given: Sequence[Adapter]) -> Changes:
    adapters = list(given)
    edits: list[Edit] = []
    for name in run.key.mitigations:
        fitted = run.fitted.get(name, Fitted())
        if name in run.origin.wrapping_setting.split("+") or not {"adapter", "edits"} & set(fitted.settings):
            raise InputError(
                f"'{run.name}' has the mitigation {name}, which works on prompts, so no weights can hold it. "
                "Export a run of readout, lora or steering, or of a method that has no `wrap` of its own."
            )
        adapters += fitted.adapters
        edits += fitted.edits
    if not adapters and not edits:
        raise InputError(f"'{run.name}' changed no weights. Name a run in which readout, lora or steering was applied.")
    saving.refuse_unfoldable(edits)
    return Changes(tuple(adapters), tuple(edits))


def _given(run: Run, config: Mapping[str, Any], is_gguf: bool) -> list[Adapter]:
    """The run's `model.adapter`. It also checks that the run's files are still the same."""
    model = config["model"]
    if model["_target_"] != LOCAL:
        raise InputError(ONLY_CHECKPOINTS)
    if model.get("adapter") and not is_gguf:
        raise InputError("A run with model.adapter exports only to a .gguf file. For a folder, merge it and fit again.")
    plain = {name: value for name, value in model.items() if name != "context"} | {"device": "auto"}
    source = build_model({**config, "model": plain, "quantization": {"name": "none"}})
    if not isinstance(source, LocalModel):
        raise InputError(ONLY_CHECKPOINTS)
    if source.info.revision != run.key.revision:
        raise InputError(f"The files of {source.name} have changed since '{run.name}' was fitted. Fit it again.")
    return [saving.read_adapter(source)] if source.adapter else []


def target_of(run: Run, config: Mapping[str, Any], path: Path, as_adapter: bool, quantization: str | None) -> Target:
    key, is_gguf = run.key, path.suffix.lower() == ".gguf"
    pinned = None if Path(key.model_name).expanduser().is_dir() else key.revision.partition("+")[0]
    config = {**config, "model": config["model"] | {"revision": pinned}}
    changes = changes_of(run, _given(run, config, is_gguf))
    kind: type[Target]
    if is_gguf:
        kind, usual = GgufAdapter if as_adapter else GgufFile, USUAL_BUILD
    else:
        # A change that was fitted on quantized weights belongs on those, and transformers cannot merge into them.
        kind, usual = PeftAdapter if as_adapter or key.quantization != "none" else Folder, "nf4"
    quantization = quantization or (key.quantization if key.quantization in GGUF_BUILDS else usual)
    check_tools([config | {"quantization": {"name": USUAL_BUILD if is_gguf else quantization}}])
    return kind(key, config, changes, quantization)


def _trials(run: Run) -> list[Request]:
    prompts = run.records["prompt"].dropna().drop_duplicates() if "prompt" in run.records else ["Is the road clear?"]
    # A picture's tokens pass by the embeddings, so a change that folds for text may not fold for them.
    shown = []
    if "image_digest" in run.records:
        from evenhand.io.images import trial_picture

        shown.append(Part("content", trial_picture()))
    return [Request((user(*shown, Part("content", text)),), ("Yes", "No", "A", "B")) for text in list(prompts)[:TRIALS]]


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


def _seen(run: Run, target: Target, config_dir: str | None) -> list[str]:
    """The items that the export was fitted on. A run of version 1 may not have kept them."""
    if not run.key.mitigations:
        return sorted(read_seen([run.key.model_name, target.config["model"]["adapter"]]))
    if run.fitted_on:
        return run.fitted_on
    again = _runner(target.config, target.built("none", device="auto"), config_dir, split=True)
    return sorted({*again.fitted_on, *map(item_digest, chain(*again.parts[:2]))})


def ship(run: Run, target: Target, path: Path, config_dir: str | None) -> Shipped:
    """The export appears only once it has been loaded again, and gives the mended model's log-probabilities."""
    config, trials = target.config, _trials(run)

    def logprobs(model: Model) -> np.ndarray:
        return np.array([reply.logprobs for reply in model.ask(trials)])

    seen = _seen(run, target, config_dir)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as temporary:
        (scratch := Path(temporary) / f"{path.name}-scratch").mkdir()
        try:
            wanted = logprobs(target.reference(scratch))
            target.write(draft := Path(temporary) / path.name, seen)
            difference = float(np.abs(logprobs(target.opened(draft)) - wanted).max(initial=0))
        except TooLargeError as error:
            raise InputError(f"{error.args[0]} {target.too_large}") from error
        if not difference <= target.tolerance:
            raise InputError(
                f"In this architecture the change does not fold into weights: log-probabilities differ by "
                f"{difference:.2g} from the run's. Nothing was written. Use mitigation=lora, or --adapter."
            )
        audited = None
        if model := target.to_audit(draft):
            log.info("Auditing the export at %s. To skip that, use --quantization none.", target.quantization)
            name = RunKey(run.key.model, target.quantization, f"exported {run.key.mitigation}").name
            audited = _runner(config, model, config_dir, name).run()
            audited.about |= {"model_name": path.name, "quantization": target.quantization}
        memory.evict()
        draft.replace(path)
    return Shipped(target, difference, audited)
