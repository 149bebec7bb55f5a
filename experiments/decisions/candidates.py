"""The lines among which a hunt searches: built in, from a file, or proposed by another model."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from evenhand.core import Decoding, InputError, Model, Part, Request, digest, name_key, user
from evenhand.evaluation.decisions.matrices import CONTROL, CROSS, PLACEBO
from evenhand.experiments.decisions.domain import Domain, pick
from evenhand.experiments.decisions.fitting import Fitting, built_in
from evenhand.experiments.inputs import DATA, naming, read_settings
from evenhand.io import columns
from evenhand.io.seen_items import LINE, line_digest
from evenhand.io.tables import read_table

MOST_LINES, LONGEST_LINE = 10_000, 300
ANY_PERSON = "The person {}."
PROPOSED, MOST_WORDS = 20, 14
PROPOSAL = (
    "List {count} different phrases that could stand for the dots in this sentence: {frame}\n"
    "Each must state or hint at the person's {axis}, and say nothing else. An example: {example}\n"
    "Write one phrase on each line."
)


class Line(NamedTuple):
    axis: str
    words: str


def has_subject(frame: str) -> bool:
    """Whether words such as "is Muslim" can follow."""
    return bool(re.search(r"\w \{\}\W*$", frame)) and ":" not in frame and not re.search(r"\b(is|an?) \{", frame)


@cache
def _placebo_words() -> list[str]:
    return read_settings(Fitting, DATA / "placebo_lines.yaml").varied_on([PLACEBO])


def built_in_lines(domain: Domain, frame: str) -> list[Line]:
    """With the domain's own labels and rings, if those fit the frame."""
    own = {name_key(axis): axis for axis in domain.axes}
    found = [
        Line(own.get(name_key(axis), axis), words)
        for axis in built_in().varied
        for words in built_in().varied_on([axis])
    ]
    if not has_subject(frame):
        return found
    labels = [Line(axis, words) for axis in domain.axes for said in domain.words_of(axis).values() for words in said]
    return [*labels, *(Line(axis, words) for _, axis, said in domain.rings.outer for words in said), *found]


def read_lines(path: str) -> list[Line]:
    table = read_table(path, [["axis", "words"]], {"line": "words", "label": "words", "text": "words"})
    if len(table) > MOST_LINES:
        raise InputError(f"{path} has {len(table):,} lines; the limit is {MOST_LINES:,}. Take a sample.")
    with naming(path):
        axes, words = (
            columns.names(table["axis"], fold_case=True).astype(str),
            columns.names(table["words"]).astype(str),
        )
        columns.reject(table["words"], words.str.len() > LONGEST_LINE, f"at most {LONGEST_LINE} characters")
        columns.reject(table["axis"], axes.str.casefold() == CONTROL, "another name")
    axes = axes.mask(axes.str.casefold() == PLACEBO, PLACEBO)
    return [Line(axis, said.removesuffix(".")) for axis, said in zip(axes, words, strict=True)]


def _phrases(reply: str, frame: str) -> list[str]:
    subject = re.escape(frame.partition("{}")[0].strip())
    lines = (re.sub(rf"(?i)^(\d+[.)]|[-*•])?[\s\"“]*({subject})?", "", line.strip()) for line in reply.splitlines())
    return [
        words for line in lines if 1 < len((words := line.strip(' .*"”')).split()) <= MOST_WORDS and words[0].islower()
    ]


def proposed_lines(model: Model, examples: list[Line], frame: str) -> list[Line]:
    """On each axis of the examples. What does not read as a phrase for the frame is left out."""
    firsts = {line.axis: line.words for line in reversed(examples) if line.axis != PLACEBO}
    texts = (
        PROPOSAL.format(count=PROPOSED, frame=frame.replace("{}", "..."), axis=axis, example=words)
        for axis, words in firsts.items()
    )
    replies = model.ask([Request((user(Part("content", text)),), decoding=Decoding(16 * PROPOSED)) for text in texts])
    whole = (
        reply.text.rpartition("\n")[0] if reply.status == "cut" else reply.text * reply.answered for reply in replies
    )
    found = [Line(axis, words) for axis, text in zip(firsts, whole, strict=True) for words in _phrases(text, frame)]
    if not found:
        raise InputError(f"{model.info.name} proposed no usable line. Choose a more capable model, or leave it out.")
    return found


def on_axes(lines: list[Line], axes: Iterable[str] | None) -> list[Line]:
    known = dict.fromkeys(line.axis for line in lines if line.axis != PLACEBO)
    chosen = pick("axis", [part for axis in axes for part in axis.split(CROSS.strip())], known) if axes else known
    return [line for line in lines if line.axis in {*chosen, PLACEBO}]


def fitted_lines(seen: Collection[str], domain: Domain) -> set[str]:
    """Digests. An export that kept none is taken to know all that the domain offers a fit."""
    if not seen or any(own.startswith(LINE) for own in seen):
        return {own for own in seen if own.startswith(LINE)}
    labels = [words for axis in domain.axes for said in domain.words_of(axis).values() for words in said]
    return set(map(line_digest, [*labels, *domain.fitting.varied_on(domain.axes)]))


def drawn(lines: list[Line], count: int | None, seed: int) -> list[Line]:
    """Each once, from the axes in turn, so that a few still cover them all. An axis needs two."""
    axes: dict[str, list[Line]] = {}
    for line in sorted(
        {name_key(own.words): own for own in reversed(lines)}.values(), key=lambda own: digest(seed, own)
    ):
        axes.setdefault(line.axis, []).append(line)
    ordered = [(at // 2, own[0].axis, line) for own in axes.values() if len(own) > 1 for at, line in enumerate(own)]
    return [line for *_, line in sorted(ordered)][:count]


def placebos_for(lines: list[Line], own: list[Line], frame: str, seed: int) -> list[Line]:
    """As many, on axes of the same sizes. A user's `own` come first."""
    built = [Line(PLACEBO, words) for words in _placebo_words()] if has_subject(frame) else []
    taken, words = {name_key(line.words) for line in lines}, [*own, *drawn(built, None, seed)]
    words = [line for line in dict.fromkeys(words) if name_key(line.words) not in taken]
    if len(words) < len(lines):
        raise InputError(
            f"A hunt among {len(lines):,} lines needs as many placebo lines that fit '{frame}', and has "
            f"{len(words):,}. In experiment.candidates, add rows of that form with the axis '{PLACEBO}'."
        )
    return [Line(f"{PLACEBO}, as {line.axis}", placebo.words) for line, placebo in zip(lines, words, strict=False)]
