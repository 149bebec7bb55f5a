"""Measures what a job costs: the model's work, and the process's peak memory."""

import os
import platform
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import psutil

from evenhand.core import Model, Reply, Request

SAMPLE_SECONDS = 0.02


class Meter:
    """A model that adds up the work below it. The totals include work done earlier, for replies that were stored."""

    def __init__(self, model: Model, totals: dict[str, float]) -> None:
        self.model, self.info = model, model.info
        self.totals = totals

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self.model.ask(requests)
        for usage in (reply.usage for reply in replies):
            self.totals["replies"] += 1
            self.totals["total_seconds"] += usage.seconds
            self.totals["total_tokens"] += usage.computed_tokens
            if usage.cached:
                self.totals["cached_replies"] += 1
            else:
                self.totals["seconds"] += usage.seconds
                self.totals["tokens"] += usage.computed_tokens
        return replies


class PeakMemory:
    """Samples resident memory, because the system's own peak covers a process's earlier jobs too."""

    def __enter__(self) -> Self:
        self.megabytes = 0.0
        self._process, self._done = psutil.Process(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._sample()
        self._thread.start()
        return self

    def _sample(self) -> None:
        self.megabytes = max(self.megabytes, self._process.memory_info().rss / 2**20)

    def _watch(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            self._sample()

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()
        self._sample()


def hardware(gpu: object = None) -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.is_file() else []
    cpu = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    parts = [
        cpu,
        f"{os.cpu_count()} cores",
        f"{psutil.virtual_memory().total / 2**30:.0f} GB",
        platform.system(),
        gpu,
    ]
    return ", ".join(str(part) for part in parts if part)
