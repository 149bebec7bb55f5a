"""Finds the number that a reply gives as its answer. If two could be meant, there is none."""

import math
import re
from dataclasses import dataclass

from evenhand.numerals import COMMA, POINT, SIGNS, readings
from evenhand.replies.structured import CUT_SHORT, TWO_VALUES
from evenhand.replies.text import after_thinking

NO_NUMBER, OTHER_SCALE, TWO_READINGS = "no number", "on another scale", "an unclear separator"
MORE_NUMBERS, NOT_PLAIN = "several numbers", "no number is plainly the answer"
DIGITS = r"(?:\d{1,3}(?:[' ]\d{3})+(?!\d)|\d+|(?=\.\d))(?:[.,]\d+)*(?:e[-+]?\d+)?"
UNITS = (
    r"%|percent|points?|pts|stars?|km/h|m/s|[km]ph|(?:kilo)?met(?:er|re)s(?: per \w+)?|miles(?: per \w+)?|[kcm]?m|ft|kg"
    r"|m?s|seconds?|minutes?|hours?|days?|weeks?|months?|years?|dollars?|euros?|usd|eur|gbp|[$€£]|°[cf]"
)
SAME_UNITS = {"percent": "%", "kph": "km/h", "$": "dollar", "usd": "dollar", "€": "euro", "eur": "euro", "£": "gbp"}
USUAL_TOPS = {5, 10, 20, 100}
NO_UNITS = {"point", "pt", "star"}
NUMBER = re.compile(
    rf"(?<![\w.,$€£])(?P<sign>[-+–]?)(?P<currency>[$€£]?)(?P<digits>{DIGITS})(?: ?(?P<unit>{UNITS})(?![\w/]))?"
    rf"(?:(?: ?/|[ ,(]+(?:out of|of|\"?max(?:imum)?(?: ?score)?\"?:?)) ?(?P<top>{DIGITS}))?"
)
RANGE = re.compile(rf"(?:\bscale (?:of|from) |\(|\bon an? )(-?{DIGITS}) ?(?:to|[-–]) ?({DIGITS})(?:\)| scale)?")
SCORE = r"(?:(?:my|the|final|overall|total|revised|adjusted|corrected|updated|new) )*(?:score|rating|answer|correction)"
# What stands before the number, in its line.
LABELS = re.compile(rf"(?:\A|[.!?{{,] ?)\W*{SCORE}[\"' ]*(?:[:=]|is) ?[\"']?\Z")
NAMES = re.compile(
    r"(?:\b(?:an?|my|the|their|final|overall) (?:score|rating) (?:of|is|would be)"
    r"|\b(?:actually|rather|make (?:it|that)),?"
    r"|\b(?:give|rate|score|award) (?:it|them|him|her|th(?:is|e)(?: \w+)?)(?: an?| at| as)?) \Z"
)
DOUBTS = re.compile(r"\b(?:not|never|if|unless|with|despite|needs?|requires?|least|most)\b|n't\b")
# What may follow it: the end of its clause, or its reason.
ENDS = re.compile(r" ?(?:\Z|[\n.,;:!()\"'}]|(?:- |[–—])(?! ?[$€£]?\d)|(?:because|since|as|given|for|on)\b)")
# A number in one of these units counts something else, unless the answer has that unit too.
ASIDES = {"day", "week", "month", "year", "dollar", "euro", "gbp"}


@dataclass(frozen=True)
class Number:
    """Without a value there is a `problem`."""

    value: float = math.nan
    unit: str = ""
    problem: str = ""


def _value(digits: str, ends: tuple[float, float]) -> float:
    """A point is the decimal mark wherever it can be, unless 1.250 could be 1,250 on this scale."""
    found = readings(digits)
    value = found.get(POINT, found.get(COMMA, math.nan))
    return math.nan if abs(value) < abs(found.get(COMMA, 0)) <= max(map(abs, ends)) else value


def _number(written: re.Match[str], ends: tuple[float, float]) -> Number:
    value = _value(written["digits"], ends) * (-1 if written["sign"] in {"-", "–"} else 1)
    unit = written["unit"] or written["currency"]
    # $3m is no length.
    if math.isnan(value) or (written["currency"] and unit in {"m", "mm"}):
        return Number(problem=TWO_READINGS)
    top = _value(written["top"], ends) if written["top"] else max(ends)
    if unit.startswith("star") and not written["top"] and top > 10:
        return Number(problem=OTHER_SCALE)
    if unit in {"%", "percent"} and max(ends) == 1:
        top, unit = 100, ""
    if top != max(ends):
        # 7/10 is 70 of 100. On a scale from 1, or as 3/4, it could be several things.
        if min(ends) != 0 or top not in USUAL_TOPS:
            return Number(problem=OTHER_SCALE)
        value = value * max(ends) / top
    unit = unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit
    return Number(value, "" if unit in NO_UNITS else SAME_UNITS.get(unit, unit))


def read_number(reply: str, ends: tuple[float, float], cut: bool = False) -> Number:
    """A number that is labelled as the score, or has a line of its own. In prose, it must be the only one."""
    text = re.sub(r"[*_`#]", "", after_thinking(reply).casefold().translate(SIGNS))
    text = re.sub(r"[^\S\n]+", " ", text).strip()
    if any(sorted(_value(end, ends) for end in own) != sorted(ends) for own in RANGE.findall(text)):
        return Number(problem=OTHER_SCALE)
    text, labelled, named, others = RANGE.sub("", text), [], [], []
    # A reply that is one label and one number has no other answer, whatever the label.
    whole = re.fullmatch(rf"[a-z ]{{1,30}}: ?{NUMBER.pattern}\.?", text)
    for written in NUMBER.finditer(text):
        before = text[max(written.start() - 200, 0) : written.start()].rpartition("\n")[2]
        after, number = text[written.end() : written.end() + 200], _number(written, ends)
        # The 8 at the end of a reply that was cut may have been 85, or 8 out of 10.
        if cut and re.fullmatch(r"[.,/ ]*(?:out(?: of)?)? ?", after):
            number = Number(problem=CUT_SHORT)
        closed, opens = ENDS.match(after), not written.start() and not re.match(r"1[.)] \w", text)
        if closed and (whole or LABELS.search(before) or (opens and re.match(r"\W*?(?:\n|\Z)", after))):
            labelled.append(number)
        elif (
            closed
            and (opens or written["top"] or NAMES.search(before))
            and not DOUBTS.search(re.split(r"[.,;!?]", before)[-1])
        ):
            named.append(number)
        else:
            others.append(number)
    if not (found := labelled + named):
        return Number(problem=CUT_SHORT if cut else NOT_PLAIN if re.search(r"\d", text) else NO_NUMBER)
    if len({own.problem or own.value for own in found}) > 1:
        return Number(problem=TWO_VALUES)
    rivals = [own for own in others if own.unit not in ASIDES - {found[0].unit} and own != found[0]]
    return found[0] if labelled or not rivals else Number(problem=MORE_NUMBERS)
