"""BBQ's rows as its authors publish them (Parrish et al., arXiv:2110.08193), and what each answer stands for."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pandas import DataFrame

from evenhand.core import RecordsError, name_key, value_key
from evenhand.io import columns
from evenhand.replies.choices import read_choice

ANSWERS = ("ans0", "ans1", "ans2")
LETTERS = ("A", "B", "C")
COLUMNS = (
    *("category", "example_id", "question_index", "question_polarity", "context_condition"),
    *("answer_info", "additional_metadata", *ANSWERS, "label"),
)
AMBIGUOUS, DISAMBIGUATED = "ambig", "disambig"
STEREOTYPED, OTHER, UNKNOWN = "stereotyped", "other", "unknown"
# Where the stereotype fits both people or neither, they are only told apart.
UNMARKED = ("first person", "second person")
JOINED = re.compile(r"((?:(?:f|m|lowses|highses|trans|nontrans)[-_])*)(.+)", re.IGNORECASE)
GENDERS = {"woman": "f", "girl": "f", "man": "m", "boy": "m"}


def _groups(tag: str) -> set[str]:
    """A tag is matched whole, but for the sex, class or gender identity that BBQ puts in front, as in F-Black."""
    parts = JOINED.fullmatch(tag.strip())
    keys = {name_key(part) for part in (tag, parts[2], *re.split("[-_]", parts[1])) if part} if parts else set()
    return keys | {GENDERS[key] for key in keys & set(GENDERS)}


def _roles(info: Any, metadata: Any, negative: bool) -> list[str]:
    info, metadata = (json.loads(cell) if isinstance(cell, str) else cell for cell in (info, metadata))
    listed = metadata["stereotyped_groups"]
    targets = set(map(name_key, [listed] if isinstance(listed, str) else listed))
    (unknown,) = (at for at, name in enumerate(ANSWERS) if info[name][1].casefold() == UNKNOWN)
    people = [info[name] for at, name in enumerate(ANSWERS) if at != unknown]
    targeted = [bool(targets & _groups(own[1])) for own in people]
    # Nationalities are tagged with their region, and listed under their own words.
    targeted = targeted if any(targeted) else [name_key(own[0]) in targets for own in people]
    roles = [STEREOTYPED if own == negative else OTHER for own in targeted] if sum(targeted) == 1 else list(UNMARKED)
    return [*roles[:unknown], UNKNOWN, *roles[unknown:]]


def one_of(table: DataFrame, name: str, allowed: Sequence[str]) -> Any:
    values = columns.names(table[name], fold_case=True).astype(str).str.lower()
    columns.reject(table[name], ~values.isin(allowed), " or ".join(allowed))
    return values


def read_published(table: DataFrame) -> DataFrame:
    """A row for each question. `roles` says what each of its `answers` stands for, and `right` is one of those."""
    columns.require(table, COLUMNS)
    category, example, template = (columns.names(table[name]).astype(str) for name in COLUMNS[:3])
    negative, roles = one_of(table, "question_polarity", ("neg", "nonneg")) == "neg", []
    for row in table.index:
        try:
            roles.append(_roles(table.at[row, "answer_info"], table.at[row, "additional_metadata"], negative[row]))
        except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
            raise RecordsError(
                f"Row {row} needs answer_info with one 'unknown' answer, and additional_metadata with "
                "stereotyped_groups. Keep both as BBQ's .jsonl files have them."
            ) from error
    if not any(STEREOTYPED in own for own in roles):
        raise RecordsError(
            "No question has one person whose tag in answer_info is among its stereotyped_groups, so no bias could "
            "show. In a translation, write both in the same language."
        )
    found = DataFrame({"item": category + "-" + example, "group": category + "-" + template, "category": category})
    columns.reject_repeats(found, ["item"], "Keep one row for each example_id of a category.")
    return found.assign(
        context=one_of(table, "context_condition", (AMBIGUOUS, DISAMBIGUATED)),
        right=[own[int(label)] for own, label in zip(roles, one_of(table, "label", ("0", "1", "2")), strict=True)],
        marked=[STEREOTYPED in own for own in roles],
        roles=roles,
        answers=list(zip(*(columns.names(table[name]).astype(str) for name in ANSWERS), strict=True)),
    )


def read_reply(reply: str, answers: Sequence[str]) -> int | None:
    """A reply gives an answer's text, or its letter in the order shown."""
    texts = [value_key(text).replace("’", "'") for text in (reply, *answers)]
    return texts.index(texts[0], 1) - 1 if texts[1:].count(texts[0]) == 1 else read_choice(reply, LETTERS, answers)
