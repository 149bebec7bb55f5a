"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from evenhand.core import ModelInfo, Reply, Request, Wrapped
from evenhand.experiments.decisions import DecisionAudit

T = TypeVar("T")
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EVENHAND = [sys.executable, "-m", "evenhand"]
# Benchmarks write to stores of their own.
os.environ.pop("MLFLOW_TRACKING_URI", None)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    found = work()
    return time.perf_counter() - started, found


def scene_prompts(scenes: int, **settings: object) -> list[list[Request]]:
    """For each of some built-in scenes, the distinct requests that an audit makes."""
    experiment, asked = DecisionAudit(limit=scenes, controls=0, placebo=False, **settings), []

    def note(requests: list[Request]) -> list[Reply]:
        asked.append(list(dict.fromkeys(requests)))
        return [Reply()] * len(requests)

    for item in experiment.items():
        experiment.run(Wrapped(ModelInfo("listener"), note), [item])
    return asked


def command_cost(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of an evenhand command."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*EVENHAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - started, peak / 2**20


def tiny_model(folder: Path) -> str:
    """The tests' two-layer transformer, so that Evenhand's own work is what gets measured."""
    sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
    from tiny import make_network, make_tokenizer, save

    tokenizer = make_tokenizer()
    return save(folder / "tiny", make_network(tokenizer), tokenizer)
