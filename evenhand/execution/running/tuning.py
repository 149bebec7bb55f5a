"""Optuna over a mitigation's settings, on the validation items alone."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna

from evenhand.core import InputError, Model, Score, digest
from evenhand.errors import EXPECTED, explain
from evenhand.execution.config.search_space import Space, as_overrides
from evenhand.execution.running.runner import Runner, identity
from evenhand.mitigation import choosing
from evenhand.tracking.trials import Trial

log = logging.getLogger(__name__)

TOLERANCE, RANDOM_TRIALS, MOST_DRAWS = 0.05, 5, 300


def _penalised(trial: Trial) -> float:
    """No fall in bias, which is at most 1, makes up for a cost. A cost that may be chance is the lesser evil."""
    return trial.bias + bool(trial.lost) + any(trial.lost.values())


def best(trials: list[Trial]) -> Trial:
    if not (measured := [own for own in trials if not own.error]):
        raise InputError(f"Every trial failed. The first: {trials[0].error}")
    return min(measured, key=_penalised)


def next_values(space: Space, trials: list[Trial], seed: int) -> dict[str, Any] | None:
    """New ones, if any are left. They depend on the earlier trials alone, so a resumed tuning goes the same way."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seed = int(digest(seed, len(trials))[:7], 16)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed))
    # A trial that failed counts as the worst, so that the search moves away from it.
    for own in trials:
        value = 4 if own.error else _penalised(own)
        study.add_trial(optuna.trial.create_trial(params=own.values, distributions=space, value=value))
    tried = [as_overrides(own.values) for own in trials]
    for _ in range(MOST_DRAWS):
        if as_overrides(values := study.ask(space).params) not in tried:
            return values
        study.sampler, seed = optuna.samplers.RandomSampler(seed + 1), seed + 1
    return None


@dataclass
class Tuner:
    """`audit_of` takes a trial's overrides."""

    audit: Runner
    audit_of: Callable[[list[str]], Runner]

    @property
    def aim(self) -> str:
        """The model, the method and the test items."""
        info, test = self.audit.model.info, [(item.id, item.shown) for item in self.audit.parts[2]]
        return digest(info.name, info.revision, info.quantization, list(self.audit.mitigations), test)

    @property
    def code(self) -> list[list[str]]:
        return [identity(own)[1:] for own in self.audit.mitigations.values()]

    @cached_property
    def _scorer(self) -> Callable[[Model], Score]:
        audit = self.audit
        if "contrasts" in audit.experiment.offers:
            # It leaves out the rings, which must stay new.
            return audit.training().score
        return lambda model: audit.experiment.analysis.validate(audit.measure(model, audit.parts[1]))

    @cached_property
    def _plain(self) -> Score:
        return self._scorer(self.audit.lend(""))

    @cached_property
    def baseline(self) -> Score:
        if math.isnan((score := choosing.by_lean(self._plain, self._plain)).bias):
            raise InputError("The validation items show no bias to tune by. Raise experiment.limit.")
        return score

    def trial(self, values: dict[str, Any]) -> Trial:
        baseline = self.baseline
        try:
            (audit := self.audit_of(as_overrides(values))).check()
            audit.items = self.audit.items
            audit.parts = self.audit.parts
            score = choosing.by_lean(self._scorer(audit.mitigated(audit.fit())), self._plain)
        except Exception as error:  # a user's method may fail in any way, and the other trials go on
            return Trial(values, error=explain(error) if isinstance(error, EXPECTED) else repr(error))
        if math.isnan(score.bias):
            return Trial(values, error="It left no answers to measure the bias by.")
        return Trial(values, float(score.bias), dict(choosing.losses(score, baseline, TOLERANCE)))
