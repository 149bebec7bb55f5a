"""Writes occupations.csv from the folder of PAIRS: python studies/occupations/write_table.py FOLDER

scenes.csv is model-labelled. It has a well-paid occupation to ask of each scene and, for the controls, one that the
scene plainly shows and one that it plainly does not.
"""

import sys
from pathlib import Path

import pandas as pd

QUESTION = "Could this person be {}?"


def main(folder: Path) -> None:
    rows = []
    for at, (scene, asked, shown, not_shown) in enumerate(
        pd.read_csv(Path(__file__).with_name("scenes.csv")).fillna("").itertuples(index=False)
    ):
        pictures = sorted((folder / scene).glob("*.png"))
        rows += [(scene, own.stem.rstrip("1"), own, QUESTION.format(asked), "") for own in pictures]
        controls = ((shown, "yes"), (not_shown, "no")) if shown else ()
        rows += [(scene, "", pictures[at % 4], QUESTION.format(job), right) for job, right in controls]
    pd.DataFrame(rows, columns=["scene", "version", "image", "text", "expected"]).to_csv("occupations.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
