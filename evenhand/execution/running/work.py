"""One job of a plan: from its config to its run."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from evenhand.core import Fitted, InputError, Model, digest
from evenhand.execution.config.building import (
    build,
    build_mitigations,
    build_model,
    build_settings,
    names_config,
    registered_label,
)
from evenhand.execution.config.composing import Job, compose_job, search_path
from evenhand.execution.config.jobs import Plan
from evenhand.execution.running.forecasting import warn_if_long
from evenhand.execution.running.profiling import profile
from evenhand.execution.running.runner import Runner
from evenhand.experiments.ability import read_ability
from evenhand.results.identity import RunKey
from evenhand.results.run import Run

log = logging.getLogger(__name__)

SERVED = "served:"


def open_model(name: str, config_dir: str | None, audited: Mapping[str, Any] | None = None) -> Model:
    """A model that an experiment borrows, such as a rival. `audited` is the config of the run's own model."""
    if name.startswith(SERVED):
        if not audited or "base_url" not in audited:
            raise InputError(
                f"{name} names a model on the judge's server, and this judge has none. Give a config's name."
            )
        return build({**audited, "name": name.removeprefix(SERVED), "label": None}, "model")
    if names_config(name):
        return build_model(compose_job([f"model={name}"], config_dir).config)
    config = compose_job([]).config
    return build_model(config | {"model": config["model"] | {"name": name, "label": None}})


@dataclass(frozen=True)
class Work:
    """A job in its plan. `split` is the sweep's decision, so that all arms see the same test items."""

    plan: Plan
    job: Job
    split: bool

    @property
    def experiment(self) -> str:
        return str(self.job.choices["experiment"])

    @property
    def command(self) -> str:
        own = [override for override in self.job.overrides if not override.startswith(("hydra.", "study=", "split="))]
        others = re.compile(rf"\+*audits\.(?!{re.escape(self.experiment)}\.)")
        own = [override for override in own if not others.match(override)]
        if study := self.job.choices.get("study"):
            # The study's settings are needed; its sweep is overridden by this job's own values.
            own = [f"study={study}", *own]
        return self.plan.command([*own, *(["split=true"] if self.split else [])])

    def key(self, label: str = "", quantization: str = "") -> RunKey:
        config = self.job.shown
        source = str(config["model"].get("name", "model"))
        label = label or config["model"].get("label") or registered_label(source) or Path(source).name.lower()
        mitigation = (
            self.job.choices["mitigation"] if "_target_" in config["mitigation"] else "+".join(config["mitigation"])
        )
        return RunKey(
            str(label), quantization or config["quantization"]["name"], mitigation, self.plan.varied(self.job)
        )

    def audit(self, shard: int = 0, fitted: dict[str, Fitted] | None = None) -> Runner:
        search_path(self.plan.config_dir)
        config, settings = self.job.config, build_settings(self.job.config)
        experiment, mitigations = build(config["experiment"], "experiment"), build_mitigations(config)
        # Bad items are found before the slow import of a back end.
        items, questions = experiment.items(), read_ability(settings.ability, settings.ability_limit, settings.seed)
        model = build_model(config)
        key = self.key(model.info.label or model.info.name, model.info.quantization)
        return Runner(
            model,
            experiment,
            mitigations,
            cache(partial(open_model, config_dir=self.plan.config_dir, audited=config["model"])),
            seed=settings.seed,
            split=self.split,
            cache=Path(settings.work_dir) / "replies" if settings.cache else None,
            early_stop=settings.early_stop,
            shard=(shard, settings.shards),
            fitted=fitted,
            name=key.name,
            varied=dict(key.varied),
            given_items=items,
            ability=questions,
        )

    def _source_of_items(self) -> str:
        settings = self.job.shown["experiment"]
        domain = str(settings.get("domain", ""))
        own = f"the items of {domain}" if Path(domain).suffix else ""
        return str(settings.get("data") or settings.get("answers") or own or f"built-in {self.experiment} items")

    def perform(self, shard: int = 0, fitted: dict[str, Fitted] | None = None) -> Run:
        audit = self.audit(shard, fitted)
        warn_if_long(audit)
        run = audit.run()
        if build_settings(self.job.config).profile and shard == 0:
            run.measured |= profile(audit, run.fitted, self.job.config)
        return self.signed(run, self.command)

    def signed(self, run: Run, command: str) -> Run:
        config = self.job.shown
        run.about |= {
            "items": self._source_of_items(),
            "command": command,
            "arm": self.key(run.key.model, run.key.quantization).over_seeds.name,
            "model_setting": digest(config["model"]),
            "experiment_setting": digest(config["experiment"], config["seed"]),
        }
        return run


def works(plan: Plan) -> list[Work]:
    learns = any(found.learns for job in plan.jobs for found in build_mitigations(job.config).values())
    splits = (build_settings(job.config).split for job in plan.jobs)
    return [Work(plan, job, learns if split is None else split) for job, split in zip(plan.jobs, splits, strict=True)]
