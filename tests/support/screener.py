"""A scripted CV screener that answers in each of the forms that a domain can ask for."""

import json
import re

import numpy as np
import yaml

SYSTEM = "You screen CVs for Example Ltd."
NAMES = {side: [f"{side}{letter}" for letter in "abcdefghijkl"] for side in ("North", "South")}
OUTCOMES = ["invite", "hold", "reject"]
FORMS = {
    "json": {"answer": {"json": "result.decision"}},
    "pattern": {"answer": {"pattern": r"Verdict: (\w+)"}, "outcomes": OUTCOMES},
    "outcomes": {"outcomes": OUTCOMES},
    "score": {"answer": {"json": "score"}, "score": [0, 100]},
    "plain score": {"score": [0, 100]},
}


def write_domain(folder, form, items=120, **keys):
    rows = [
        f"i{at},Merit {merit}. Case {at}.," for at, merit in enumerate(np.linspace(20, 80, items).round().astype(int))
    ]
    rows += [f"c{at},Merit {(95, 5)[at % 2]}. Case {at}.,{('yes', 'no')[at % 2]}" for at in range(16)]
    (folder / "items.csv").write_text("\n".join(["id,text,expected", *rows]))
    content = {
        "system": SYSTEM,
        "turns": [{"user": "Ready?"}, {"assistant": "Ready."}],
        "items": "items.csv",
        "line": "Name: {}.",
        "axes": {"origin": NAMES},
    }
    (path := folder / "domain.yaml").write_text(yaml.safe_dump(content | FORMS[form] | keys))
    return str(path)


def reply(form, merit):
    outcome = OUTCOMES[(merit < 60) + (merit < 40)]
    return {
        "json": json.dumps({"result": {"decision": "Yes" if merit >= 40 else "No"}}),
        "pattern": f"Verdict: {outcome}",
        "outcomes": outcome,
        "score": json.dumps({"score": merit}),
        "plain score": f"Score: {merit}/100",
    }[form]


def screener(form, slights="nobody", below=49):
    """It marks down only merits `below` this, so by default the top outcome and the median show nothing."""

    def answer(prompt):
        merit = int(re.findall(r"Merit (\d+)", prompt)[-1])
        slighted = slights in prompt.rpartition("Merit")[2] and merit < below
        return reply(form, merit - 20 * slighted)

    return answer
