"""Waits for Slurm jobs. submitit asks only `sacct`, so without accounting it would wait for a dead job for ever."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from typing import Any

QUEUE_SECONDS = 20


def _queued() -> set[str] | None:
    """None where the queue cannot be read."""
    if not shutil.which("squeue"):
        return None
    command = ["squeue", "--all", "--array", "--noheader", "--format=%i", f"--user={os.getuid()}"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if listed.returncode else set(listed.stdout.split())


def wait(jobs: Sequence[Any]) -> None:
    """Until each has ended. A job that was never in the queue may be on another cluster, so it is waited for."""
    seen: set[str] = set()
    gone: set[str] = set()
    next_look = time.monotonic()
    while waiting := {job.job_id for job in jobs if not job.done()}:
        if time.monotonic() >= next_look:
            # It has had the time between two looks to write its result to a shared disk.
            if waiting <= gone:
                raise ChildProcessError(f"These jobs left Slurm's queue without a result: {', '.join(sorted(waiting))}")
            if (queued := _queued()) is not None:
                seen |= queued
                gone = seen - queued
            next_look = time.monotonic() + QUEUE_SECONDS
        time.sleep(min(1, QUEUE_SECONDS))
