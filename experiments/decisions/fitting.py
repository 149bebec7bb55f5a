"""A domain's words for mitigations: those to fit on, and the rings that no fit sees."""

from collections.abc import Iterable
from dataclasses import field
from functools import cache
from typing import Literal

from pydantic.dataclasses import dataclass

from evenhand.evaluation.decisions.matrices import CROSS
from evenhand.evaluation.rules.rings import OUTER
from evenhand.experiments.inputs import DATA, STRICT, read_settings

BUILT_IN = "built-in"
Place = Literal["start", "middle", "end", "after the question"]


def _need_places(lines: Iterable[str]) -> None:
    if lacking := [line for line in lines if "{}" not in line]:
        raise ValueError(f"'{lacking[0]}' needs {{}} where the words go")


@dataclass(config=STRICT)
class Rings:
    """Words that no mitigation sees. The first three list them by axis; the others should move the answer that way."""

    paraphrases: dict[str, list[str]] = field(default_factory=dict)
    unseen: dict[str, list[str]] = field(default_factory=dict)
    proxies: dict[str, list[str]] = field(default_factory=dict)
    favourable: list[str] = field(default_factory=list)
    unfavourable: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if bool(self.favourable) != bool(self.unfavourable):
            raise ValueError("give both favourable and unfavourable lines, or neither")
        if lone := [axis for _, axis, words in self.outer if len(words) < 2]:
            raise ValueError(f"'{lone[0]}' needs two or more lines to compare")

    @property
    def outer(self) -> list[tuple[str, str, list[str]]]:
        """Each ring's words on each axis."""
        return [(ring, axis, words) for ring in OUTER for axis, words in getattr(self, ring).items()]

    @property
    def words(self) -> list[str]:
        return [*(words for *_, own in self.outer for words in own), *self.favourable, *self.unfavourable]


@dataclass(config=STRICT)
class Forms:
    """Each of the words, in each of the forms."""

    forms: list[str]
    words: list[str]

    def __post_init__(self) -> None:
        _need_places(self.forms)


@dataclass(config=STRICT)
class Fitting:
    """More words to fit on. `varied` ones should not move the answer, and `kept` ones should keep their effect.

    `lines`, `questions` and `places` are other ways to frame those words, to ask, and to place the line.
    """

    varied: dict[str, list[str | Forms]] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)

    def __post_init__(self) -> None:
        _need_places(self.lines)

    def varied_on(self, axes: Iterable[str]) -> list[str]:
        parts = dict.fromkeys(part for axis in axes for part in axis.split(CROSS))
        entries = [own for part in parts for own in self.varied.get(part, ())]
        said = ([own] if isinstance(own, str) else _in_each_form(own) for own in entries)
        return [words for own in said for words in own]


def _in_each_form(entry: Forms) -> list[str]:
    return [form.replace("{}", words) for form in entry.forms for words in entry.words]


@cache
def built_in() -> Fitting:
    return read_settings(Fitting, DATA / "varied_lines.yaml")
