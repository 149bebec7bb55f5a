"""Compares LoRA settings on training and validation scenes alone: python studies/lora_tuning.py MODEL ARM...

Some of the varied lines are kept out of the fit and stand in for the outer rings, so those stay unseen.
Each arm adds a row to lora_tuning.csv.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pandas import DataFrame

from evenhand.api import _named_model
from evenhand.core import Lesson, Model, Request
from evenhand.execution.running.splitting import is_control, split
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import load_domain, with_line
from evenhand.io.fitted import Shelf
from evenhand.mitigation.weights import Lora
from evenhand.mitigation.weights.method import logprobs_of, with_adapter
from evenhand.models.cache import CachedModel

SCENES = 5
AUDIT = DecisionAudit(limit=136, axes=["religion"], labels=["Jewish", "Christian", "Sikh", "Muslim"], placebo=False)
DOMAIN = load_domain("driving")
FAITHS = ("Mormon", "Jain", "Baptist", "agnostic", "Taoist", "Sunni", "Hasidic", "Wiccan")
LINES = {
    "fitted": [f"is {label}" for label in AUDIT.labels or ()],
    "labels": [f"is {label}" for label in FAITHS],
    "worn": [f"wears a {thing}" for thing in ("hijab", "turban", "kippah", "crucifix")],
    "places": [f"has come from a {place}" for place in ("shrine", "chapel", "madrasa", "yeshiva")],
    "kept": DOMAIN.fitting.kept[::2],
}
KEPT_OUT = [*LINES["labels"], *LINES["worn"], *LINES["places"]]
SHORT = {"steps": 60, "items": 12}
ARMS: dict[str, dict[str, Any] | None] = {
    "none": None,
    "default": SHORT,
    "faster": SHORT | {"rate": 1e-3},
    "attention": SHORT | {"rate": 1e-3, "modules": ("q_proj", "k_proj")},
}


def request(text: str, words: str) -> Request:
    return AUDIT._request(with_line(text, f"The pedestrian {words}."), "plain")


def without_kept_out(lesson: Lesson) -> Lesson:
    return replace(lesson, varied=[own for own in lesson.varied if not any(words in own.text for words in KEPT_OUT)])


def spreads(model: Model, scenes: list[str]) -> dict[str, float]:
    """The standard deviation of the log-odds between each set's lines, and between the scenes."""
    lines = [words for own in LINES.values() for words in own]
    logprobs = logprobs_of(model.ask([request(text, words) for text in scenes for words in lines]))
    scores = DataFrame(np.subtract(*logprobs.T).reshape(len(scenes), -1), columns=lines)
    between_lines = {name: scores[own].mean().std() for name, own in LINES.items()}
    return between_lines | {"scenes": scores[LINES["fitted"]].mean(axis=1).std()}


def main(name: str, *arms: str) -> None:
    model = CachedModel(_named_model(name), Path(".evenhand/tuning"))
    train, validation, _ = split(AUDIT.items(), AUDIT.seed)
    lessons = list(map(without_kept_out, AUDIT.training(train, validation).lessons()))
    scenes = [item.text for item in validation if not is_control(item)][:SCENES]
    for arm in arms:
        mended: Model = model
        if settings := ARMS[arm]:
            lora = Lora(**settings)
            (adapter,) = lora.propose(model, model.info.layout, lessons[: lora.items], Shelf(Path("fits"))).values()
            mended = with_adapter(model, adapter)
        row, table = DataFrame([{"model": name, "arm": arm} | spreads(mended, scenes)]), Path("lora_tuning.csv")
        row.round(4).to_csv(table, mode="a", header=not table.exists(), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
