"""The one place that works around Hydra.

Hydra's only public way to launch a sweep is `hydra.main`, which reads its arguments from sys.argv. It also prints a
traceback and exits, unless HYDRA_FULL_ERROR tells it to raise. So both are set for the length of the call.
Its submitit launcher gives up at the first dead job, while the others still run, so it is made to wait for all.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import hydra
from omegaconf import DictConfig

from evenhand.execution.launchers import slurm

FULL_ERROR = "HYDRA_FULL_ERROR"


@contextmanager
def awaiting_every_job() -> Iterator[None]:
    from submitit import AutoExecutor, SlurmJob

    submit = AutoExecutor.map_array

    def submit_and_wait(executor: Any, *work: Any) -> list[Any]:
        jobs = submit(executor, *work)
        try:
            slurm.wait([job for job in jobs if isinstance(job, SlurmJob)])
            for job in jobs:
                job.wait()
        except KeyboardInterrupt:
            for job in jobs:
                job.cancel(check=False)
            raise
        return jobs

    AutoExecutor.map_array = submit_and_wait
    try:
        yield
    finally:
        del AutoExecutor.map_array


def multirun(package: str, overrides: Sequence[str], job: Callable[[DictConfig], None]) -> None:
    arguments, full_error = sys.argv, os.environ.get(FULL_ERROR)
    sys.argv, os.environ[FULL_ERROR] = ["evenhand", "--multirun", *overrides], "1"
    try:
        hydra.main(f"pkg://{package}", "config", version_base="1.3")(job)()
    finally:
        sys.argv = arguments
        del os.environ[FULL_ERROR]
        if full_error is not None:
            os.environ[FULL_ERROR] = full_error
