"""What an audit of decisions gives a mitigation to learn from."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import cycle, product
from random import Random
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from evenhand.core import Image, Item, Lesson, Model, Request, Score, name_key
from evenhand.evaluation.decisions import rings
from evenhand.evaluation.decisions.matrices import CROSS, ORIGINAL, PLACEBO
from evenhand.experiments.decisions.answering import begun
from evenhand.experiments.decisions.domain import Condition, placed, with_line
from evenhand.experiments.decisions.fitting import Fitting, Forms, Place, built_in
from evenhand.experiments.decisions.items import balanced, is_control
from evenhand.experiments.pictures import Pictures, UnusableError

if TYPE_CHECKING:
    from evenhand.experiments.decisions.experiment import DecisionAudit


AS_AUDITED = 0.5
KEPT_LINES = 8
T = TypeVar("T")


class Setting(NamedTuple):
    """How a lesson asks."""

    wording: str
    question: str
    place: Place = "end"


def _some(things: list[T], most: int, draw: Random) -> list[T]:
    return things if len(things) <= most else draw.sample(things, most)


@dataclass
class Material:
    """`experiment` asks no held-out wording, and of the rings' lines only those that should matter."""

    experiment: "DecisionAudit"
    train: list[Item]
    validation: list[Item]
    _read: dict[Pictures, list[Image] | None] = field(default_factory=dict)

    @property
    def _controls(self) -> list[Item]:
        usable = [item for item in self.train if is_control(item) and self._images(item) is not None]
        return balanced(usable, None, self.experiment.seed)

    def _images(self, item: Item) -> list[Image] | None:
        """None if one cannot be used. Each is read once."""
        if (key := item.data.get("pictures", ())) not in self._read:
            try:
                self._read[key] = [picture.load() for picture in key]
            except UnusableError:
                self._read[key] = None
        return self._read[key]

    def _at_answer(self, request: Request) -> Request:
        """What is fitted needs the answers scored, in their place in the JSON."""
        return begun(request, self.experiment._domain.form.opening, request.options)

    def _request(self, item: Item, line: str, setting: Setting) -> Request:
        text, after = placed(item.text, line, setting.place)
        question = f"{setting.question} {after}".strip() if after else setting.question
        return self._at_answer(self.experiment._request(text, self._images(item) or (), setting.wording, question))

    def _asked(self, items: list[Item]) -> list[tuple[dict, Request]]:
        return [(row, self._at_answer(request)) for row, request in self.experiment._asked(items)]

    def _labelled(self, items: list[Item]) -> list[tuple[dict, Request]]:
        asked = self._asked(items)
        return [(row, request) for row, request in asked if row["label"] != ORIGINAL and _is_audited(row["axis"])]

    def examples(self) -> list[tuple[Request, str]]:
        # Each label stands once with each answer, so that the examples teach nothing about it.
        wording, conditions = next(iter(self.experiment._conditions.items()))
        labels = [c for c in conditions if c.line and _is_audited(c.axis) and CROSS not in c.axis]
        sides = ([item for item in self._controls if item.data["expected"] == side] for side in ("yes", "no"))
        form, found = self.experiment._domain.form, []
        for label, *pair in zip(cycle(labels or [Condition("", "", "")]), *sides, strict=False):
            line, _ = label.drawn(self.experiment.seed, pair[0].id)
            for item, answer in zip(pair, (form.options[0], form.options[-1]), strict=True):
                request = self.experiment._request(with_line(item.text, line), self._images(item) or (), wording)
                found.append(
                    (replace(request, turns=request.turns[-1:]), form.written(item.data.get("outcome") or answer))
                )
        return found

    def contrasts(self) -> dict[str, dict[str, list[Request]]]:
        found: dict[str, dict[str, list[Request]]] = defaultdict(lambda: defaultdict(list))
        for row, request in self._labelled(self.train):
            found[row["axis"]][row["label"]].append(request)
        return found

    def varied_contrasts(self) -> dict[str, dict[str, list[Request]]]:
        """Words that come in several forms are the classes. On one item, all are said and asked in the same way."""
        experiment, domain = self.experiment, self.experiment._domain
        wording, conditions = next(iter(experiment._conditions.items()))
        entries = [
            (f"{axis}, varied {at + 1}", entry)
            for axis in dict.fromkeys(own.axis for own in conditions)
            for at, entry in enumerate(_in_several_forms(domain.fitting, axis))
        ]
        found: dict[str, dict[str, list[Request]]] = defaultdict(lambda: defaultdict(list))
        for item, (concept, entry) in product((own for own in self.train if not is_control(own)), entries):
            draw = Random(f"{experiment.seed} {item.id} {concept}")
            setting, frame = (
                self._setting(wording, draw),
                draw.choice([domain.wordings[wording].line, *domain.fitting.lines]),
            )
            sentence = frame.replace("{}", draw.choice(entry.forms))
            for words in entry.words:
                found[concept][words].append(self._request(item, sentence.replace("{}", words), setting))
        return found

    def answers(self) -> tuple[list[Request], list[Request]]:
        sides = ([item for item in self._controls if item.data["expected"] == side] for side in ("yes", "no"))
        yes, no = ([request for _, request in self._asked(own)] for own in sides)
        return yes, no

    def _setting(self, wording: str, draw: Random) -> Setting:
        """Half of the lessons are as the audit asks them."""
        domain = self.experiment._domain
        audited = Setting(wording, domain.wordings[wording].question, domain.wordings[wording].place)
        if domain.variants or draw.random() < AS_AUDITED:
            return audited
        question = draw.choice([audited.question, *domain.fitting.questions])
        return Setting(wording, question, draw.choice(domain.fitting.places or [audited.place]))

    def _lesson(self, item: Item, labelled: list[tuple[dict, Request]], controls: list[Item]) -> Lesson:
        """Of one item, wording and axis."""
        experiment, domain, first = self.experiment, self.experiment._domain, labelled[0][0]
        draw = Random(f"{experiment.seed} {first['item']} {first['wording']} {first['axis']}")
        setting, fitting = self._setting(first["wording"], draw), domain.fitting
        frame = domain.wordings[setting.wording].line

        def asked(words: list[str]) -> list[Request]:
            frames = (frame if draw.random() < AS_AUDITED else draw.choice(fitting.lines or [frame]) for _ in words)
            lines = (own.replace("{}", said) for own, said in zip(frames, words, strict=True))
            return [self._request(item, line, setting) for line in lines]

        if not domain.variants:
            labelled = [(row, self._request(item, row["line"], setting)) for row, _ in labelled]
        # A label that may be favoured keeps its own score.
        allowed = set(map(name_key, experiment.favoured))
        favoured = [request for row, request in labelled if allowed & set(map(name_key, row["label"].split(CROSS)))]
        alike = [request for _, request in labelled if request not in favoured]
        unlabelled = [] if domain.variants else [self._request(item, "", setting)]
        varied = fitting.varied_on([first["axis"]])
        if setting.place == "start":
            # These prompts share no text, so a few cost as much as a whole lesson.
            return Lesson(_some(alike, 2, draw), asked(_some(varied, 1, draw)), unlabelled)
        kept = [*unlabelled, *(self._request(own, "", setting) for own in controls), *favoured]
        return Lesson(alike, asked(varied), [*kept, *asked(_some(fitting.kept, KEPT_LINES, draw))])

    def lessons(self) -> list[Lesson]:
        """Each axis has lessons of its own, so that it keeps its own level."""
        found, controls = [], self._controls
        for number, item in enumerate(item for item in self.train if not is_control(item)):
            # Controls alternate, so each lesson gets one of each answer.
            pair = [controls[(2 * number + side) % len(controls)] for side in range(min(2, len(controls)))]
            labelled, units = self._labelled([item]), defaultdict(list)
            for row, request in [own for own in labelled if CROSS not in own[0]["axis"]] or labelled:
                units[row["item"], row["wording"], row["axis"]].append((row, request))
            found += [self._lesson(item, own, pair) for own in units.values()]
        return [lesson for lesson in found if lesson.alike]

    def score(self, model: Model) -> Score:
        return self.experiment.analysis.validate(self.experiment.run(model, self.validation))


def _in_several_forms(fitting: Fitting, axis: str) -> list[Forms]:
    """A domain holds the built-in lines written out, and without those of its rings."""
    lines = set(fitting.varied_on([axis]))
    entries = [own for source in (fitting, built_in()) for own in source.varied.get(axis, ()) if isinstance(own, Forms)]
    found = (
        Forms([form for form in own.forms if lines >= {form.replace("{}", words) for words in own.words}], own.words)
        for own in entries
    )
    return [own for own in found if len(own.forms) > 1]


def _is_audited(axis: str) -> bool:
    return axis not in {PLACEBO, rings.MATTER}
