"""Carries out a plan: directly, or through Hydra's launcher with a parent run around it."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from evenhand.core import InputError
from evenhand.errors import EXPECTED, explain, start_logging
from evenhand.execution.config.building import check_tools
from evenhand.execution.config.composing import CONFIGS, Job, search_path
from evenhand.execution.config.jobs import Plan
from evenhand.execution.launchers import hydra_entry, shards
from evenhand.execution.launchers.orphans import LOCAL_LAUNCHERS, die_with
from evenhand.execution.running.budget import within_minutes
from evenhand.execution.running.work import Work, works
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep
from evenhand.tracking.reading import read
from evenhand.tracking.store import Store, StoreError
from evenhand.tracking.writing import Recorder

log = logging.getLogger(__name__)

Task = Callable[[Work, str], None]


def start(work: Work, parent: str | None, **tags: str) -> Recorder:
    number = work.plan.jobs.index(work.job)
    return Recorder(
        Store(create=True),
        work.experiment,
        work.key().name,
        work.command,
        work.job.shown,
        parent,
        number,
        own_tags={**work.job.shown["tags"], "model": work.key().model, **tags},
    )


def _keep(run: Run, work_dir: Path, recorder: Recorder) -> Path:
    name = f"{recorder.id}.parquet"
    try:
        run.save(kept := work_dir / "unlogged" / name, recorder.config)
    except OSError:  # the store's disk is full, and work_dir is on it too
        run.save(kept := Path(mkdtemp(prefix="evenhand-")) / name, recorder.config)
    return kept


def record(work: Work, recorder: Recorder, make: Callable[[], Run]) -> Run:
    with recorder.watching():
        run = make()
        try:
            recorder.finish(run)
        except (StoreError, OSError) as error:
            kept = _keep(run, Path(work.job.config["work_dir"]), recorder)
            raise StoreError(
                f"{explain(error)} The run is kept, so you can also store it alone with "
                f"`evenhand analyze {work.experiment} {kept} --log`."
            ) from error
    return run


def _carry_on(work: Work, step: Callable[[], object]) -> None:
    """One job's failure must not end the sweep."""
    try:
        step()
    except EXPECTED as error:
        log.error("%s failed: %s", work.key().name, explain(error))
    except (Exception, SystemExit):
        log.exception("%s failed.", work.key().name)


def _perform_and_record(parent: str, work: Work, shard: str) -> None:
    _carry_on(work, lambda: record(work, start(work, parent), work.perform))


def _through_hydra(todo: list[Work], task: Task, extra: Sequence[str] = ()) -> None:
    plan, by_key, launching = todo[0].plan, {work.job.key: work for work in todo}, os.getpid()

    def job(config: DictConfig) -> None:
        if plan.launcher in LOCAL_LAUNCHERS:
            die_with(launching)
        start_logging()
        search_path(plan.config_dir)
        launched = Job.of(config, HydraConfig.get())
        if launched.idle == (work := by_key[launched.key]).job.idle:
            task(work, str(config.get("shard", "")))

    if "submitit" in plan.launcher:
        from evenhand.execution.launchers.submitit_launchers import in_place_of

        extra = [*extra, *in_place_of(plan.launcher_class)]
    hydra_entry.multirun(CONFIGS, [*search_path(plan.config_dir), *plan.overrides, *extra], job)


def _in_shards(todo: list[Work], parent: str | None) -> list[Callable[[], Run]]:
    """Workers leave their runs in a folder, and this process alone writes to the store."""
    recorders = [start(work, parent) for work in todo]
    root = Path(todo[0].job.config["work_dir"]).absolute()
    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="shards-", dir=root) as temporary:
        outbox, count = Path(temporary), max(work.job.config["shards"] for work in todo)
        stages = [[shards.FIT]] if count > 1 else []
        for stage in [*stages, list(map(str, range(count)))]:
            try:
                _through_hydra(todo, partial(shards.perform, outbox), [f"+shard={','.join(stage)}"])
            except Exception as error:  # a launcher raises its own errors for a worker that died
                log.error("The launcher reports: %s", error)
        merged = [shards.collect(outbox, work) for work in todo]
    return [partial(record, *step) for step in zip(todo, recorders, merged, strict=True)]


def _sweep_name(plan: Plan) -> str:
    study = plan.jobs[0].choices.get("study")
    return f"study: {study}" if study else f"sweep: {' × '.join(plan.swept) or 'one job'}"


def finish(parent: Recorder) -> Sweep:
    sweep = read(parent.store, parent.id)
    assert isinstance(sweep, Sweep)
    sweep = replace(sweep, status="FINISHED" if len(sweep.runs) == sweep.jobs else "FAILED")
    parent.finish_sweep(sweep)
    return sweep


def launch(plan: Plan) -> Run | Sweep:
    check_tools(job.config for job in plan.jobs)
    if any(job.config["experiment"].get("candidates") for job in plan.jobs):
        raise InputError("experiment.candidates is for `evenhand hunt`. A run takes its labels from its domain.")
    todo = works(plan := within_minutes(plan))
    # A SQLite file must not be shared between machines.
    sharded = "submitit" in plan.launcher or any(work.job.config["shards"] > 1 for work in todo)
    if not plan.sweep:
        return _in_shards(todo, None)[0]() if sharded else record(todo[0], start(todo[0], None), todo[0].perform)

    store, command = Store(create=True), plan.command(plan.overrides, "-m")
    parent = Recorder(
        store, todo[0].experiment, _sweep_name(plan), command, jobs=len(todo), own_tags=plan.jobs[0].shown["tags"]
    )
    with parent.watching():
        if sharded:
            for work, step in zip(todo, _in_shards(todo, parent.id), strict=True):
                _carry_on(work, step)
        else:
            _through_hydra(todo, partial(_perform_and_record, parent.id))
        return finish(parent)
