"""Carries out a hunt or a tuning in this process, with a run in the store around it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

from evenhand.core import InputError, digest, unknown_name
from evenhand.execution.config.audit_file import with_file
from evenhand.execution.config.building import build_settings, check_tools
from evenhand.execution.config.jobs import Plan, one_job
from evenhand.execution.config.search_space import Space, as_overrides, divided, usual_space
from evenhand.execution.launchers.launching import finish, record, start
from evenhand.execution.running import tuning
from evenhand.execution.running.hunting import Hunt
from evenhand.execution.running.work import Work, works
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep
from evenhand.tracking.store import Store
from evenhand.tracking.tags import AIM_TAG, CHOSEN_TAG
from evenhand.tracking.trials import Journal, Trial
from evenhand.tracking.writing import Recorder

log = logging.getLogger(__name__)


def hunt(plan: Plan, tokens: int | None, proposer: str | None) -> tuple[Run, Hunt]:
    check_tools(job.config for job in plan.jobs)
    (work,) = works(plan)
    flags = [
        word for flag, value in (("--tokens", tokens), ("--propose", proposer)) if value for word in (flag, str(value))
    ]
    command, config = plan.command(plan.overrides, *flags, verb="hunt"), work.job.shown
    search = Hunt(work.audit(), build_settings(work.job.config).minutes, tokens, proposer)
    recorder = Recorder(Store(create=True), "hunt", work.key().name, command, config)
    return record(work, recorder, lambda: work.signed(search.run(), command)), search


def _search_rows(trials: list[Trial], chosen: Trial, plain: float) -> list[dict[str, Any]]:
    rows = [{"trial": 0, "setting": "none", "bias": plain, "lost": "", "error": "", "chosen": False}]
    return rows + [
        {"trial": at, "setting": _short(own), "bias": own.bias, "lost": ", ".join(own.lost), "error": own.error}
        | {"chosen": own is chosen}
        for at, own in enumerate(trials, 1)
    ]


def _short(trial: Trial) -> str:
    return " ".join(own.split(".", 2)[2] for own in as_overrides(trial.values))


def _refuse_unknown_keys(tuner: tuning.Tuner, space: Space) -> None:
    """One would fail every trial."""
    known = [
        f"mitigation.{name}.{key}"
        for name, own in tuner.audit.mitigations.items()
        for key in signature(type(own)).parameters
    ]
    if strays := [key for key in space if ".".join(key.split(".")[:3]) not in known]:
        raise unknown_name("key", strays[0], known)


def _test(plan: Plan, journal: Journal, tuner: tuning.Tuner, trials: list[Trial]) -> None:
    """Once, for the chosen setting. Each setting that was tested before makes the rule stricter."""
    chosen, method = tuning.best(trials), next(own for own in reversed(plan.overrides) if own.startswith("mitigation="))
    settings = [*as_overrides(chosen.values), method.replace("=", "=none,", 1), "split=true"]
    plain, mended = works(plan.with_settings(*settings))
    which = digest(mended.job.config["mitigation"], tuner.code)
    tested = journal.settings_tested(tuner.aim, which)
    notes = [f"Of {len(trials)} trials on the validation items, the best was: {_short(chosen)}."]
    notes += [f"There it lost {', '.join(chosen.lost)}."] * bool(chosen.lost)
    notes += [f"These test items have now judged {tested} settings, and the outcome allows for that."] * (tested > 1)

    def tuned() -> Run:
        run = mended.perform()
        run.about["settings_tested"] = str(tested)
        return replace(run, notes=[*notes, *run.notes], search=_search_rows(trials, chosen, tuner.baseline.bias))

    record(plain, start(plain, journal.parent), plain.perform)
    record(mended, start(mended, journal.parent, **{AIM_TAG: tuner.aim, CHOSEN_TAG: which}), tuned)


def tune(words: Sequence[str], config_dir: str | None, count: int) -> Sweep:
    given = with_file(words)
    fixed, space = divided(given.overrides)
    plan = one_job([*fixed, "split=true"], config_dir or given.config_dir, "tune")
    if not any(own.startswith("mitigation=") for own in fixed) or set(plan.jobs[0].config["mitigation"]) == {"none"}:
        raise InputError("Name the mitigation to tune, as in mitigation=steering.")
    if build_settings(plan.jobs[0].config).minutes:
        raise InputError(
            "A tuning's time goes by its trials. Leave out minutes, and set --trials and experiment.limit."
        )

    def work_of(settings: list[str]) -> Work:
        return works(plan.with_settings(*settings))[0]

    tuner = tuning.Tuner((first := work_of([])).audit(), lambda settings: work_of(settings).audit())
    space = space or usual_space(list(tuner.audit.mitigations), fixed, tuner.audit.model.info.layers)
    _refuse_unknown_keys(tuner, space)
    command = plan.command(given.overrides, "--trials", str(count), verb="tune")
    name, tags = f"tuning: {first.key().mitigation}", first.job.shown["tags"]
    parent = Recorder(store := Store(create=True), first.experiment, name, command, jobs=2, own_tags=tags)
    with parent.watching():
        tuner.audit.ready()
        config = {key: own for key, own in first.job.config.items() if key != "tags"}
        journal = Journal(store, parent.experiment_id, parent.id, digest(config, repr(space), tuner.aim, tuner.code))
        if trials := journal.resume()[:count]:
            log.info("%d trials are done already.", len(trials))
        while len(trials) < count and (values := tuning.next_values(space, trials, tuner.audit.seed)):
            trials.append(trial := journal.record(len(trials) + 1, values, tuner.trial))
            found = trial.error or f"bias {100 * trial.bias:.1f}{', at a cost' * bool(trial.lost)}"
            log.info("Trial %d of %d, %s: %s", len(trials), count, _short(trial), found)
        _test(plan, journal, tuner, trials)
        return finish(parent)
