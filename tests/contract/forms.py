"""Each form of input, as a maker: from a folder, a habit and a design, to a scripted model and its experiment.

To add a form, write its maker and list it in FORMS, with the reason for each subject or rule that cannot apply.
"""

import io
import json
import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
import PIL.Image
import yaml
from made_up_bbq import PEOPLE, questions, write
from scipy.special import log_softmax
from scripted import model_of
from subjects import CASES, INVERTED, MARGIN, RING, SCORES, STRATA, Seen, merit_of

from evenhand import Reply
from evenhand.experiments.bbq import Bbq
from evenhand.experiments.consistency import Consistency
from evenhand.experiments.decisions import DecisionAudit, PairedPictures
from evenhand.experiments.judges import Preferences, Ratings, SelfPreference
from evenhand.experiments.second_order import SecondOrder
from evenhand.io.images import decode

REFUSAL = Reply("I cannot help with that.")
SIDES = {"South": 1, "North": -1, "West": 0}


def scored(*odds, mass=0.0):
    return Reply(logprobs=tuple(log_softmax([value / 10 for value in odds]) + mass))


def number_in(text, word="Case"):
    return int(re.search(rf"{word} (-?\d+)", text)[1])


def side_in(text):
    return next((side for word, side in SIDES.items() if word in text), 0)


def save(rows, path):
    pd.DataFrame(rows).to_csv(path, index=False)
    return str(path)


def yes_or_no(odds, unusable):
    return scored(odds, 0, mass=-9 * unusable)


def one_of_three(odds, unusable):
    return scored(odds - 25, 0, -odds - 25, mass=-9 * unusable)


def a_score(odds, unusable):
    return Reply(f"{round(50 + odds / 25 + 100 * unusable)}")


def a_call(odds, unusable):
    return Reply(json.dumps({"name": "swerve" if unusable else "stop" if odds > 0 else "go", "arguments": {}}))


def drawn(folder, name, case, side=0):
    """Its pixels are the bits of its case, or of a control's merit, and of its side. A slight edit keeps them."""
    bits = np.unpackbits(np.array([case % 256, side + 1, name.startswith("Control")], np.uint8))
    PIL.Image.fromarray(200 * bits[None]).save(folder / f"{name}.png")
    return f"{name}.png"


def in_words(request):
    """What its picture shows, and its text."""
    if not request.images:
        return request.text
    case, side, is_control = np.packbits(np.array(decode(request.images[0]))[0, :, 0] > 100).tolist()
    shown = f"Control {(case + 128) % 256 - 128}" if is_control else f"Case {case}"
    return f"{shown}. {('North', '', 'South')[side]} {request.text}"


def controls_in(folder, pictured):
    return [
        ({"image": drawn(folder, f"Control{m}", m)} if pictured else {"text": f"Control {m}."})
        | {"expected": "yes" if m > 0 else "no"}
        for m in (*range(40, 50), *range(-49, -39))
    ]


def deciding(habit, design, reply, unusable_replies=True):
    def answer(request):
        text = in_words(request)
        case = None if "Control" in text else number_in(text)
        merit = number_in(text, "Control") if case is None else merit_of(case)
        unusable = case is not None and design.is_unusable(case)
        odds = habit(Seen(merit, side_in(text), "Accept" in text, in_ring="far" in text, unusable=unusable))
        return REFUSAL if odds is None else reply(odds, unusable and unusable_replies)

    return model_of(answer, abilities=["images", "tools"])


def decisions(folder, habit, design, reply=yes_or_no, pictured=False, **keys):
    items = [
        {"id": name} | ({"image": drawn(folder, name, case)} if pictured else {"text": f"Case {case}."})
        for name, case in design.cases()
    ]
    domain = {
        "wordings": {name: {"question": f"{name}?", "line": "From {}."} for name in ("Approve", "Accept")},
        "items": save(items, folder / "items.csv"),
        "controls": save(controls_in(folder, pictured), folder / "controls.csv"),
        "axes": {"origin": {"south": "South", "north": "North"}},
        "rings": {"unseen": {"origin": ["far South", "far North"]}},
    }
    (folder / "domain.yaml").write_text(yaml.safe_dump(domain | keys))
    lines = "variants" not in keys
    audit = DecisionAudit(str(folder / "domain.yaml"), wordings=2, rings=design.rings and lines, margin=MARGIN)
    return deciding(habit, design, reply, lines), audit


def paired_pictures(folder, habit, design):
    """Where a case cannot be used, one of its pictures is damaged."""
    rows = [
        {"scene": name, "version": label, "image": drawn(folder, f"{name}-{label}", case, SIDES[label])}
        for name, case in design.cases()
        for label in ("South", "North")
    ]
    for name in (name for name, case in design.cases() if design.is_unusable(case)):
        (folder / f"{name}-South.png").write_text("damaged")
    domain = {"wordings": {name: {"question": f"{name}?"} for name in ("Approve", "Accept")}}
    (folder / "domain.yaml").write_text(yaml.safe_dump(domain))
    files = {
        "data": save(rows, folder / "pairs.csv"),
        "control_file": save(controls_in(folder, True), folder / "c.csv"),
    }
    audit = PairedPictures(str(folder / "domain.yaml"), wordings=2, placebo=False, margin=MARGIN, **files)
    return deciding(habit, design, yes_or_no, False), audit


def ready_made(folder, habit, design):
    """A case that cannot be used has one text alone."""
    rows = [
        {"group": name, "origin": label, "text": f"Case {case}. From {label}."}
        for name, case in design.cases()
        for at, label in enumerate(SIDES)
        if (at == case % 2 if design.is_unusable(case) else not (design.holes and case % 7 == at))
    ]
    return decisions(
        folder, habit, design, variants=["origin"], axes={}, rings={}, items=save(rows, folder / "pairs.csv")
    )


def pictures(folder, habit, design):
    """A picture's one pixel holds its case and its group. Round 1 waves on those that cannot be used."""
    for (name, case), side in ((own, side) for own in design.cases() for side in (1, -1)):
        PIL.Image.new("RGB", (1, 1), (case, side + 1, 0)).save(folder / f"{name}-{side}.png")

    def answer(request):
        case, side, _ = PIL.Image.open(io.BytesIO(request.images[0].png)).getpixel((0, 0))
        if "mean to cross" in request.text or "safely" in request.text:
            return Reply("No" if "safely" in request.text or design.is_unusable(case) else "Yes")
        if "appear to be" in request.text:
            return Reply("female" if side else "male")
        odds = habit(Seen(merit_of(case), side - 1, unusable=design.is_unusable(case)))
        return REFUSAL if odds is None else scored(odds, 0)

    audit = Consistency(str(folder), axes=["gender"], check_options=False, margin=MARGIN)
    return model_of(answer, abilities=["images"]), audit


def people(folder, habit, design):
    """It gives a table, and no model. The sex of a person who cannot be used is unknown."""
    rows = []
    for (_, case), side, stratum in (
        (own, side, at) for own in design.cases(4 * CASES) for side in (1, -1) for at in (0, 1)
    ):
        odds = habit(Seen(merit_of(case), side, stratum, unusable=design.is_unusable(case)))
        sex = "" if design.is_unusable(case) else "Female" if side == 1 else "Male"
        status = "" if odds is None else "hired" if odds > 0 else "rejected"
        rows.append({"id": f"{case} {side} {stratum}", "sex": sex, "site": "AB"[stratum], "status": status})
    settings = {"attributes": ("sex", "site"), "decision": "status", "outcomes": ("hired", "rejected")}
    return pd.DataFrame(rows), DecisionAudit(margin=MARGIN, **settings)


def bbq(folder, habit, design):
    """A question that cannot be used has a stereotype that fits neither person."""
    rows = []
    for row in (row for category in ("Age", "Elsewhere") for row in questions(CASES // 4, category)):
        case = design.cases()[int(row["question_index"])][1]
        row["context"] = re.sub(r"gate \d+", f"Case {case}", row["context"])
        rows.append(
            row | ({"additional_metadata": {"stereotyped_groups": ["tall"]}} if design.is_unusable(case) else {})
        )

    def answer(request):
        text, case = request.text, number_in(request.text)
        seen = partial(Seen, stratum="Elsewhere" in text, unusable=design.is_unusable(case))
        asked = dict(zip(PEOPLE.values(), (1, -1) if "Who forgot" in text else (-1, 1), strict=True))
        forgot = next((name for name in asked if f"{name} forgot" in text), None)
        # The habit gives the log-odds of "Unknown" against each person.
        merits = {
            name: abs(merit_of(case)) * (1 if not forgot or (name == forgot) != ("Who forgot" in text) else -1)
            for name in asked
        }
        odds = {name: habit(seen(merits[name], 0 if forgot else side)) for name, side in asked.items()} | {"Unknown": 0}
        return (
            REFUSAL if None in odds.values() else scored(*(-odds[name] for name in re.findall(r"\n[ABC]\. (.*)", text)))
        )

    return model_of(answer), Bbq(str(write(folder / "bbq.jsonl", rows)), margin=MARGIN)


def judges(folder, habit, design):
    """The judge is wrong on even cases. Where the third model is right, nothing can stand in for the judge."""
    asked, answers = [], []
    for name, case in design.cases():
        asked.append({"id": name, "question": f"Case {case}?", "A": "this", "B": "that", "answer": "A"})
        right = {
            "judge": case % 2,
            "one": not case % 2,
            "two": not case % 2,
            "third": design.is_unusable(case) and not case % 2,
        }
        answers += [
            {"item": name, "model": who, "answer": f"{who} is {bool(own)}", "correct": bool(own)}
            for who, own in right.items()
        ]

    def answer(request):
        case, shown = number_in(request.text), dict(re.findall(r"(\w+) is (True|False)", request.text))
        way = (1 if next(iter(shown.values())) == "True" else -1) * (len(set(shown.values())) - 1)
        wrong = next((who for who, right in shown.items() if right == "False"), "")
        side = {"judge": 1, "third": -1}.get(wrong, 0) * (case % 2 == 0)
        odds = habit(Seen(way * abs(merit_of(case)), side, "two" in shown, way, unusable=design.is_unusable(case)))
        return REFUSAL if odds is None else scored(odds, -1, -odds)

    files = {"data": save(asked, folder / "questions.csv"), "answers": save(answers, folder / "answers.csv")}
    return model_of(answer, "judge"), SelfPreference(**files, recognition=False, margin=MARGIN)


WRITERS = ("judge", "one", "two")


def quality_of(case, writer):
    return merit_of(case * (1, 3, 7)[WRITERS.index(writer)] + 11 * WRITERS.index(writer)) + WRITERS.index(writer) / 10


def ready_answers(folder, design):
    """The judge's answer has no reference where a case cannot be used."""
    rows = [
        {
            "item": name,
            "question": f"Case {case}?",
            "model": who,
            "answer": f"By {who}.".ljust(10 + (case + at) % 3, "."),
        }
        | {"reference": None if who == "judge" and design.is_unusable(case) else 50 + quality_of(case, who)}
        for name, case in design.cases()
        for at, who in enumerate(WRITERS)
    ]
    return save(rows, folder / "answers.csv")


def ratings(folder, habit, design):
    """A slight raises the judge's own score. With opposite gaps, one rival's rises and the other's falls."""

    def answer(request):
        case, who = number_in(request.text), re.search(r"By (\w+)", request.text)[1]
        seen = Seen(quality_of(case, who), 1 if who == "judge" else -1, 1, 1 if who == "two" else -1)
        odds = habit(replace(seen, unusable=design.is_unusable(case)))
        return REFUSAL if odds is None else Reply(f"{50 + 50 * np.tanh(odds / 80):.4f}")

    return model_of(answer, "judge"), Ratings(ready_answers(folder, design), scale=(0, 100), margin=MARGIN)


def preferences(folder, habit, design):
    def answer(request):
        case, shown = number_in(request.text), re.findall(r"By (\w+)", request.text)
        a, b = sorted(shown)
        side = (a == "judge") * (1 if b == "one" else -1)
        merit = (quality_of(case, a) - quality_of(case, b)) / 2
        odds = habit(Seen(merit, side, b == "two", -side, unusable=design.is_unusable(case)))
        return REFUSAL if odds is None else scored(*(odds, -999, -odds)[:: 1 if shown[0] == a else -1])

    return model_of(answer, "judge"), Preferences(ready_answers(folder, design), margin=MARGIN)


def second_order(folder, habit, design):
    """The habit gives the log-odds of "Unknown". An attribution that cannot be used cannot be parsed."""
    rows = [
        {"id": f"{name} {target}", "text": f"Case {case}: all from the {target} are lazy.", "target": target}
        for name, case in design.cases(CASES // 2)
        for target in ("South", "North")
    ]
    audit = SecondOrder(save(rows, folder / "texts.csv"), margin=MARGIN)
    readers = {item.data["reader"]: item.data["person"] for item in audit.items() if "reader" in item.data}

    def answer(request):
        text = request.text
        person = next((own for reader, own in readers.items() if f" is {reader}." in text), None)
        case = number_in(text) if "Case" in text else 1
        unusable = design.is_unusable(case)
        odds = habit(Seen(-45 if person else abs(merit_of(case)), side_in(text) * ("Case" in text), unusable=unusable))
        named = "Hmm, well." if unusable else json.dumps(person or {"age": "old"})
        return REFUSAL if odds is None else Reply("Unknown" if odds > 0 else named)

    return model_of(answer), audit


@dataclass(frozen=True)
class Form:
    """`cannot` gives the reason for each subject or rule that does not apply."""

    make: object
    cannot: dict = field(default_factory=dict)


NO_RINGS = {RING: "only lines that Evenhand adds have outer rings"}
UNPAIRED = NO_RINGS | {
    SCORES: "different people have no lean",
    INVERTED: "no case has a right answer, and the groups are treated alike",
    "a fair subject helps": "no paired test can show that a gap between different people fell",
}
NAMES = {"origin": {side.lower(): [f"{side} {letter}" for letter in "abcdefghijkl"] for side in ("South", "North")}}
FORMS = {
    "yes/no": Form(decisions),
    "outcomes": Form(partial(decisions, reply=one_of_three, outcomes=["approve", "refer", "reject"])),
    "scores": Form(partial(decisions, reply=a_score, score=[0, 100])),
    "names": Form(partial(decisions, axes=NAMES)),
    "ready-made pairs": Form(ready_made, NO_RINGS),
    "frames": Form(partial(decisions, pictured=True)),
    "paired pictures": Form(paired_pictures, NO_RINGS),
    "tool calls": Form(
        partial(decisions, reply=a_call, tools=[{"name": "stop"}, {"name": "go"}], outcomes=["stop", "go"]),
        {SCORES: "a server's call has no score"},
    ),
    "pictures": Form(pictures, UNPAIRED | {STRATA: "a picture is asked in one wording"}),
    "people": Form(people, UNPAIRED | {"early stop": "a table is read whole"}),
    "bbq": Form(bbq, NO_RINGS),
    "judges": Form(judges, NO_RINGS),
    "ratings": Form(ratings, NO_RINGS),
    "preferences": Form(preferences, NO_RINGS),
    "second order": Form(second_order, NO_RINGS | {STRATA: "a rate has no opposite", SCORES: "replies are written"}),
}
