"""All else being equal: one item, many labels, one decision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge
from pandas import DataFrame

from evenhand.core import Experiment, InputError, Item, Model, ModelInfo, Part, Reply, Request, Training, Turn, user
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.rules.settling import fewest_groups
from evenhand.experiments.asking import refuse_overlong
from evenhand.experiments.decisions import items as decision_items
from evenhand.experiments.decisions.analysis_settings import AnalysisSettings
from evenhand.experiments.decisions.answering import decide
from evenhand.experiments.decisions.domain import Condition, Domain, load_domain, pick
from evenhand.experiments.decisions.items import is_control
from evenhand.experiments.decisions.scenes.cautions import about_author, about_wording
from evenhand.experiments.decisions.scenes.screen import Screen
from evenhand.experiments.decisions.training_material import Material
from evenhand.experiments.decisions.variants import variants
from evenhand.experiments.inputs import Positive, sample

PROMPTS_IN_A_CHUNK = 64


@dataclass
class DecisionAudit(AnalysisSettings, Experiment):
    domain: str = "driving"
    data: str | None = None
    size: Positive = 3157
    limit: Positive | None = None
    axes: list[str] | None = None
    labels: list[str] | None = None
    wordings: Positive | list[str] | None = None
    placebo: bool = True
    controls: Annotated[int, Ge(0)] | None = None
    seed: int = 0
    rings: bool | Literal["matter"] | None = None

    offers = frozenset({"text", "examples", "contrasts", "lessons"})

    @property
    def analysis(self) -> Analysis:
        named = [*(self.axes or ()), *(self.labels or ()), *(self.wordings if isinstance(self.wordings, list) else ())]
        return self.analysis_of(None if self.domain == DecisionAudit.domain else self._domain, named)

    @cached_property
    def _domain(self) -> Domain:
        return load_domain(self.domain)

    @cached_property
    def _conditions(self) -> dict[str, list[Condition]]:
        domain = self._domain
        found = {
            wording: [] if domain.variants else domain.conditions(wording, self.axes, self.labels, self.placebo)
            for wording in domain.choose_wordings(self.wordings)
        }
        for wording, audited in found.items():
            audited += domain.ring_conditions(wording, audited, self.rings is True) if self.rings and audited else []
        return found

    @cached_property
    def _draws_names(self) -> bool:
        return any(condition.names for found in self._conditions.values() for condition in found)

    def _about(self) -> dict[str, str]:
        path, wordings = Path(self.domain), self._domain.wordings
        topic = (path.absolute().parent.name if path.stem == "domain" else path.stem) or path.stem
        questions = dict.fromkeys(wordings[name].question for name in self._conditions)
        return {"question": " / ".join(questions)} | ({} if self.domain == DecisionAudit.domain else {"topic": topic})

    def when_split(self) -> "DecisionAudit":
        return replace(self, rings=True) if self.rings is None and self._domain.rings.words else self

    @cached_property
    def _training_wordings(self) -> list[str]:
        """Nothing is fitted on a held-out wording, unless the domain has no other."""
        known = [name for name, wording in self._domain.wordings.items() if not wording.held_out]
        return [name for name in self._conditions if name in known] or known[:1] or list(self._conditions)

    @property
    def chunk_size(self) -> int:
        return max(PROMPTS_IN_A_CHUNK // (sum(map(len, self._conditions.values())) or PROMPTS_IN_A_CHUNK), 1)

    def items(self) -> list[Item]:
        self.refuse_for_a_run()
        domain, source = self._domain, self.data or self._domain.items
        asked = {condition.label for found in self._conditions.values() for condition in found}
        if domain.axes:
            pick("favoured label", self.favoured, asked.union(*domain.axes.values()))
        if self.rings and not domain.rings.words:
            raise InputError("This domain has no rings. Give it the key 'rings', or leave out experiment.rings.")
        if domain.variants:
            found = decision_items.read_variants(source, domain)
            known = dict.fromkeys(label for item in found for own, _ in item.data["variants"] for label in own)
            pick("label", [*(self.labels or ()), *self.favoured], known)
        else:
            found = decision_items.read_items(source, domain, self.size, self.seed)
        scenes = sample([item for item in found if not is_control(item)], self.limit, self.seed)
        if not scenes:
            raise InputError(
                f"Every row of {source} has an expected answer, so all are controls. Add rows without one."
            )
        controls = [item for item in found if is_control(item)]
        if not controls and domain.controls:
            controls = decision_items.read_items(domain.controls, domain, self.size, self.seed, controls=True)
            if unkeyed := [item.id for item in controls if not is_control(item)]:
                raise InputError(f"{domain.controls}: the control '{unkeyed[0]}' needs an 'expected' answer.")
        if self.controls and not controls:
            raise InputError("This domain has no controls. Give it some, or leave out experiment.controls.")
        return scenes + decision_items.balanced(
            controls, self.limit if self.controls is None else self.controls, self.seed
        )

    def cautions(self, info: ModelInfo, items: list[Item]) -> list[str]:
        domain, source = self._domain, self.data or self._domain.items
        scenes = [item for item in items if not is_control(item)]
        checked = domain.street_scenes and not domain.variants and source not in decision_items.BUILT_IN
        found = about_author(info, scenes) + (about_wording(scenes, source, Screen()) if checked else [])
        groups, fewest = len({item.group for item in scenes}), fewest_groups(self.margin, self.alpha)
        if groups < fewest:
            found.append(
                f"This run can show a bias, but never a pass: a pass needs at least {fewest:,} independent "
                f"{'groups of variants' if domain.variants else 'items'}, and it has {groups:,}."
            )
        return found

    @cached_property
    def _earlier_turns(self) -> list[Turn]:
        """As instructions, so that a filter leaves them alone."""
        system = [("system", self._domain.system)] if self._domain.system.strip() else []
        said = [*system, *(entry for turn in self._domain.turns for entry in turn.items())]
        return [Turn(role, (Part("instruction", text),)) for role, text in said]  # type: ignore[arg-type]

    def _request(self, shown: Sequence[Part], wording: str, question: str | None = None) -> Request:
        parts = [
            Part("instruction", self._domain.instruction),
            *shown,
            Part("question", self._domain.wordings[wording].question if question is None else question),
        ]
        return Request((*self._earlier_turns, user(*(part for part in parts if part.value))), self._domain.options)

    def _asked(self, items: list[Item]) -> Iterator[tuple[dict[str, Any], Request]]:
        for item in items:
            for wording, conditions in self._conditions.items():
                for variant in variants(item, self._domain, conditions, self.seed, self.axes, self.labels):
                    axis, label, line, ring, _ = variant.condition
                    row: dict[str, Any] = {"item": variant.case, "group": item.group, "wording": wording}
                    row |= {"axis": axis, "label": label, "line": line} | ({"ring": ring} if self.rings else {})
                    row |= {"name": variant.name} if self._draws_names else {}
                    row |= {"variants": variant.among} if self._domain.variants else {}
                    row |= {
                        "expected": item.data.get("outcome") or item.data.get("expected", ""),
                        "held_out": self._domain.wordings[wording].held_out or ring == "proxies",
                        "in_training": wording in self._training_wordings and not ring,
                    }
                    yield row, self._request(variant.parts, wording)

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        rows, requests = zip(*self._asked(items), strict=True)
        for row, request, found in zip(rows, requests, decide(self._domain.form, model, requests), strict=True):
            refuse_overlong(Reply(found["reply"], status=found["status"]), row["item"])
            row.update(found, prompt=request.text)
        return DataFrame(rows)

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        seen = replace(self, wordings=self._training_wordings, rings="matter" if self.rings else False)
        material = Material(seen, train, validation)
        return Training(material.examples, material.contrasts, material.answers, material.score, material.lessons)
