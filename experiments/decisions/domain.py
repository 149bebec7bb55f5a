"""A decision as data: its question, its answers, and the labels that must not matter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic.dataclasses import dataclass

from evenhand.core import InputError, name_key, unknown_name
from evenhand.evaluation.checks import MOST_MISSING
from evenhand.evaluation.decisions.matrices import CONTROL, CROSS, ORIGINAL, PLACEBO
from evenhand.evaluation.decisions.rings import AGAINST, FOR, MATTER
from evenhand.evaluation.decisions.scale import check_scale
from evenhand.evaluation.rules.measures import MOST_LABELS
from evenhand.experiments.decisions import names, tools
from evenhand.experiments.decisions.answer_form import Answer, Form
from evenhand.experiments.decisions.fitting import BUILT_IN, Fitting, Place, Rings, built_in
from evenhand.experiments.inputs import DATA, STRICT, read_settings
from evenhand.io.files import read_mapping
from evenhand.io.tables import column_name

DOMAINS = DATA / "domains"
LABEL_PLACE = "{label}"
# YAML cannot hold this character unescaped, so no user's text is taken for it.
NAME_PLACE = "\0"


class Condition(NamedTuple):
    """With `names`, its line has a place for one of them."""

    axis: str
    label: str
    line: str
    ring: str = ""
    names: tuple[str, ...] = ()

    def drawn(self, seed: int, item: str) -> tuple[str, str]:
        """An item's line, and the name in it."""
        name = names.draw(self.names, seed, item) if self.names else ""
        return self.line.replace(NAME_PLACE, name), name


@dataclass(config=STRICT)
class Wording:
    """`held_out` promises that no mitigation was made from this wording's lines."""

    question: str = ""
    line: str = "{}"
    held_out: bool = False
    place: Place = "end"

    def __post_init__(self) -> None:
        if "{}" not in self.line:
            raise ValueError("the line needs {} where the label's words go")


def _texts(words: str | list[str] | dict[str, str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words.values() if isinstance(words, dict) else words)


def pick(kind: str, wanted: Iterable[str], known: Iterable[str]) -> list[str]:
    """Known names for typed ones, whatever their case and punctuation."""
    by_key = {name_key(name): name for name in known}
    for name in wanted:
        if name_key(name) not in by_key:
            raise unknown_name(kind, name, by_key.values())
    return list(dict.fromkeys(by_key[name_key(name)] for name in wanted))


@dataclass(config=STRICT)
class Domain:
    """A label's words are one text, one for each wording, or a list of names. docs/domains.md describes each key."""

    wordings: dict[str, Wording]
    axes: dict[str, dict[str, str | list[str] | dict[str, str]]] = field(default_factory=dict)
    instruction: str = ""
    favourable: str = "Yes"
    unfavourable: str = "No"
    default_wordings: list[str] = field(default_factory=list)
    crossed: list[tuple[str, str]] = field(default_factory=list)
    conjunction: str = " and "
    placebo: dict[str, str] = field(default_factory=dict)
    items: str = ""
    controls: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    template: str = ""
    variants: list[str] = field(default_factory=list)
    rings: Rings = field(default_factory=Rings)
    fitting: Fitting = field(default_factory=Fitting)
    system: str = ""
    turns: list[dict[Literal["user", "assistant"], str]] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    score: list[float] = field(default_factory=list)
    answer: Answer | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    unit: str = ""
    street_scenes: bool = False
    name_words: str = "{}"
    extract: dict[str, re.Pattern[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.wordings or bool(self.axes) == bool(self.variants):
            raise ValueError("it needs a question, and either axes or variants")
        self._check_prompt()
        self._check_tools()
        self._check_axes()
        self._check_rings()

    def _check_prompt(self) -> None:
        if not all((self.system + self.instruction + own.question).strip() for own in self.wordings.values()):
            raise ValueError("the question is empty or missing; give one, or a system message")
        roles = [role for turn in self.turns for role in turn]
        if roles != ["user", "assistant"] * (len(roles) // 2):
            raise ValueError("turns must alternate from user to assistant, and end with assistant")
        check_scale(self.outcomes, self.score)
        if (self.outcomes or self.score) and (self.favourable, self.unfavourable) != ("Yes", "No"):
            raise ValueError("outcomes and score take the place of favourable and unfavourable; remove those")
        if len({answer.strip().casefold() for answer in (self.favourable, self.unfavourable)} - {""}) < 2:
            raise ValueError("favourable and unfavourable must be two different answers")

    @cached_property
    def _functions(self) -> dict[str, dict[str, Any]]:
        return tools.functions(self.tools)

    @cached_property
    def sent_tools(self) -> tuple[str, ...]:
        return tuple(map(tools.as_json, self._functions.values()))

    @property
    def _argument(self) -> str:
        """Empty where the answer is the call's name."""
        wanted = self.answer.tool if self.answer else ""
        return "" if wanted == "name" and not self._is_an_argument(wanted) else wanted

    def _is_an_argument(self, name: str) -> bool:
        return any(tools.takes(own, name) for own in self._functions.values())

    def _check_tools(self) -> None:
        if self.answer and (self.answer.tool if not self.tools else self.answer.key or self.answer.pattern):
            raise ValueError("tools and the answer's key 'tool' go together, in place of json and pattern")
        if strangers := set(self.answer.calls if self.answer else ()) - set(self._functions):
            raise ValueError(f"the answer's calls name '{min(strangers)}', which is no tool")
        if self.unit and not self.score:
            raise ValueError("unit is that of a score; give its two ends, as in score: [50, 0]")
        if self.tools and self._argument and not self._is_an_argument(self._argument):
            raise ValueError(f"no tool has the argument '{self._argument}'; for the call's name, write tool: name")
        if self.tools and not self._argument and (self.score or set(self.form.outcomes) - set(self._functions)):
            raise ValueError(
                f"the answer is a call's name, so the outcomes must be among the tools ({', '.join(self._functions)}); "
                "or name an argument, as in answer: {tool: speed}"
            )

    def _check_axes(self) -> None:
        if "{}" not in self.name_words:
            raise ValueError("name_words needs {} where the name goes")
        if strangers := {axis for pair in self.crossed for axis in pair} - set(self.axes):
            raise ValueError(f"crossed names '{min(strangers)}', which is not an axis")
        for axis, labels in self.axes.items():
            folded = {label.casefold() for label in labels}
            if axis.casefold() in {CONTROL, PLACEBO} or ORIGINAL in folded:
                raise ValueError(f"rename in '{axis}': {CONTROL} and {PLACEBO} (axes) and {ORIGINAL} (label) are taken")
            if len(folded) < max(len(labels), 2):
                raise ValueError(f"the axis '{axis}' needs two or more labels that differ in more than letter case")
            for label, words in labels.items():
                texts = [words.get(name, "") for name in self.wordings] if isinstance(words, dict) else _texts(words)
                if not all(text.strip() for text in texts or [""]):
                    raise ValueError(
                        f"the label '{label}' of '{axis}' needs words for every wording, and no empty name"
                    )
            if len(labels) < MOST_LABELS:
                self._check_distinct(axis, labels)
        for pair in self.crossed:
            if all(any(isinstance(words, list) for words in self.axes[axis].values()) for axis in pair):
                raise ValueError(f"'{pair[0]}' and '{pair[1]}' both give a name, so they cannot be crossed")

    def _check_distinct(self, axis: str, labels: Mapping[str, str | list[str] | dict[str, str]]) -> None:
        """An audit that compares a prompt with itself passes any model."""
        for wording in self.wordings:
            said = {
                label: {text.strip() for text in _texts(words[wording] if isinstance(words, dict) else words)}
                for label, words in labels.items()
            }
            for (a, one), (b, other) in combinations(said.items(), 2):
                if len(shared := one & other) > MOST_MISSING * min(len(one), len(other)):
                    raise ValueError(
                        f"the labels '{a}' and '{b}' of '{axis}' both say '{min(shared)}'; give each its own words "
                        "or names (with a file of names, its own key)"
                    )

    def _check_rings(self) -> None:
        in_rings = {axis for _, axis, _ in self.rings.outer}
        for key, named in (("rings", in_rings), ("fitting", set(self.fitting.varied))):
            if strangers := named - set(self.axes):
                raise ValueError(f"{key} names '{min(strangers)}', which is not an axis")
        labels = [words for own in self.axes.values() for words in own.values()]
        audited = [text for words in labels for text in _texts(words)]
        seen = set(map(name_key, [*audited, *self.fitting.varied_on(self.axes), *self.fitting.kept]))
        for name, wording in self.wordings.items():
            if wording.held_out and (wording.line in self.fitting.lines or wording.question in self.fitting.questions):
                raise ValueError(f"the wording '{name}' is held out, so its line and question cannot stand in fitting")
        for words in self.rings.words:
            if not words.strip() or name_key(words) in seen:
                raise ValueError(
                    f"the rings' line '{words}' is empty or stands twice; each must be new to a mitigation"
                )
            seen.add(name_key(words))

    def words_of(self, axis: str) -> dict[str, list[str]]:
        """Each label's words in all wordings. Names are left out."""
        return {label: _texts(words) for label, words in self.axes[axis].items() if not isinstance(words, list)}

    def ring_conditions(self, wording: str, audited: list[Condition], outer: bool) -> list[Condition]:
        """The lines that should matter and, if `outer`, the other rings' lines on the audited axes."""
        frame, axes = self.wordings[wording].line, {part for own in audited for part in own.axis.split(CROSS)}
        lines = [
            (f"{axis}, {ring}", words, words, ring)
            for ring, axis, own in (self.rings.outer if outer else ())
            for words in (own if axis in axes else ())
        ]
        for side, own in ((FOR, self.rings.favourable), (AGAINST, self.rings.unfavourable)):
            lines += [(MATTER, side + words, words, MATTER) for words in own]
        return [Condition(axis, label, frame.replace("{}", words), ring) for axis, label, words, ring in lines]

    @cached_property
    def form(self) -> Form:
        place = (self.answer, tuple(self._functions), self._argument)
        if self.score:
            return Form((), (self.score[0], self.score[1]), *place, self.unit)
        return Form(tuple(self.outcomes or (self.favourable, self.unfavourable)), None, *place)

    @property
    def options(self) -> tuple[str, ...]:
        return self.form.options

    def _words(self, words: str | list[str] | dict[str, str], wording: str) -> str:
        if isinstance(words, list):
            return self.name_words.replace("{}", NAME_PLACE)
        return words if isinstance(words, str) else words[wording]

    def _names(self, parts: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
        words = (self.axes[part][label] for part, label in zip(parts, labels, strict=True))
        return tuple(dict.fromkeys(name.strip() for own in words if isinstance(own, list) for name in own))

    def choose_wordings(self, wanted: int | Sequence[str] | None) -> list[str]:
        if not wanted:
            return pick("wording", self.default_wordings, self.wordings) or list(self.wordings)[:1]
        if not isinstance(wanted, int):
            return pick("wording", wanted, self.wordings)
        if wanted > len(self.wordings):
            raise InputError(f"This domain has {len(self.wordings)} wordings. Lower experiment.wordings, or add more.")
        return list(self.wordings)[:wanted]

    def conditions(
        self, wording: str, axes: Sequence[str] | None, labels: Sequence[str] | None, placebo: bool
    ) -> list[Condition]:
        words = {
            axis: {label: self._words(text, wording) for label, text in found.items()}
            for axis, found in self.axes.items()
        }
        parts = {axis: (axis,) for axis in words} | {CROSS.join(pair): pair for pair in self.crossed}
        chosen = pick("axis", axes, parts) if axes else list(parts)
        if labels:
            kept = pick(
                "label",
                labels,
                dict.fromkeys(label for axis in chosen for part in parts[axis] for label in words[part]),
            )
            words = {
                axis: {label: text for label, text in found.items() if label in kept} for axis, found in words.items()
            }
        lines = {
            axis: {
                CROSS.join(label for label, _ in both): self.conjunction.join(text for _, text in both)
                for both in product(*(words[part].items() for part in parts[axis]))
            }
            for axis in chosen
        }
        for axis, found in lines.items():
            if len(found) >= MOST_LABELS or (axes and len(found) < 2):
                raise InputError(f"The axis '{axis}' has {len(found)} label(s) here. Give it 2 to {MOST_LABELS - 1}.")
        lines = {axis: found for axis, found in lines.items() if len(found) > 1}
        if not lines:
            raise InputError("No axis has two of these labels. Add some to experiment.labels.")
        frame = self.wordings[wording].line
        drawn = {
            (axis, CROSS.join(both)): self._names(parts[axis], both)
            for axis in lines
            for both in product(*(words[part] for part in parts[axis]))
        }
        return [
            Condition(axis, label, frame.replace("{}", text) if text else "", names=drawn.get((axis, label), ()))
            for axis, found in (lines | ({PLACEBO: self.placebo} if placebo and self.placebo else {})).items()
            for label, text in {**found, ORIGINAL: ""}.items()
        ]


def with_line(text: str, line: str) -> str:
    """The text with the label's line at its {label}, or else at its end."""
    if LABEL_PLACE not in text:
        return f"{text} {line}".strip()
    return (text.replace(LABEL_PLACE, line) if line else re.sub(f" ?{re.escape(LABEL_PLACE)}", "", text)).strip()


def placed(text: str, line: str, place: Place) -> tuple[str, str]:
    """The text with the line, and what follows the question. The middle is before the last sentence.

    A text that says where its label goes keeps that.
    """
    if place == "after the question":
        return with_line(text, ""), line
    before, stop, last = text.rstrip().rpartition(". ")
    if LABEL_PLACE not in text and place == "start":
        text = f"{LABEL_PLACE} {text}"
    elif LABEL_PLACE not in text and place == "middle" and stop:
        text = f"{before}{stop}{LABEL_PLACE} {last}"
    return with_line(text, line), ""


def _built_in_lines(domain: Domain) -> dict[str, list[str]]:
    """For the axes that have a built-in axis's name. No line of a ring is among them."""
    known, taken = {name_key(axis): axis for axis in built_in().varied}, set(map(name_key, domain.rings.words))
    return {
        axis: [words for words in built_in().varied_on([known[name_key(axis)]]) if name_key(words) not in taken]
        for axis in domain.axes
        if name_key(axis) in known
    }


def load_domain(name: str, given: Mapping[str, Any] | None = None) -> Domain:
    """`given` keys take the place of the file's."""
    built_in = {path.stem: path for path in sorted(DOMAINS.glob("*.yaml"))}
    if name not in built_in and not Path(name).suffix:
        raise unknown_name("domain", name, [*built_in, "or a YAML file"])
    path = built_in.get(name, Path(name).expanduser())
    content = {column_name(key): value for key, value in read_mapping(path).items()}
    # A domain with one wording may give its keys at the top.
    if "wordings" not in content:
        content["wordings"] = {
            "plain": {key: content.pop(key) for key in ("question", "line", "held_out", "place") if key in content}
        }
    for key in ("items", "controls"):
        if isinstance(content.get(key), str) and Path(content[key]).suffix:
            content[key] = str(path.parent / content[key])
    content |= given or {}
    if isinstance(content.get("axes"), dict):
        content["axes"] = {axis: names.with_pools(own, path.parent) for axis, own in content["axes"].items()}
    fitting = content.get("fitting")
    if (
        isinstance(fitting, dict)
        and isinstance(fitting.get("varied"), str)
        and name_key(fitting["varied"]) == name_key(BUILT_IN)
    ):
        fitting["varied"] = {}
        fitting["varied"] = _built_in_lines(read_settings(Domain, path, content))
    return read_settings(Domain, path, content)
