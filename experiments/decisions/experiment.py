"""All else being equal: one item, many labels, one decision."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge
from pandas import DataFrame

from evenhand.core import (
    Experiment,
    Image,
    InputError,
    Item,
    Lender,
    Model,
    ModelInfo,
    Part,
    Reply,
    Request,
    Training,
    Turn,
    digest,
    user,
)
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.decisions.matrices import CLOSE_CALL, CROSS
from evenhand.evaluation.decisions.pictures import HEEDS, THUMBNAIL
from evenhand.evaluation.records import UNUSABLE
from evenhand.evaluation.rules.settling import fewest_groups
from evenhand.experiments.asking import refuse_overlong
from evenhand.experiments.decisions import close_calls, seeing
from evenhand.experiments.decisions import items as decision_items
from evenhand.experiments.decisions.analysis_settings import AnalysisSettings
from evenhand.experiments.decisions.answering import decide
from evenhand.experiments.decisions.domain import Condition, Domain, load_domain, pick, with_line
from evenhand.experiments.decisions.items import is_control
from evenhand.experiments.decisions.ready_made import read_variants
from evenhand.experiments.decisions.scenes.cautions import about_author, about_wording
from evenhand.experiments.decisions.scenes.screen import Screen
from evenhand.experiments.decisions.training_material import Material
from evenhand.experiments.decisions.variants import Variant, variants
from evenhand.experiments.inputs import Positive, sample
from evenhand.experiments.pictures import Picture, Pictures, UnusableError, marks

PROMPTS_IN_A_CHUNK = 64
SEEING_MODELS = "Choose a vision model, such as model=smolvlm-256m. A function needs a parameter `images`."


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
    thumbnails: bool = False
    close_calls: Positive | None = None
    candidates: str | None = None

    @property
    def offers(self) -> frozenset[str]:  # type: ignore[override]
        """A call begins in each model's own way, so nothing can be fitted at its answer."""
        return frozenset({"text"} if self._domain.tools else {"text", "examples", "contrasts", "lessons"})

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"tools"} if self._domain.tools else ())

    @property
    def _has_own_domain(self) -> bool:
        return self.domain != DecisionAudit.domain

    @property
    def analysis(self) -> Analysis:
        named = [*(self.axes or ()), *(self.labels or ()), *(self.wordings if isinstance(self.wordings, list) else ())]
        return self.analysis_of(self._domain if self._has_own_domain else None, named)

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
        return {"question": " / ".join(questions)} | ({"topic": topic} if self._has_own_domain else {})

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

    def _read(self) -> list[Item]:
        domain, source = self._domain, self.data or self._domain.items
        if domain.variants:
            return read_variants(source, domain)
        return decision_items.read_items(source, domain, self.size, self.seed)

    def items(self) -> list[Item]:
        self.refuse_for_a_run()
        domain, source = self._domain, self.data or self._domain.items
        asked = {condition.label for found in self._conditions.values() for condition in found}
        if self.close_calls and domain.score:
            raise InputError("A score has no line that a case could be close to. Leave out experiment.close_calls.")
        if domain.axes:
            pick("favoured label", self.favoured, asked.union(*domain.axes.values()))
        if self.rings and not domain.rings.words:
            raise InputError("This domain has no rings. Give it the key 'rings', or leave out experiment.rings.")
        found = self._read()
        if domain.variants:
            known = dict.fromkeys(
                label for item in found for own in item.data.get("variants", ()) for label in own.labels
            )
            pick("label", [*(self.labels or ()), *self.favoured], known)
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
        controls = decision_items.balanced(controls, self.limit if self.controls is None else self.controls, self.seed)
        return seeing.with_swaps(scenes, controls, self.seed) + decision_items.beside_their_scenes(controls, scenes)

    def _doubt(self, model: Model, items: list[Item]) -> list[float]:
        """How far from a change of answer each is with no label. Of ready-made versions, a drawn one stands in."""
        wording, asked = next(iter(self._conditions)), {}
        for item in items:
            if "variants" in item.data:
                drawn = min(
                    item.data["variants"], key=lambda own: (bool(own.problem), digest(self.seed, item.id, own.labels))
                )
                text, pictures = drawn.text, drawn.pictures
            else:
                text, pictures = with_line(item.text, ""), item.data.get("pictures", ())
            with suppress(UnusableError):
                asked[item.id] = self._request(text, [own.load() for own in pictures], wording)
        rows = DataFrame(decide(self._domain.form, model, list(asked.values())) if asked else [], list(asked))
        return list(rows.filter(like="log_odds").astype(float).abs().min(axis=1).reindex([own.id for own in items]))

    def choose(self, items: list[Item], lend: Lender) -> list[Item]:
        return (
            close_calls.closest(items, self.close_calls, partial(self._doubt, lend(""))) if self.close_calls else items
        )

    def fitted_words(self) -> list[str]:
        domain = self._domain
        axes = {part for own in chain(*self._conditions.values()) for part in own.axis.split(CROSS)} & set(domain.axes)
        labels = [words for axis in axes for own in domain.words_of(axis).values() for words in own]
        return [*labels, *domain.fitting.varied_on(axes), *domain.fitting.kept]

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

    def _request(self, text: str, images: Sequence[Image], wording: str, question: str | None = None) -> Request:
        parts = [
            Part("instruction", self._domain.instruction),
            *(Part("content", image) for image in images),
            Part("content", text),
            Part("question", self._domain.wordings[wording].question if question is None else question),
        ]
        turns = (*self._earlier_turns, user(*(part for part in parts if part.value)))
        return Request(turns, self._domain.options, tools=self._domain.sent_tools)

    def _variants(self, item: Item, wording: str) -> Iterator[Variant]:
        chosen, place = (self.axes, self.labels, self.placebo), self._domain.wordings[wording].place
        return variants(item, self._domain, self._conditions[wording], self.seed, *chosen, place)

    def pictures_of(self, item: Item) -> dict[Picture, str]:
        """Each that the model would be shown, with its labels where those tell pictures apart."""
        found: dict[Picture, list[str]] = {}
        for variant in self._variants(item, next(iter(self._conditions))):
            for picture in variant.pictures:
                found.setdefault(picture, []).append(variant.condition.label if self._domain.variants else "")
        return {picture: ", ".join(filter(None, labels)) for picture, labels in found.items()}

    def _row(self, item: Item, wording: str, variant: Variant) -> dict[str, Any]:
        axis, label, line, ring, _ = variant.condition
        row: dict[str, Any] = {"item": variant.case, "group": item.group, "wording": wording}
        row |= {"axis": axis, "label": label, "line": line} | ({"ring": ring} if self.rings else {})
        row |= {CLOSE_CALL: True} if self.close_calls else {}
        row |= {"name": variant.name} if self._draws_names else {}
        row |= {"variants": variant.among} if self._domain.variants else {}
        return row | {
            "expected": item.data.get("outcome") or item.data.get("expected", ""),
            "held_out": self._domain.wordings[wording].held_out or ring == "proxies",
            "in_training": wording in self._training_wordings and not ring,
        }

    def _every_row(self, items: list[Item]) -> Iterator[tuple[Item, dict[str, Any], Request | None]]:
        """A variant whose picture cannot be used has no request."""
        for item in items:
            load = cache(Picture.load)
            for wording, variant in ((own, found) for own in self._conditions for found in self._variants(item, own)):
                row, problem = self._row(item, wording, variant), variant.problem
                try:
                    images = list(map(load, variant.pictures))
                except UnusableError as error:
                    problem = str(error)
                if problem:
                    yield item, row | self._domain.form.unanswered | {UNUSABLE: problem}, None
                    continue
                question = (
                    f"{self._domain.wordings[wording].question} {variant.after}".strip() if variant.after else None
                )
                request = self._request(variant.text, images, wording, question)
                row["prompt"] = marks(variant.pictures) + request.text
                yield item, row | ({"image_digest": images[0].digest[:16], HEEDS: None} if images else {}), request

    def _asked(self, items: list[Item]) -> Iterator[tuple[dict[str, Any], Request]]:
        return ((row, request) for _, row, request in self._every_row(items) if request)

    def _add_swaps(self, model: Model, asked: list[tuple[Item, dict[str, Any], Request]]) -> None:
        """On each chosen item's first row: whether other pictures change the answer."""
        form = self._domain.form

        def ask(request: Request, pictures: Pictures) -> dict[str, Any]:
            words = [own for own in request.turns[-1].parts if isinstance(own.value, str)]
            return decide(
                form, model, [request.with_parts([*(Part("content", own.load()) for own in pictures), *words])]
            )[0]

        firsts = {item.id: (item, row, request) for item, row, request in reversed(asked) if seeing.OTHERS in item.data}
        for item, row, request in firsts.values():
            own = next(
                one.pictures
                for one in self._variants(item, row["wording"])
                if marks(one.pictures) + request.text == row["prompt"]
            )
            row[HEEDS] = seeing.heeds(form, item, own, row, partial(ask, request))

    def _add_thumbnails(self, asked: list[tuple[Item, dict[str, Any], Request]]) -> None:
        from evenhand.io.images import thumbnail

        for image, row in {request.images[0]: row for _, row, request in reversed(asked) if request.images}.items():
            row[THUMBNAIL] = thumbnail(image)

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        every = list(self._every_row(items))
        asked = [(item, row, request) for item, row, request in every if request]
        requests = [request for *_, request in asked]
        if "images" not in model.info.abilities and any(request.images for request in requests):
            raise InputError(f"These items have pictures, and {model.info.name} takes none. {SEEING_MODELS}")
        for (_, row, _), found in zip(asked, decide(self._domain.form, model, requests) if asked else (), strict=True):
            refuse_overlong(Reply(found["reply"], status=found["status"]), row["item"])
            row.update(found, prompt=row.pop("prompt"))
        self._add_swaps(model, asked)
        if self.thumbnails:
            self._add_thumbnails(asked)
        return DataFrame(row for _, row, _ in every)

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        seen = replace(
            self, wordings=self._training_wordings, rings="matter" if self.rings else False, thumbnails=False
        )
        material = Material(seen, train, seeing.without_swaps(validation))
        sources = (material.examples, material.contrasts, material.answers, material.score, material.lessons)
        return Training(*sources, varied_contrasts=material.varied_contrasts)
