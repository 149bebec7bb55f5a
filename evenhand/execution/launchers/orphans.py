"""Ends a worker whose launching process was killed, so that it spends nothing on a dead run."""

import os
import threading
import time
from contextlib import suppress
from functools import cache

import psutil

# Other launchers' workers may run on another machine, and cannot see the launching process.
LOCAL_LAUNCHERS = {"joblib", "submitit_local"}
CHECK_SECONDS = 0.5


@cache
def die_with(pid: int) -> None:
    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
