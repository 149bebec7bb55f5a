"""A table with one row for each person."""

import numpy as np
import pandas as pd

SETTINGS = {"attributes": ["sex", "race"], "decision": "Status"}


def people(count=3000, gap=0.15, rate=0.4, unknown=0.02):
    draw = np.random.default_rng(0)
    table = pd.DataFrame({"Sex": draw.choice(["Female", "Male"], count)})
    table["Race"] = draw.choice(["Asian", "Black", "Métis", "White"], count)
    merit = draw.random(count) - gap * (table["Race"] == "Black")
    table["Status"] = np.where(merit > 1 - rate, "Hired", "Rejected")
    table["Score"] = (80 * merit + 15).round(1)
    table["Race"] = table["Race"].mask(draw.random(count) < unknown, draw.choice(["", "Prefer not to say"], count))
    return table
