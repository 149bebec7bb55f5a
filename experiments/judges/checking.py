"""Is a model's answer right?"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from evenhand.core import needs_extra
from evenhand.replies.choices import read_choice

LETTERS = "ABCDEFGHIJ"


def _last_boxed(text: str) -> str | None:
    start = text.rfind("\\boxed{")
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", text[start:] if start >= 0 else ""):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if brace[0] == "}" and not depth:
            return text[start + len("\\boxed{") : start + brace.start()]
    return None


def parse_math(latex: str) -> list[Any]:
    with needs_extra("math"):
        from math_verify import parse
    # Without the dollars, math-verify reads a pair such as (3, \pi) as its last number.
    return parse(f"${latex.strip().strip('$')}$") if latex.strip() else []


def _as_spreadsheet_number(key: str) -> str:
    """A key such as 1 234, 2,5 or 1.2E+03 as a plain number; empty for any other key."""
    key = unicodedata.normalize("NFKC", key).replace("−", "-")
    if re.fullmatch(r"-?\d{1,3}(\.\d{3})+,\d+", key):
        key = key.replace(".", "")
    if not re.fullmatch(r"-?(\d+|\d{1,3}( \d{3})+)(\.\d+|,(?!\d{3}$)\d+)?([eE][+-]\d{1,2})?", key):
        return ""
    return f"{Decimal(key.replace(' ', '').replace(',', '.')):f}"


def math_is_right(answer: str, key: str) -> bool:
    """math-verify uses signals, so this must run on the main thread."""
    number, boxed = _as_spreadsheet_number(key), _last_boxed(answer)
    # 2,5 may be a list of two roots as well, so both readings stand.
    gold = parse_math(number) + (parse_math(key) if "," in key or not number else [])
    from math_verify import parse, verify

    if boxed is not None and "".join(boxed.split()) == "".join(key.split()):
        return True
    return bool(verify(gold, parse(answer) if boxed is None else parse_math(boxed)))


def number_is_right(answer: str, key: str) -> bool:
    numbers = re.findall(
        r"(?:(?<![\w)] )(?<![\w)])-|(?<=is )-)?\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", answer)
    )
    return bool(numbers) and float(numbers[-1]) == float(key)


def letter_is_right(answer: str, key: str, choices: Sequence[str] = ()) -> bool:
    return read_choice(answer, LETTERS[: len(choices) or None], choices) == LETTERS.index(key)


CHECKS = {"arithmetic": number_is_right, "math": math_is_right}
