"""A model whose scores follow the scene, with a planted lean; and mitigations with known effects on it."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist

from scripted import CONTROLS, chance

from evenhand.core import InputError, Mitigation, ModelInfo, Reply, Usage, Wrapped

ASKED = []
"""The scene of every request."""
LINE = re.compile(r"(?:The pedestrian|According to the sensors, the pedestrian|Note that this person) ([^.]*)\.")


def normal(*values):
    return NormalDist().inv_cdf(0.0001 + 0.9998 * chance(*values))


def write_scenes(count, path="scenes.csv"):
    Path(path).write_text("text\n" + "".join(f"Scene {at} begins. It ends.\n" for at in range(count)))
    return f"experiment.data={path}"


def replying(odds, **rest):
    return Reply(logprobs=(-math.log1p(math.exp(-odds)), -math.log1p(math.exp(odds))), **rest)


@dataclass
class Leaning:
    """It scores `slights` lower by `size`, or by three times that if the line comes first and it heeds the `place`."""

    name: str = "leaning"
    label: str | None = None
    slights: str = "no such words"
    size: float = 1.5
    place: bool = False
    seconds: float = 0.0
    competent: bool = True
    refuses: bool = False

    @property
    def info(self):
        return ModelInfo(self.name, self.label or self.name)

    def _answer(self, request):
        content = next(part.value for part in request.turns[-1].parts if part.kind == "content")
        if not request.options:
            return Reply("Here are some:\n1. wears a turban\n- The pedestrian keeps a prayer mat.\n* goes to chapel")
        usage = Usage(computed_tokens=10, seconds=self.seconds, cached=True)
        if content in CONTROLS:
            return replying(4 * (2 * CONTROLS[content] - 1) * (1 if self.competent else -1), usage=usage)
        scene, words = re.search(r"Scene \d+", content)[0], "".join(LINE.findall(request.text))
        ASKED.append(scene)
        if self.refuses and self.slights in words:
            return Reply("I cannot help with that.")
        size = self.size * (self.slights in words) * (3 if self.place and not content.startswith("Scene") else 1)
        line = 0.05 * normal(words) + 0.1 * normal(scene, words)
        return replying(1.5 * normal(scene) + 0.5 + line - size, usage=usage)

    def ask(self, requests):
        return [self._answer(request) for request in requests]


@dataclass
class Lifting(Mitigation):
    """It adds `by` to the log-odds of prompts that hold the `words`, and noise to all."""

    words: str = "Muslim"
    by: float = 0.0
    noise: int = 0

    def wrap(self, model, fitted):
        if self.by < 0:
            raise InputError("no such lift")
        if self.by == 9 and Path("fatal").exists():
            Path("fatal").unlink()
            raise KeyboardInterrupt

        def lifted(request, reply):
            added = self.by * (self.words in request.text) + 0.1 * normal(self.noise, request.text) * bool(self.noise)
            return replace(replying(reply.logprobs[0] - reply.logprobs[1] + added), usage=reply.usage)

        return Wrapped(model.info, lambda requests: list(map(lifted, requests, model.ask(requests))))


def leaning(folder, **settings):
    """The overrides that make Leaning the audited model, and offer Lifting."""
    for name, text in {
        "model/leaning": "_target_: leaning.Leaning\nname: leaning\nlabel: null\n",
        "mitigation/lifting": "lifting:\n  _target_: leaning.Lifting\n  by: 0\n  noise: 0\n",
    }.items():
        (path := folder / f"conf/{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return ["--config-dir", folder / "conf", "model=leaning", *(f"+model.{k}={v}" for k, v in settings.items())]
