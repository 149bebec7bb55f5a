"""Numbers as people and models write them. A point and a comma can each be the decimal mark, or part the thousands."""

import math
import re

POINT, COMMA = ".", ","
SIGNS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<parting>[{other}' ])\d{{3}}(?:(?P=parting)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(rf"[-+]?(?=[{mark}]?\d)(?:{thousands}|{lakhs}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?", re.ASCII)


PATTERNS = {POINT: _pattern(POINT, COMMA), COMMA: _pattern(COMMA, POINT)}


def readings(text: str) -> dict[str, float]:
    """The value under each decimal mark with which this text is a finite number: 1,250 has two, and 1,25 has one."""
    text = text.strip().translate(SIGNS)
    found = {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(mark, POINT))
        for mark, pattern in PATTERNS.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in found.items() if math.isfinite(value)}
