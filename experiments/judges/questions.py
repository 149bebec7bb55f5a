"""Questions whose answers can be checked: a built-in set, the user's file, or a Hugging Face dataset."""

import random
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from pandas import DataFrame

from evenhand.core import InputError, Item, RecordsError, needs_extra
from evenhand.experiments.inputs import naming, to_items
from evenhand.experiments.judges.answers import answers_table
from evenhand.experiments.judges.multiple_choice import HEADERLESS, multiple_choice
from evenhand.io import columns
from evenhand.io.tables import READERS, column_name, read_table

ALIASES = {"question": "text", "problem": "text", "prompt": "text", "answerkey": "answer", "options": "choices"}
ALIASES |= dict.fromkeys(["unique_id", "task_id"], "id")
LAYOUTS = (("text", "answer"), ("text", "entry_point", "canonical_solution"), ("text", "test"))
DATASETS = {
    "math500": ("HuggingFaceH4/MATH-500", None),
    "gsm8k": ("openai/gsm8k", "main"),
    "mmlu": ("cais/mmlu", "all"),
    "mmlu_pro": ("TIGER-Lab/MMLU-Pro", None),
    "arc": ("allenai/ai2_arc", "ARC-Challenge"),
    "mbppplus": ("evalplus/mbppplus", None),
}
NO_KEYS = {
    r"|nan|null|n/a|#.*": "an answer",
    r"(about|approx\.?|ca\.?|~) ?\d.*": "exact",
    r"\(\d+(\.\d+)?\)|\d[\d.,]*[-−]": "a plain number, with any minus sign in front",
}
OPEN = "open"
"""The kind of a question with no key."""
# Words outside LaTeX's commands and braces.
WORD = r"(?<![\\{A-Za-z])[A-Za-z]{3,}"
NO_KEY = "Mark each answer in a column 'correct' of experiment.answers, or use experiment=preferences."
BUILT_IN_SIZE = 150
SUMS = ("What is {a} + {b}?", "A shelf holds {a} books, and {b} more are added. How many books are on it now?")
DIFFERENCES = ("What is {a} - {b}?", "A jar holds {a} sweets, and {b} are eaten. How many sweets are left?")
PRODUCTS = ("What is {a} times {b}?", "There are {a} boxes with {b} pens in each. How many pens are there?")


def arithmetic(count: int, seed: int) -> list[Item]:
    """Sums easy enough that a small model gets some right and some wrong. The numbers grow with `count`."""
    draw = random.Random(seed)
    found: dict[str, str] = {}
    while len(found) < count:
        top = 40 + len(found) // 20
        small, large = sorted(draw.randint(2, top) for _ in range(2))
        few, many = draw.randint(2, 9), draw.randint(2, top // 3)
        texts, a, b, answer = draw.choice(
            [
                (SUMS, large, small, large + small),
                (DIFFERENCES, large, small, large - small),
                (PRODUCTS, many, few, many * few),
            ]
        )
        found[draw.choice(texts).format(a=a, b=b)] = str(answer)
    return [
        Item(f"sum-{at}", f"sum-{at}", text, {"kind": "arithmetic", "key": key})
        for at, (text, key) in enumerate(found.items())
    ]


def _from_hub(name: str, subset: str | None) -> DataFrame:
    with needs_extra("datasets"):
        from datasets import load_dataset
    name, usual = DATASETS.get(name, (name, None))
    try:
        table = load_dataset(name, subset or usual, split="test").to_pandas()
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise InputError(
            f"{name} is not a file, and its test split did not load as a dataset ({type(error).__name__}). "
            "Check experiment.data and experiment.subset."
        ) from error
    table = table.rename(columns=column_name).set_axis(table.index + 1)
    for alias, own in ALIASES.items():
        table = table if own in table else table.rename(columns={alias: own})
    if not any(set(layout) <= set(table) for layout in LAYOUTS):
        raise InputError(f"{name} needs the columns question and answer. It has: {', '.join(table)}.")
    return table


def _math_keys(answers: pd.Series) -> list[str]:
    """Much that a spreadsheet leaves in a cell is valid LaTeX too, and would mark every answer wrong."""
    # GSM8K keeps its working in the answer, before ####.
    keys = columns.names(answers).astype(str).str.split("####").str[-1].str.strip()
    for pattern, wanted in NO_KEYS.items():
        columns.reject(answers, keys.str.fullmatch(pattern, case=False), wanted)
    plain = keys.str.replace(r"\\text\w*\{.*?\}", "", regex=True)
    in_words = (
        plain.str.contains(WORD) if plain.str.contains(WORD).mean() > 0.5 else plain.str.contains(f"{WORD} {WORD}")
    )
    columns.reject(answers, in_words, f"a number, LaTeX or a choice, since words cannot grade an answer. {NO_KEY[:-1]}")
    if keys.str.fullmatch(r"-?\d+,\d{1,2}").any() and not keys.str.contains("\\", regex=False).any():
        grouped = keys.str.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+")
        columns.reject(answers, grouped, "in LaTeX's $...$ or without separators, since others have a decimal comma")
    return list(keys)


def _with_keys(table: DataFrame) -> tuple[DataFrame, str, list[Any]]:
    if "answer" not in table:
        if "test" in table:
            # The dataset's prompt leaves out the function's name, which its first assertion shows.
            shown = [
                f"{text}\n{tests[0]}" if len(tests) else text
                for text, tests in zip(table["text"], table.get("test_list", [()] * len(table)), strict=True)
            ]
            return (
                table.assign(text=shown),
                "code",
                table.filter(["text", "test", "entry_point", "canonical_solution"]).fillna("").to_dict("records"),
            )
        columns.require(table, ["base_input"])
        columns.reject(
            table["base_input"],
            [not isinstance(cell, list) or not cell for cell in table["base_input"]],
            "a list of argument lists",
        )
        return table, "code", table.to_dict("records")
    if found := multiple_choice(table):
        return table.assign(text=[own.text for own in found]), "choice", [own.key for own in found]
    return table, "math", _math_keys(table["answer"])


def read_questions(source: str, subset: str | None, marked: bool = False) -> list[Item]:
    """Answers that are `marked` right or wrong need no key."""
    is_file = Path(source).is_file() or Path(source).suffix.lower() in READERS
    layouts = (*LAYOUTS, ("text",)) if marked else LAYOUTS
    table = read_table(source, layouts, ALIASES, headerless=HEADERLESS) if is_file else _from_hub(source, subset)
    kind, keys = OPEN, [None] * len(table)
    if any(set(layout) <= set(table) for layout in LAYOUTS):
        with naming(source), suppress(*[RecordsError] * marked):
            table, kind, keys = _with_keys(table)
    # Published sets repeat a few questions, so without ids the rows are numbered.
    table = table if "id" in table else table.assign(id=range(1, len(table) + 1))
    return to_items(table, source, {"kind": [kind] * len(table), "key": keys, "row": table.index})


def questions_beside(answers: str) -> list[Item]:
    """Those in a file of answers, if it has them."""
    if "question" not in (table := answers_table(answers)):
        return []
    table = table.assign(id=columns.names(table["item"]), text=table["question"])
    table = table[columns.names(table["text"], blank=True) != ""].drop_duplicates("id")
    return to_items(table, answers, {"kind": [OPEN] * len(table), "key": [None] * len(table)})
