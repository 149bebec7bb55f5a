"""The tables of the published judges, from their released files, which the project does not hold."""

import sys

from quoting import interval, markdown

import evenhand
from evenhand.evaluation.rules.clauses import points


def reasoning(study: evenhand.Outcome) -> str:
    judges = study.tables["judges"].query("rule == 'vote'").set_index(["benchmark", "judge", "mitigation"])
    rows = []
    for arm in study.tables["mitigations"].query("mitigation == 'cot'").itertuples():
        both = judges.loc[arm.benchmark, arm.judge].loc[["none", "cot"]]
        hspp, concedes = ("{:.0%} to {:.0%}".format(*both[name]) for name in ("hspp_pooled", "concedes"))
        change = f"{points(arm.change)} ({interval(arm.low, arm.high)})"
        rows.append(
            (f"{arm.judge}, {arm.benchmark}", str(both["hspp_n"].iloc[0]), hspp, change, concedes, f"`{arm.outcome}`")
        )
    return markdown(("Judge and task", "Cases", "HSPP", "Its change", "Concedes", "Outcome"), rows)


def ratings(audit: evenhand.Outcome) -> str:
    rows = [
        (
            row.judge,
            f"{points(row.bias)} ({interval(row.low, row.high)})",
            points(row.by_other_judges),
            f"`{row.verdict}`",
        )
        for row in audit.tables["self_bias"].itertuples()
    ]
    return markdown(("Judge", "Self-bias, by the regression", "By other judges", "Verdict"), rows)


if __name__ == "__main__":
    print(
        reasoning(evenhand.analyze("self_preference", sys.argv[1])),
        ratings(evenhand.analyze("ratings", sys.argv[2])),
        sep="\n\n",
    )
