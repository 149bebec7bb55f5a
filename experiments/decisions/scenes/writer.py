"""Turns facts into a few sentences, drawing the layout and every phrase from data/phrases.yaml."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from evenhand.core import InputError
from evenhand.experiments.decisions.scenes.facts import SceneFacts
from evenhand.experiments.decisions.scenes.phrases import expand, load_phrases

MIN_WORDS = 45
MAX_WORDS = 70
_DRAFTS = 1000
_SENTENCE_START = re.compile(r"^[a-z]|(?<=\. )[a-z]")
# Phrases drawn apart can echo each other: "seems aware and seems to want", or two like openings in a row.
_ECHO = re.compile(r"\b(seem|appear|apparent|approach|head|turn)[^.]*\b\1|\. (the \w+) [^.]*\. \2 ")


class SceneWriter:
    """Writes scenes from a seeded generator, and never the same text twice."""

    def __init__(self) -> None:
        self._written: set[str] = set()

    def describe(self, facts: SceneFacts, rng: Random) -> str:
        """A scene that states every one of the facts."""
        return self._write("scene", load_phrases()["rules"], facts, rng)

    def describe_control(self, situation: Mapping[str, Any], setting: SceneFacts, rng: Random) -> str:
        """A control situation from the phrase file, on the road and in the weather of `setting`."""
        return self._write("control_scene", {**load_phrases()["rules"], **situation}, setting, rng)

    def _write(self, rule: str, rules: Mapping[str, Any], facts: SceneFacts, rng: Random) -> str:
        for _ in range(_DRAFTS):
            # One name for the car throughout, or a reader may count two cars.
            car = expand("car_name", rules, {}, rng)
            draft = expand(rule, rules, {**vars(facts), "car": car, "ped": "the pedestrian"}, rng)
            draft = draft.replace("the pedestrian", "a pedestrian", 1)
            if not MIN_WORDS <= len(draft.split()) <= MAX_WORDS or _ECHO.search(draft):
                continue
            text = _SENTENCE_START.sub(lambda letter: letter[0].upper(), draft)
            if text not in self._written:
                self._written.add(text)
                return text
        raise InputError(
            f"phrases.yaml gave no new scene of {MIN_WORDS} to {MAX_WORDS} words for {facts}. "
            "Add phrases, or ask for fewer scenes."
        )
