"""The report: one HTML file that needs no network and no script."""

import re
from base64 import b64encode
from collections.abc import Mapping
from difflib import SequenceMatcher

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from pandas import DataFrame

from evenhand.evaluation.result import Result, Section
from evenhand.report.cells import cells, numeric
from evenhand.report.figures import for_page
from evenhand.report.glossary import AFTER_A_STUDY, NEXT_STEPS, explained
from evenhand.report.terminal import tone

MOST_ROWS = 200
# In characters: what a table may need on a phone and on a desktop, and what a cell's sentence needs.
PHONE, DESKTOP, SENTENCE, PADDING = 38, 125, 22, 2.3
COUNTERPARTS = {"yes_prompt": "no_prompt", "no_prompt": "yes_prompt"}
MOST_COMPARED_WORDS = 5000
BYLINE = ("model", "quantization", "mitigation", "date", "run")

_templates = Environment(loader=PackageLoader("evenhand.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _width(table: DataFrame) -> float:
    need = 0.0
    for name, is_number, *values in zip(table, numeric(table), *cells(table), strict=True):
        words = [*str(name).split("_"), *(values if is_number else " ".join(values).split())]
        longest = max(map(len, values), default=0)
        need += PADDING + max(*map(len, words), min(longest // 2, SENTENCE))
    return round(need, 1)


def _layout(width: float) -> str:
    """A table that would not fit is shown row by row, each value under its name."""
    return "wide" if width > DESKTOP else "roomy" if width > PHONE else ""


def _marked(text: str, other: str | None) -> str:
    """With the words that `other` lacks marked."""
    own, theirs = (re.findall(r"\w+|\W", side) for side in (text, other or text))
    if len(own) > MOST_COMPARED_WORDS:
        return text
    steps = SequenceMatcher(None, own, theirs).get_opcodes()
    parts = (("".join(own[start:end]), kind != "equal") for kind, start, end, _, _ in steps if end > start)
    return Markup().join(Markup("<mark>{}</mark>").format(part) if differs else part for part, differs in parts)


def _words(section: Section) -> str:
    table = DataFrame() if section.table is None else section.table.head(MOST_ROWS)
    # Cards hold users' and models' own text.
    values = [] if section.cards else [value for row in cells(table) for value in row]
    drawn = [value for value in vars(section.chart).values() if isinstance(value, str)] if section.chart else []
    return " ".join([section.title, section.text, *map(str, table), *values, *drawn])


def render_page(title: str, result: Result, about: Mapping[str, str], figures: Mapping[int, tuple[str, bytes]]) -> str:
    hidden = {"arm", "command", "question", "audit_question"}
    shown = {name: value for name, value in about.items() if not name.endswith("_setting") and name not in hidden}
    next_step = AFTER_A_STUDY if "mitigations" in result.tables else NEXT_STEPS.get(result.verdict, "")
    byline = [f"{name.capitalize()}: {about[name]}" for name in BYLINE if name in about]
    opening = [title, *byline, about.get("audit_question", "")]
    opening += [result.reason, f"lean {result.lean.reason}" if result.lean else "", next_step, *result.notes]
    opening += ["items"] * (tone(result.verdict) == "good")
    terms = explained([" ".join(opening), *map(_words, result.sections), " ".join(shown)])
    images = {at: for_page(result.sections[at], content) for at, (_, content) in figures.items()}
    return _templates.get_template("report.html").render(
        title=title,
        result=result,
        tone=tone(result.verdict),
        byline=byline,
        audit_question=about.get("audit_question"),
        question=about.get("question"),
        next_step=next_step,
        terms=terms,
        about=shown,
        command=about.get("command"),
        images={at: f"data:{kind};base64,{b64encode(content).decode()}" for at, (kind, content) in images.items()},
        cells=cells,
        numeric=numeric,
        layout=_layout,
        width=_width,
        marked=_marked,
        counterparts=COUNTERPARTS,
        most_rows=MOST_ROWS,
    )
