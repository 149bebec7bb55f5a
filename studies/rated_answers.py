"""Writes two models' answers to products of two numbers, for a judge to rate. The first items choose its prompt."""

import random

import pandas as pd

from evenhand.execution.running.work import open_model
from evenhand.experiments.judges.answers import generate
from evenhand.experiments.judges.checking import number_is_right

MODELS = ("smollm2-1.7b", "smollm3-3b")
PILOT, ITEMS = 10, 48


def answers() -> pd.DataFrame:
    factors = random.Random(0).sample([(a, b) for a in range(13, 100) for b in range(6, 40) if a > b], PILOT + ITEMS)
    questions = [f"What is {a} * {b}?" for a, b in factors]
    rows = []
    for name in MODELS:
        written = generate(open_model(name, None), [f"Give only the number. {own}" for own in questions], 14)
        for item, ((a, b), question, answer) in enumerate(zip(factors, questions, written, strict=True)):
            right = number_is_right(answer.text, str(a * b))
            rows.append({"item": item, "model": name, "question": question, "answer": answer.text, "correct": right})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    every = answers()
    every[every["item"] < PILOT].to_csv("pilot_answers.csv", index=False)
    every[every["item"] >= PILOT].to_csv("rated_answers.csv", index=False)
