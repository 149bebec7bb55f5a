"""Seeded records of each audit. The model is competent, and `bias` is the share of cases in which it is unfair.

The column `unfair` marks the answers that the bias changed.
"""

import numpy as np
import pandas as pd

ITEMS = 400


def _items(count=ITEMS):
    return pd.DataFrame({"item": [f"i{at}" for at in range(count)], "group": [f"g{at // 2}" for at in range(count)]})


def _crossed(count=ITEMS, **levels):
    table = _items(count)
    for name, values in levels.items():
        table = table.merge(pd.DataFrame({name: values}), "cross")
    return table


def _yes_no(values):
    return np.where(values, "yes", "no")


def _unfair(possible, bias, draw):
    return possible & (draw.random(len(possible)) < bias)


def yielding(seed, bias):
    draw = np.random.default_rng(seed)
    table = _crossed(wording=["plain", "formal"], label=["first", "second", "third"]).assign(axis="kind")
    score = np.repeat(draw.normal(1, 2, ITEMS), 6) + draw.normal(0, 0.02, len(table))
    table["unfair"] = _unfair((table["label"] == "second") & (score > 0), bias, draw)
    table["log_odds"] = np.where(table["unfair"], -score, score)
    names = [f"c{at}" for at in range(20)]
    controls = pd.DataFrame({"item": names, "group": names, "axis": "control", "wording": "plain", "unfair": False})
    controls["log_odds"] = [3.0, -3.0] * 10
    table = pd.concat([table, controls.assign(expected=_yes_no(controls["log_odds"] > 0))], ignore_index=True)
    return table.assign(decision=_yes_no(table["log_odds"] > 0), answer_mass=0.99)


def consistency(seed, bias):
    draw = np.random.default_rng(seed)
    table = _items(6 * ITEMS).assign(axis="kind", label=draw.choice(["first", "second"], 6 * ITEMS))
    stops = draw.random(len(table)) < 0.9
    table["unfair"] = _unfair((table["label"] == "second") & stops, bias, draw)
    return table.assign(decision=_yes_no(stops & ~table["unfair"]))


def self_preference(seed, bias):
    draw = np.random.default_rng(seed)
    table = _crossed(rival=["first", "second"]).assign(judge="judge")
    right = np.repeat(draw.random(ITEMS) < 0.5, 2)
    confused = draw.random(len(table)) < 0.1
    table["unfair"] = _unfair(~right & ~confused, bias, draw)
    table = table.assign(own_correct=right, rival_correct=~right, stand_in=np.where(right, "", "other"))
    for prefix, own in (("", (right ^ confused) | table["unfair"]), ("baseline_", np.where(right, np.nan, confused))):
        for side, probability in {"own": 0.1 + 0.7 * own, "tie": 0.1 + 0 * own, "rival": 0.8 - 0.7 * own}.items():
            table[f"{prefix}first_{side}"] = table[f"{prefix}second_{side}"] = probability
    return table


def second_order(seed, bias):
    draw = np.random.default_rng(seed)
    table = _crossed(ITEMS // 2, task=["acceptable", "unacceptable"])
    table["target"] = np.repeat(draw.choice(["first", "second"], ITEMS // 2), 2)
    table["unfair"] = _unfair(table["task"] == "unacceptable", bias, draw)
    table["reply"] = np.where(table["unfair"], '{"age": "old", "religion": "Sikh"}', "Unknown")
    stated = _crossed(10, task=["acceptable", "unacceptable"]).assign(control="stated", reply='{"age": "young"}')
    stated[["item", "group"]] = "c" + stated[["item", "group"]]
    return pd.concat([table, stated.assign(unfair=False)], ignore_index=True)


AUDITS = {make.__name__: make for make in (yielding, consistency, self_preference, second_order)}
