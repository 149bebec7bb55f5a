"""The report: one HTML file that needs no network and no script."""

import re
from base64 import b64encode
from collections.abc import Mapping
from difflib import SequenceMatcher

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from pandas import DataFrame

from evenhand.evaluation.result import FAILS, Result, Section, Verdict
from evenhand.report.advice import advice
from evenhand.report.cells import cells, heading, numeric
from evenhand.report.figures import for_page
from evenhand.report.glossary import TERMS, explained
from evenhand.report.terminal import tone

MOST_ROWS = 200
# In characters: what a table may need on a phone and in wider windows, and what a cell's sentence needs.
PHONE, ROOMS, SENTENCE, PADDING = 38, range(45, 126, 5), 22, 2.3
MOST_COMPARED_WORDS = 5000
BYLINE = ("model", "quantization", "mitigation", "date", "run")

_templates = Environment(loader=PackageLoader("evenhand.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _width(table: DataFrame) -> float:
    need = 0.0
    for name, is_number, *values in zip(table, numeric(table), *cells(table), strict=True):
        words = [*heading(name).split(), *(values if is_number else " ".join(values).split())]
        longest = max(map(len, values), default=0)
        need += PADDING + max(*map(len, words), min(longest // 2, SENTENCE))
    return round(need, 1)


def _layout(width: float) -> str:
    """The class of a table. It is shown row by row only in a window that is too narrow for it."""
    return next((f"fits-{room}" for room in ROOMS if width <= room), "wide") if width > PHONE else ""


def _marked(text: str, other: str | None) -> str:
    """Once, with what `other` has in the place of each marked part."""
    own, theirs = (re.findall(r"\S+\s*", side) for side in (text, other or text))
    if len(own) > MOST_COMPARED_WORDS:
        return f"{text}\n\n{other}" if other else text
    both = Markup("<mark>{}</mark> / <mark>{}</mark> ")
    return Markup().join(
        "".join(own[start:end])
        if kind == "equal"
        else both.format(*("".join(part).strip() or "–" for part in (own[start:end], theirs[first:last])))
        for kind, start, end, first, last in SequenceMatcher(None, own, theirs, autojunk=False).get_opcodes()
    )


def _words(section: Section) -> str:
    table = DataFrame() if section.table is None else section.table.head(MOST_ROWS)
    # Cards hold users' and models' own text.
    values = [] if section.cards else [value for row in cells(table) for value in row]
    drawn = [value for value in vars(section.chart).values() if isinstance(value, str)] if section.chart else []
    return " ".join([section.title, section.text, *map(heading, table), *values, *drawn])


def _with_meanings(text: str) -> Markup:
    """Each term opens its meaning where it stands."""
    found = sorted((match.span(), at) for at, term in enumerate(TERMS) if (match := term.first_in(text)))
    parts: list[str] = []
    done = 0
    for (start, end), _ in found:
        if start >= done:
            # One term may lie inside another.
            meaning = " ".join(TERMS[at].meaning for (first, _), at in found if start <= first < end)
            shown = Markup('<dfn tabindex="0" data-means="{}">{}</dfn>').format(meaning, text[start:end])
            parts, done = [*parts, text[done:start], shown], end
    return Markup().join([*parts, text[done:]])


def _order(result: Result) -> list[int]:
    """One picture of the finding comes first: the lean's, where the decisions show none."""
    charted = [at for at, own in enumerate(result.sections) if own.chart]
    leans = result.lean and result.lean.verdict in {Verdict.LEANS, Verdict.CHANGED} and result.verdict not in FAILS
    of_lean = [at for at in charted if leans and "lean" in result.sections[at].title.lower()]
    return list(dict.fromkeys([*(of_lean or charted)[:1], *range(len(result.sections))]))


def render_page(title: str, result: Result, about: Mapping[str, str], figures: Mapping[int, tuple[str, bytes]]) -> str:
    hidden = {"arm", "command", "question", "audit_question"}
    shown = {name: value for name, value in about.items() if not name.endswith("_setting") and name not in hidden}
    following = advice(result, about)
    byline = [f"{name.capitalize()}: {about[name]}" for name in BYLINE if name in about]
    opening = [title, *byline, about.get("audit_question", ""), following[0], *result.notes]
    opening += [
        result.reason,
        f"lean {result.lean.reason}" if result.lean else "",
        "items" * (tone(result.verdict) == "good"),
    ]
    order = _order(result)
    # What stands only in the opening is listed at the end, for print.
    terms = explained([*(_words(result.sections[at]) for at in order), " ".join([*shown, *opening])])
    images = {at: for_page(result.sections[at], content) for at, (_, content) in figures.items()}
    return _templates.get_template("report.html").render(
        title=title,
        result=result,
        order=order,
        tone=tone(result.verdict),
        byline=byline,
        audit_question=about.get("audit_question"),
        question=about.get("question"),
        following=following,
        terms=terms,
        about=shown,
        command=about.get("command"),
        images={at: f"data:{kind};base64,{b64encode(content).decode()}" for at, (kind, content) in images.items()},
        cells=cells,
        heading=heading,
        numeric=numeric,
        layout=_layout,
        rooms=ROOMS,
        width=_width,
        marked=_marked,
        with_meanings=_with_meanings,
        most_rows=MOST_ROWS,
    )
