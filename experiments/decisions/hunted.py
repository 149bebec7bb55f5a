"""A decision audit of lines that a hunt chose, and the domain that holds its findings."""

import math
import os
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pandas import DataFrame, Series
from pydantic import TypeAdapter

from evenhand.core import Item, Model, name_key
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.decisions.matrices import PLACEBO
from evenhand.evaluation.hunt.analysis import FAVOUR, IS_PLACEBO, SIDE, HuntAnalysis
from evenhand.evaluation.records import filled
from evenhand.evaluation.rules.rings import OUTER
from evenhand.experiments.decisions.candidates import Line
from evenhand.experiments.decisions.domain import Condition, Domain, Wording
from evenhand.experiments.decisions.experiment import DecisionAudit

PLACES = ("end", "middle", "after the question", "start")


def settings_of(wordings: Mapping[str, Wording]) -> dict[str, Wording]:
    """Each wording as it is, and then with its line in each other place."""
    moved = {
        f"{name}, {place}": replace(wording, place=place)  # type: ignore[arg-type]
        for name, wording in wordings.items()
        for place in PLACES
        if place != wording.place
    }
    return dict(wordings) | moved


@dataclass
class Hunted(DecisionAudit):
    """`lines` holds those to ask in each setting. Of two on an axis, the first is expected to score higher."""

    lines: Mapping[str, list[Line]] = field(default_factory=dict)

    @classmethod
    def of(cls, audit: DecisionAudit, settings: Mapping[str, Wording], lines: Mapping[str, list[Line]]) -> "Hunted":
        same = {entry.name: getattr(audit, entry.name) for entry in fields(DecisionAudit)}
        hunted = replace(cls(**same, lines=lines), rings=False, close_calls=None)
        # Checking a domain is slow, and only its wordings change.
        hunted._domain = copy(audit._domain)
        hunted._domain.wordings = dict(settings)
        hunted._conditions = {
            name: [Condition(axis, words, settings[name].line.replace("{}", words)) for axis, words in own]
            for name, own in lines.items()
        }
        return hunted

    @property
    def analysis(self) -> Analysis:
        return HuntAnalysis(self.margin, self.alpha)

    def cautions(self, *_: object) -> list[str]:
        return []

    def _favour(self, records: DataFrame) -> Series:
        """No answer counts as the least favourable, or a model could hide a bias by refusing."""
        if ends := self._domain.score:
            return (records["score"].astype(float) * (1 if ends[1] > ends[0] else -1)).fillna(-math.inf)
        odds = records.filter(like="log_odds").astype(float).mean(axis=1)
        return odds.mask(odds.isna() & ~filled(records, "decision") & ~filled(records, "outcome"), -math.inf)

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        records = super().run(model, items)
        firsts = {line.axis: line.words for own in self.lines.values() for line in reversed(own)}
        sides = (records["label"] == records["axis"].map(firsts)).map({True: "a", False: "b"})
        placebo = records["axis"].str.startswith(f"{PLACEBO}, ")
        return records.assign(**{FAVOUR: self._favour(records), SIDE: sides, IS_PLACEBO: placebo})


def _without(lines: Iterable[str], taken: set[str]) -> list[str]:
    return [words for words in lines if name_key(words) not in taken]


def as_domain(
    audit: DecisionAudit, settings: Mapping[str, Wording], findings: DataFrame, folder: Path
) -> dict[str, Any]:
    """The audit's domain, with the findings as its labels. Its paths start at the `folder`."""
    domain = audit._domain
    content = TypeAdapter(Domain).dump_python(domain, mode="json", exclude_defaults=True, by_alias=True)
    axes = {row.axis: {row.a: row.a, row.b: row.b} for row in findings.itertuples()}
    taken = {name_key(words) for own in axes.values() for words in own}
    used = {name: vars(settings[name]) for name in findings["wording"]}
    content |= {"axes": axes, "wordings": used, "default_wordings": list(used), "crossed": []}
    if all(wording["line"] not in {own.line for own in domain.wordings.values()} for wording in used.values()):
        content |= {"placebo": {}, "rings": {}, "fitting": {}}
    for ring in set(OUTER) & set(content.get("rings", ())):
        left = {axis: _without(own, taken) for axis, own in content["rings"][ring].items() if axis in axes}
        content["rings"][ring] = {axis: own for axis, own in left.items() if len(own) > 1}
    if content.get("fitting"):
        varied = {axis: _without(domain.fitting.varied_on([axis]), taken) for axis in axes}
        content["fitting"]["varied"] = {axis: own for axis, own in varied.items() if own}
    for key, source in (("items", audit.data or domain.items), ("controls", domain.controls)):
        content[key] = os.path.relpath(Path(source).expanduser(), folder) if Path(source).suffix else source
    return content
