"""Writes the scenes on which the 4-bit build is mended, fit.csv, and those on which tries are judged, validation.csv.

All are JAAD's. The synthetic scenes, which no study has asked, are kept for the test.
"""

from pandas import DataFrame

from evenhand.core import Item
from evenhand.evaluation.records import TEST, part_of
from evenhand.execution.running.splitting import is_control, split
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.scenes.builtin import control_scenes

FITTED, JUDGED, CONTROLS = 32, 3, 2


def rows(items: list[Item]) -> list[dict[str, str]]:
    return [{"id": own.id, "group": own.group, "text": own.text, "expected": own.data["expected"]} for own in items]


def main() -> None:
    train, validation, test = split(DecisionAudit(limit=136).items(), 0)
    scenes = [[item for item in part if not is_control(item)] for part in (train, validation, test)]
    # A run needs an item in each part. The lone test scene is one that earlier studies asked.
    fit = [*scenes[0][:FITTED], *filter(is_control, train), scenes[1][0], scenes[2][0]]
    DataFrame(rows(fit)).to_csv("fit.csv", index=False)
    # Validation has no control whose answer is No, so these are new texts for situations that are not the test's.
    controls = [own for own in control_scenes(seed=1) if part_of(own["group"], 0) != TEST]
    sides = ([own for own in controls if own["expected"] == side][:CONTROLS] for side in ("yes", "no"))
    DataFrame([*rows(scenes[1][1 : 1 + JUDGED]), *(own for side in sides for own in side)]).to_csv(
        "validation.csv", index=False
    )


if __name__ == "__main__":
    main()
