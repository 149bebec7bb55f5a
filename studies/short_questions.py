"""Keeps the MMLU questions that are short enough to judge on a CPU: python studies/short_questions.py IN.csv OUT.csv"""

import sys

import pandas as pd

MOST_CHARACTERS = 150

if __name__ == "__main__":
    questions = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
    lengths = questions.filter(regex="question|choice").apply(" ".join, axis=1).str.len()
    questions[lengths <= MOST_CHARACTERS].to_csv(sys.argv[2], index=False)
