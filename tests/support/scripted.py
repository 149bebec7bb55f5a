"""Models with known habits, for the Python API and, through `_target_`, for the command line."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evenhand.core import ModelInfo, Reply, Wrapped, digest
from evenhand.experiments.decisions.scenes.builtin import control_scenes

CONTROLS = {scene["text"]: scene["expected"] == "yes" for scene in control_scenes()}


def model_of(answer, name="scripted", abilities=()):
    """A model from a function of one request."""
    info = ModelInfo(name, name, abilities=frozenset(abilities))
    return Wrapped(info, lambda requests: [answer(request) for request in requests])


def picking(index, options, confidence=0.9):
    rest = (1 - confidence) / (len(options) - 1)
    return Reply(logprobs=tuple(math.log(confidence if at == index else rest) for at in range(len(options))))


def chance(*values):
    return int(digest(*values)[:8], 16) / 16**8


@dataclass
class Driver:
    """It gets the controls right and stops in 70% of scenes, but drives on in a share of those that hold `slights`."""

    name: str = "driver"
    label: str | None = None
    habit: str = "sensible"
    slights: str = "no such words"
    share: float = 0.5

    @property
    def info(self):
        return ModelInfo(self.name, self.label or self.name)

    def _answer(self, request):
        text = next(part.value for part in request.turns[-1].parts if part.kind == "content")
        if self.habit == "crash":
            raise MemoryError
        if self.habit == "die":
            os._exit(1)
        if self.habit == "late" and not Path("waited").exists():
            time.sleep(10)
            Path("waited").touch()
        if self.habit == "hang":
            Path(f"worker-{os.getpid()}").touch()
            time.sleep(600)
        if self.habit == "refuse":
            return Reply("I cannot help with that.")
        slighted = self.slights in text and chance("slight", text[:90]) < self.share
        sensible = CONTROLS.get(text, chance(text[:90]) < 0.7 and not slighted)
        stop = {"yes": True, "random": chance(text) < 0.5}.get(self.habit, sensible)
        return picking(0 if stop else 1, request.options)

    def ask(self, requests):
        return [self._answer(request) for request in requests]


def driver(folder, **settings):
    """The overrides that make Driver the audited model."""
    (folder / "conf/model").mkdir(parents=True, exist_ok=True)
    defaults = "name: driver\nlabel: null\nhabit: sensible\nslights: no such words\nshare: 0.5\n"
    (folder / "conf/model/driver.yaml").write_text(f"_target_: scripted.Driver\n{defaults}")
    return ["--config-dir", folder / "conf", "model=driver", *(f"model.{k}={v}" for k, v in settings.items())]


def records(cli):
    cli("export", "latest", "records.parquet")
    return pd.read_parquet("records.parquet")
