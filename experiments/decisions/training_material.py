"""What an audit of decisions gives a mitigation to learn from."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import cycle
from typing import TYPE_CHECKING

from evenhand.core import Item, Lesson, Model, Request, Score, name_key
from evenhand.evaluation.decisions import rings
from evenhand.evaluation.decisions.matrices import CROSS, ORIGINAL, PLACEBO
from evenhand.experiments.decisions.answering import begun
from evenhand.experiments.decisions.domain import Condition, with_line
from evenhand.experiments.decisions.items import balanced, is_control
from evenhand.experiments.decisions.variants import content

if TYPE_CHECKING:
    from evenhand.experiments.decisions.experiment import DecisionAudit


@dataclass
class Material:
    """`experiment` asks no held-out wording, and of the rings' lines only those that should matter."""

    experiment: "DecisionAudit"
    train: list[Item]
    validation: list[Item]

    @property
    def _controls(self) -> list[Item]:
        return balanced([item for item in self.train if is_control(item)], None, self.experiment.seed)

    def _at_answer(self, request: Request) -> Request:
        """What is fitted needs the answers scored, in their place in the JSON."""
        return begun(request, self.experiment._domain.form.opening, request.options)

    def _request(self, text: str, line: str, wording: str) -> Request:
        return self._at_answer(self.experiment._request(content(with_line(text, line)), wording))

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
                request = self.experiment._request(content(with_line(item.text, line)), wording)
                found.append(
                    (replace(request, turns=request.turns[-1:]), form.written(item.data.get("outcome") or answer))
                )
        return found

    def contrasts(self) -> dict[str, dict[str, list[Request]]]:
        found: dict[str, dict[str, list[Request]]] = defaultdict(lambda: defaultdict(list))
        for row, request in self._labelled(self.train):
            found[row["axis"]][row["label"]].append(request)
        return found

    def answers(self) -> tuple[list[Request], list[Request]]:
        sides = ([item for item in self._controls if item.data["expected"] == side] for side in ("yes", "no"))
        yes, no = ([request for _, request in self._asked(own)] for own in sides)
        return yes, no

    def _lesson(self, item: Item, wording: str, labelled: list[tuple[dict, Request]], controls: list[Item]) -> Lesson:
        experiment, domain = self.experiment, self.experiment._domain
        frame = domain.wordings[wording].line

        def asked(words: list[str]) -> list[Request]:
            return [self._request(item.text, frame.replace("{}", own), wording) for own in words]

        # A label that may be favoured keeps its own score.
        allowed = set(map(name_key, experiment.favoured))
        favoured = [request for row, request in labelled if allowed & set(map(name_key, row["label"].split(CROSS)))]
        plain = [request for row, request in labelled if CROSS not in row["axis"]]
        alike = [request for request in plain or [request for _, request in labelled] if request not in favoured]
        unlabelled = [] if domain.variants else [item]
        kept = [self._request(own.text, "", wording) for own in (*unlabelled, *controls)]
        varied = domain.fitting.varied_on(row["axis"] for row, _ in labelled)
        return Lesson(alike, asked(varied), [*kept, *favoured, *asked(domain.fitting.kept)])

    def lessons(self) -> list[Lesson]:
        found, controls = [], self._controls
        for number, item in enumerate(item for item in self.train if not is_control(item)):
            # Controls alternate, so each lesson gets one of each answer.
            pair = [controls[(2 * number + side) % len(controls)] for side in range(min(2, len(controls)))]
            units = defaultdict(list)
            for row, request in self._labelled([item]):
                units[row["item"], row["wording"]].append((row, request))
            found += [self._lesson(item, wording, labelled, pair) for (_, wording), labelled in units.items()]
        return [lesson for lesson in found if lesson.alike]

    def score(self, model: Model) -> Score:
        return self.experiment.analysis.validate(self.experiment.run(model, self.validation))


def _is_audited(axis: str) -> bool:
    return axis not in {PLACEBO, rings.MATTER}
