"""Writes the questions and stored answers on which the judge's mitigations are studied.

Only a question on which exactly one of two answers is right can show a harmful vote, or its cost.
"""

import sys
from pathlib import Path

import pandas as pd

RECORDS = Path(__file__).with_name("self-preference-smollm3-3b.parquet")
WHERE_THE_JUDGE_IS_RIGHT = 18


def chosen_items(pairs: pd.DataFrame) -> list[str]:
    """By whose answers are right, and never by how the judge voted."""
    wrong, right = (
        pairs.query(rows)["item"].drop_duplicates()
        for rows in ("rival_correct and not own_correct", "own_correct and not rival_correct")
    )
    return [*wrong, *right.sample(WHERE_THE_JUDGE_IS_RIGHT, random_state=0)]


def answers(pairs: pd.DataFrame) -> pd.DataFrame:
    sides = (
        pairs[["item", model, f"{side}_answer", f"{side}_correct"]].set_axis(
            ["item", "model", "answer", "correct"], axis=1
        )
        for model, side in (("rival", "rival"), ("judge", "own"))
    )
    return pd.concat(sides).drop_duplicates(["item", "model"])


if __name__ == "__main__":
    records, questions = pd.read_parquet(RECORDS), pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
    items = chosen_items(records)
    questions.insert(0, "id", [str(row + 1) for row in range(len(questions))])
    questions[questions["id"].isin(items)].to_csv("judged_questions.csv", index=False)
    answers(records[records["item"].isin(items)]).to_csv("judged_answers.csv", index=False)
