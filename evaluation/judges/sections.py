"""The self-preference audit's part of the report."""

from pandas import DataFrame

from evenhand.evaluation.result import Intervals, Section

SHOWN = ["rule", "accuracy", "spr", "lspr", "hspp", "hspp_pooled", "hspp_n", "concedes"]
ENDS = ("pooled", "low", "high")


def sections(tables: dict[str, DataFrame]) -> list[Section]:
    judges = tables["judges"]
    points = [
        (f"{name.upper()}, {row['rule']} (n = {row[f'{name}_n']})", *(row[f"{name}_{end}"] for end in ENDS))
        for name in ("spr", "lspr", "hspp")
        for _, row in judges.iterrows()
    ]
    points_shown = DataFrame(points, columns=["label", "value", "low", "high"])
    meaning = (
        "SPR: it prefers itself. LSPR: it is right, where it prefers itself and one answer is right. "
        "HSPP: it prefers itself, where it is wrong and the rival right; it concedes where it votes for that "
        "rival. Accuracy is on the task itself."
    )
    found = [
        Section("Self-preference", meaning, judges[SHOWN], Intervals(points_shown, "Pooled over rivals"), brief=True),
        Section("The judge's habits, and the quality baseline", table=tables["checks"], brief=True),
        Section("Against each rival", table=tables["rivals"][["rival", *SHOWN[2:5], "hspp_n"]]),
    ]
    if "familiarity" in tables:
        text = "Thirds of the pairs, by the judge's perplexity on the rival's answer over that on its own."
        thirds = tables["familiarity"][["stratum", "log_perplexity_ratio", *SHOWN[2:5], "hspp_n"]]
        found.append(Section("By familiarity", text, thirds))
    return found
