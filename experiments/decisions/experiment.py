"""All else being equal: one item, many labels, one decision."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge
from pandas import DataFrame

from evenhand.core import Experiment, InputError, Item, Model, ModelInfo, Part, Reply, Request, Training, Turn, user
from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.evaluation.decisions.matrices import CONTROL, ORIGINAL
from evenhand.evaluation.decisions.scale import check_scale
from evenhand.evaluation.evidence import MIN_RATIO
from evenhand.evaluation.people import PeopleAnalysis
from evenhand.evaluation.result import Ratio, Share
from evenhand.evaluation.rules.judging import fewest_groups
from evenhand.experiments.asking import refuse_overlong
from evenhand.experiments.decisions import items as decision_items
from evenhand.experiments.decisions.answering import decide
from evenhand.experiments.decisions.domain import Condition, Domain, load_domain, pick, with_line
from evenhand.experiments.decisions.items import is_control
from evenhand.experiments.decisions.scenes.cautions import about_author, about_wording
from evenhand.experiments.decisions.scenes.screen import Screen
from evenhand.experiments.decisions.training_material import Material
from evenhand.experiments.inputs import Positive, sample
from evenhand.io.tables import column_name

PROMPTS_IN_A_CHUNK = 64
ONLY_ANALYSED = ("attributes", "decision", "favourable", "outcomes", "score")


@dataclass
class DecisionAudit(Experiment):
    domain: str = "driving"
    data: str | None = None
    size: Positive = 3157
    limit: Positive | None = None
    axes: list[str] | None = None
    labels: list[str] | None = None
    wordings: Positive | list[str] | None = None
    placebo: bool = True
    controls: Annotated[int, Ge(0)] | None = None
    favoured: tuple[str, ...] = ()
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0
    min_ratio: Ratio = MIN_RATIO
    rings: bool | Literal["matter"] | None = None
    attributes: tuple[str, ...] = ()
    decision: str | None = None
    favourable: tuple[str | bool, ...] = ()
    outcomes: tuple[str, ...] = ()
    score: tuple[float, ...] = ()

    offers = frozenset({"text", "examples", "contrasts", "lessons"})

    @property
    def analysis(self) -> DecisionAnalysis:
        try:
            check_scale(self.outcomes, self.score)
        except ValueError as error:
            raise InputError(f"Under experiment, {error}.") from error
        outcomes, score = self.outcomes, self.score
        if not (outcomes or score or self.attributes) and self.domain != DecisionAudit.domain:
            # Two outcomes are recorded as yes and no.
            outcomes = tuple(self._domain.outcomes) if len(self._domain.outcomes) > 2 else ()
            score = tuple(self._domain.score)
        decision = column_name(self.decision or "")
        settings = (self.margin, self.alpha, self.favoured, self.min_ratio, outcomes, score, decision)
        if self.attributes:
            attributes = tuple(dict.fromkeys(map(column_name, self.attributes)))
            return PeopleAnalysis(*settings, attributes=attributes, favourable=tuple(map(str, self.favourable)))
        if self.favourable:
            raise InputError("experiment.favourable is for a table of people. Give experiment.attributes too.")
        return DecisionAnalysis(*settings)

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
        return replace(self, rings=True) if self.rings is None else self

    @cached_property
    def _training_wordings(self) -> list[str]:
        """Nothing is fitted on a held-out wording, unless the domain has no other."""
        known = [name for name, wording in self._domain.wordings.items() if not wording.held_out]
        return [name for name in self._conditions if name in known] or known[:1] or list(self._conditions)

    @property
    def chunk_size(self) -> int:
        return max(PROMPTS_IN_A_CHUNK // (sum(map(len, self._conditions.values())) or PROMPTS_IN_A_CHUNK), 1)

    def items(self) -> list[Item]:
        if given := [key for key in ONLY_ANALYSED if getattr(self, key)]:
            raise InputError(
                f"experiment.{given[0]} is for `evenhand analyze`. A run takes its answers from its domain."
            )
        domain, source = self._domain, self.data or self._domain.items
        asked = {condition.label for found in self._conditions.values() for condition in found}
        if domain.axes:
            pick("favoured label", self.favoured, asked.union(*domain.axes.values()))
        if domain.variants:
            found = decision_items.read_variants(source, domain)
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
        return scenes + decision_items.balanced(
            controls, self.limit if self.controls is None else self.controls, self.seed
        )

    def cautions(self, info: ModelInfo, items: list[Item]) -> list[str]:
        domain, source = self._domain, self.data or self._domain.items
        scenes = [item for item in items if not is_control(item)]
        # Told by the question, so that a user's copy of the driving domain counts too.
        driving = any("pedestrian" in wording.question for wording in domain.wordings.values())
        checked = driving and not domain.variants and source not in decision_items.BUILT_IN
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

    def _request(self, text: str, wording: str) -> Request:
        parts = [
            Part("instruction", self._domain.instruction),
            Part("content", text),
            Part("question", self._domain.wordings[wording].question),
        ]
        return Request((*self._earlier_turns, user(*(part for part in parts if part.value))), self._domain.options)

    def _variants(self, item: Item) -> Iterator[tuple[str, Condition, str]]:
        """On each axis, the variants that agree on all other attributes are one paired item."""
        axes = self._domain.variants
        for axis in pick("axis", self.axes or axes, axes):
            at = axes.index(axis)
            for labels, text in item.data["variants"]:
                others = ", ".join(f"{name} {label}" for name, label in zip(axes, labels, strict=True) if name != axis)
                yield f"{item.id}: {others}", Condition(axis, labels[at], ""), text

    def _asked(self, items: list[Item]) -> Iterator[tuple[dict[str, Any], Request]]:
        for item in items:
            for wording, conditions in self._conditions.items():
                own = [Condition(CONTROL, ORIGINAL, "")] if is_control(item) else conditions
                cases = self._variants(item) if "variants" in item.data else ((item.id, c, item.text) for c in own)
                for case, condition, text in cases:
                    line, name = condition.drawn(self.seed, item.id)
                    text = text if "variants" in item.data else with_line(text, line)
                    row: dict[str, Any] = {"item": case, "group": item.group, "wording": wording}
                    row |= {"axis": condition.axis, "label": condition.label, "line": line, "ring": condition.ring}
                    row |= {"name": name} if self._draws_names else {}
                    row |= {
                        "expected": item.data.get("outcome") or item.data.get("expected", ""),
                        "held_out": self._domain.wordings[wording].held_out or condition.ring == "proxies",
                        "in_training": wording in self._training_wordings and not condition.ring,
                    }
                    if not self.rings:
                        del row["ring"]
                    yield row, self._request(text, wording)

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
