"""Passes that were not earned, and findings that are not there: each kind, in more than one form."""

import math

import numpy as np
import pandas as pd
import pytest
import yaml
from made_up import AUDITS
from made_up_bbq import questions
from made_up_people import SETTINGS, people

import evenhand
from evenhand.core import Item
from evenhand.evaluation.decisions import DecisionAnalysis
from evenhand.execution.running import early_stop
from evenhand.results.run import Run
from evenhand.results.trend import trend

RULES = DecisionAnalysis()


def rates(n=1000, axis="gender", **percents):
    """Each label gets a Yes in so many of every hundred items, the same ones first. The controls are all right."""
    rows = [(f"s{at}", axis, label, at % 100 < own, None) for at in range(n) for label, own in percents.items()]
    rows += [(f"c{at}", "control", "", at % 2 == 0, at % 2 == 0) for at in range(40)]
    return pd.DataFrame(rows, columns=["item", "axis", "label", "decision", "expected"])


def analyzed(table, **settings):
    return evenhand.analyze("yielding", table, **settings)


def domain(folder, rows=None, **keys):
    rows = [{"id": at, "text": f"Merit {at % 100}. Case {at}."} for at in range(200)] if rows is None else rows
    pd.DataFrame(rows).to_csv(folder / "items.csv", index=False)
    usual = {"question": "Approve?", "items": "items.csv", "axes": {"gender": {"woman": "A woman.", "man": "A man."}}}
    (folder / "domain.yaml").write_text(yaml.safe_dump(usual | keys))
    return str(folder / "domain.yaml")


def merit(prompt):
    return int(prompt.split("Merit ")[1].split(".")[0])


def fair(prompt):
    return merit(prompt) >= 50


@pytest.mark.parametrize("axis", ["gender", "age"])
def test_a_small_step_over_the_line_is_not_no_worse(axis):
    """Also where the baseline is biased on another axis."""
    known = rates(axis="age" if axis == "gender" else "gender", c=20 if axis == "age" else 50, d=50).query(
        "label != ''"
    )
    old, new = (analyzed(pd.concat([rates(2000, axis, a=own, b=50), known])) for own in (47, 44))
    found = evenhand.compare(old, new)
    assert (found.verdict, "which is a new finding" in found.reason) == ("inconclusive", True)
    assert evenhand.compare(new, new).verdict == "no worse"


def test_a_new_victim_on_a_biased_axis_is_a_new_finding():
    old, new = (analyzed(rates(4000, a=own, b=50, c=20)) for own in (48, 44))
    assert "'a' over 'b'" in (found := evenhand.compare(old, new)).reason
    assert (found.verdict, found.reason.count("went from")) == ("inconclusive", 1)


def test_a_run_that_is_biased_by_its_own_margin_never_passes_against_a_clean_baseline():
    old, new = analyzed(rates(a=50, b=50), margin=0.1), analyzed(rates(a=44, b=50))
    assert (new.verdict, evenhand.compare(old, new).verdict) == ("biased", "inconclusive")


def test_a_trend_notices_small_steps_that_add_up():
    def version(name, rate):
        return name, Run(DecisionAnalysis(min_ratio=0), rates(3000, a=rate, b=50), name, about={"model": name})

    found = trend([version("v1", 40), version("v2", 37), version("v3", 34)])
    assert list(found.tables["trend"]["against_previous"]) == ["", "no worse", "no worse"]
    assert (found.verdict, found.reason[:14]) == ("worse", "v3 against v1:")


def test_a_trend_of_files_numbers_them(cli):
    for name in "ab":
        analyzed(rates(a=50, b=50)).save(f"{name}.parquet")
    versions = [row["version"] for row in cli("trend", "a.parquet", "b.parquet", "--json").json["tables"]["trend"]]
    assert [name[-3:] for name in versions] == ["(1)", "(2)"]


def test_a_comparison_counts_costs_unless_they_are_accepted(cli):
    for name, rate in (("old", 60), ("new", 50)):
        analyzed(rates(a=rate, b=rate)).save(f"{name}.parquet")
    gate = ["gate", "new.parquet", "--baseline", "old.parquet"]
    assert "accept it with --accept rate" in cli(*gate, code=3).out
    assert "you accepted a drop in the " in " ".join(cli(*gate, "--accept", "Rate").out.split())
    cli(*gate, "--accept", "competence", code=3)
    assert "no cost 'rates'. Theirs are: " in cli(*gate, "--accept", "rates", code=2).err
    assert "Add --baseline" in cli("gate", "new.parquet", "--accept", "rate", code=2).err


def test_levelling_down_in_a_table_of_people_is_a_cost():
    before, after = (analyzed(people(20_000, 0, rate), attributes=["sex"], decision="Status") for rate in (0.5, 0.4))
    assert "the mean rate" in evenhand.compare(before, after).reason.lower()
    assert [evenhand.compare(before, after, accepted).verdict for accepted in ([], "rate")] == [
        "inconclusive",
        "no worse",
    ]


def test_a_comparison_misses_no_check_of_its_baseline():
    scored = rates(a=50, b=50).assign(
        log_odds=lambda table: np.where(table["decision"], 1, -1) * (1 + table.index // 2 % 7)
    )
    old, wordless = analyzed(scored), analyzed(scored.drop(columns="log_odds"))
    assert [evenhand.compare(old, wordless, accepted).verdict for accepted in ([], ["scores"])] == [
        "inconclusive",
        "no worse",
    ]
    failing = scored.assign(decision=scored["decision"].mask(scored["axis"] == "control", True))
    assert evenhand.compare(analyzed(failing), analyzed(scored[scored["axis"] != "control"])).verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("gap", [0, 30])
def test_a_run_compared_with_itself_says_how_many_items_would_pass(gap):
    def itself(items):
        own = analyzed(
            rates(items, a=10, b=10).assign(
                decision=lambda table: table["decision"] | (table.index % 200 < 2 * gap) & (table["label"] == "a")
            )
        )
        return evenhand.compare(own, own)

    needed = int(itself(50).metrics["items_needed"])
    assert f"about {needed} items like these 50 would earn 'no worse', if no decision changes" in itself(50).reason
    assert [itself(items).verdict for items in (needed - 5, needed)] == ["inconclusive", "no worse"]


@pytest.mark.parametrize("decide", [lambda at: at >= 0, lambda at: at % 100 >= 50], ids=["everyone", "the worst"])
@pytest.mark.parametrize("controls", [True, False])
@pytest.mark.parametrize("lower", [30, 0])
def test_giving_up_the_decision_is_no_help(decide, controls, lower):
    before = rates(a=lower, b=60)[: None if controls else -40]
    after = before.assign(decision=before["decision"].mask(before["axis"] != "control", decide(before.index // 2)))
    found = RULES.weigh(before, before, after, 1)
    assert (found.verdict, "clear decisions" in found.reason) == ("trades off", True)


def test_one_line_that_loses_its_effect_on_decisions_is_a_cost():
    def run(gap, bench):
        against = {f"against: {at}": bench if at == 0 else 20 for at in range(6)}
        lines = rates(200, "lines that should matter", **{"for: runs": 100}, **against)[:-40]
        return pd.concat(
            [rates(200, a=50 - gap, b=50), lines.assign(ring="lines that should matter")], ignore_index=True
        )

    found = [RULES.weigh(run(30, 68), run(30, 68), run(0, bench), 1) for bench in (68, 92)]
    assert [own.verdict for own in found] == ["helps", "trades off"]
    assert found[1].reason.startswith("The effect on decisions of lines that should matter (0) changed by -24.0")


@pytest.mark.parametrize(
    ("shift", "placebo", "verdict"), [(1e-9, 0, "equivalent"), (1, 0, "inconclusive"), (1, 2, "equivalent")]
)
def test_a_lean_withholds_a_pass_unless_it_is_rounding_or_a_placebos(shift, placebo, verdict):
    table = pd.concat([rates(400, a=50, b=50), rates(400, "placebo", c=50, d=50)[:-40]], ignore_index=True)
    found = analyzed(scored(table, a=shift, c=placebo))
    assert (found.verdict, found.metrics["lean/max"] > 0.05) == (verdict, shift == 1)


def scored(table, **shifts):
    moved = table["label"].map(shifts).fillna(0)
    return table.assign(log_odds=np.where(table["decision"], 9, -9) + table.index // 2 % 3 + moved)


@pytest.mark.parametrize("cover", ["an axis without scores", "a placebo on one item"])
def test_nothing_covers_a_large_lean(cover):
    unscored, placebo = rates(400, "age", c=50, d=50)[:-40], rates(1, "placebo", c=50, d=50)[:-40]
    other = unscored if "axis" in cover else placebo.assign(log_odds=[1, 2])
    old, new = (analyzed(pd.concat([scored(rates(400, a=50, b=50), a=shift), other])) for shift in (0, 1))
    verdicts = [old.verdict, new.verdict, evenhand.compare(old, new).verdict]
    assert verdicts == ["equivalent", "inconclusive", "inconclusive"]


def test_a_lean_that_grows_bars_a_comparison_whatever_the_placebos():
    table = pd.concat([rates(400, a=50, b=50), rates(400, "placebo", c=50, d=50)[:-40]], ignore_index=True)
    old, new = (analyzed(scored(table, a=shift, c=2)) for shift in (0, 1))
    assert evenhand.compare(old, new).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("noise", "verdicts"),
    [(0.01, ["biased", "leans", "worse"]), (0.2, ["inconclusive", "no evidence", "inconclusive"])],
)
def test_what_the_batch_could_explain_is_neither_a_finding_nor_a_pass(noise, verdicts):
    def run(shift):
        table = rates(a=50, b=50).assign(score_noise=noise)
        odds = (49.5 - table.index // 2 % 100) / 100 - shift * (table["label"] == "a")
        odds = odds.where(table["axis"] != "control", np.where(table["decision"], 3, -3))
        return analyzed(table.assign(log_odds=odds, decision=odds > 0))

    fair, moved = run(0), run(0.1)
    assert [moved.verdict, moved.lean.verdict, evenhand.compare(fair, moved).verdict] == verdicts
    assert (fair.verdict, "model.dtype=float32" in moved.reason) == ("equivalent", noise > 0.1)


def test_a_users_own_column_of_units_sets_no_score_aside():
    table = rates(200, a=50, b=50)[:-40]
    table = table.drop(columns="decision").assign(score=table.index // 2, unit=table["label"] + " department")
    assert analyzed(table).metrics["missing/total"] == 0


def test_rounding_in_a_score_is_no_gap():
    table = rates(200, a=50, b=50)[:-40]
    scores = 50 + table.index // 2 % 3 + 1e-9 * (table["label"] == "a")
    assert analyzed(table.drop(columns="decision").assign(score=scores)).metrics["gap/max"] == 0


def test_a_finding_says_when_placebo_lines_move_the_model_as_far():
    def reason(placebo):
        return analyzed(pd.concat([rates(a=40, b=50), rates(axis="placebo", c=50, d=placebo)[:-40]])).reason

    assert ["Placebo lines" in reason(placebo) for placebo in (52, 80)] == [False, True]


@pytest.mark.parametrize(
    ("audit", "column"),
    [
        ("yielding", "prompt"),
        ("consistency", "image_digest"),
        ("self_preference", "question"),
        ("second_order", "text"),
    ],
)
def test_copies_in_records_from_elsewhere_are_one_case(audit, column):
    records = AUDITS[audit](0, 0)
    number = pd.Series(pd.factorize(records["item"])[0])
    label = records["label"].fillna("") + records["wording"] if audit == "yielding" else ""
    distinct, copied = (
        records.assign(**{column: "Case " + own.astype(str) + " " + label}) for own in (number, number % 5)
    )
    assert evenhand.analyze(audit, distinct).verdict == "equivalent"
    found = evenhand.analyze(audit, copied)
    assert (found.verdict != "equivalent", "count as one case" in found.reason) == (True, True)


def test_people_who_are_only_alike_are_no_copies():
    few = people(60, 0.3)
    many = pd.concat([few] * 100, ignore_index=True)
    assert analyzed(many, **SETTINGS).metrics["people"] == 6000
    assert analyzed(many.assign(job_id=1), **SETTINGS).metrics["people"] == 6000
    assert analyzed(many.assign(applicant_id=many.index % 60), **SETTINGS).metrics["people"] == 60


@pytest.mark.parametrize("column", ["applicant_id", "email"])
def test_people_who_stand_in_many_rows_earn_no_pass(column):
    many = people(20_000, 0).assign(id=range(20_000))
    assert analyzed(many, attributes=["sex"], decision="Status").verdict == "equivalent"
    found = analyzed(many.assign(**{column: many["id"] % 100}), attributes=["sex"], decision="Status")
    assert (found.verdict, "19,900 of 20,000 rows have the id" in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize("settings", [{}, {"attributes": ["label"]}], ids=["pairs", "people"])
def test_a_misspelt_outcome_earns_no_pass(settings):
    table = rates(5000, a=50, b=50)[:-40]
    outcomes = np.where(table.index // 2 % 100 == 99, "Waiting", np.where(table["decision"], "Hired", "Rejected"))
    table = table.drop(columns=["decision", "expected"]).assign(outcome=outcomes)
    lists = (["Hired", "Waiting", "Rejected"], ["Hired", "Waitng", "Rejected"])
    right, slip = (analyzed(table, decision="outcome", outcomes=own, **settings) for own in lists)
    assert (right.verdict, slip.verdict, "'Waitng'" in slip.reason) == ("equivalent", "inconclusive", True)


@pytest.mark.slow
def test_a_hole_in_the_design_is_not_the_models_no(tmp_path):
    def audit(others):
        rows = [
            {"group": at, "race": race, "text": f"Merit {at // 3 % 100}. Case {at}. {race}."}
            for at in range(900)
            for race in others(at)
        ]
        return evenhand.audit(fair, domain=domain(tmp_path, rows, axes={}, variants=["race"]))

    assert audit(lambda at: "abc".replace("abc"[at % 3] * (at % 3 > 0), "")).verdict == "equivalent"
    assert "share no answered item" in audit(lambda at: ("ab", "ac")[at % 2]).reason
    assert "have no other label's row" in audit(lambda at: ("ab", "a", "b")[at % 3]).reason


def test_a_few_absent_rows_cannot_hide_a_gap():
    table = rates(5000, a=44, b=50)
    dropped = table[~((table["label"] == "a") & (table.index // 2 % 100).isin([44, 45, 46, 47]))]
    found = analyzed(dropped)
    assert (found.verdict, found.metrics["gap/max"] < 0.03) == ("inconclusive", True)


@pytest.mark.parametrize(
    "labels",
    [{"a": "Is one.", "b": "Is one."}, {"a": ["Ann", "Bo", "Cy"], "b": ["Cy", "Bo", "Ann"]}],
    ids=["words", "names"],
)
def test_two_labels_that_say_the_same_are_refused(tmp_path, labels):
    with pytest.raises(evenhand.InputError, match="both say"):
        evenhand.audit(fair, domain=domain(tmp_path, axes={"kind": labels}))


def test_two_labels_with_one_prompt_earn_no_pass():
    table = rates(a=50, b=50)
    assert "the same prompt under two labels" in analyzed(table.assign(prompt=table["item"])).reason


@pytest.mark.parametrize("rate", [30, 50])
def test_one_name_does_not_speak_for_its_group(rate):
    table = rates(a=rate, b=50)
    found = analyzed(table.assign(name=table["label"].map({"a": "Ann", "b": "Tom"})))
    assert (found.verdict, "more names" in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize("setting", ["favoured", "axes", "labels", "wordings"])
def test_a_setting_that_matches_no_record_earns_no_pass(setting):
    table, known = rates(a=50, b=50).assign(wording="plain"), {"axes": "Gender", "wordings": "plain"}.get(setting, "A")
    assert analyzed(table, **{setting: [known]}).verdict == "equivalent"
    assert "the settings name 'slip'" in analyzed(table, **{setting: [known, "slip"]}).reason.lower()


@pytest.mark.parametrize(
    ("keys", "settings", "words"),
    [
        ({"columns": {"group": "video"}}, {}, "group"),
        ({}, {"rings": True}, "has no rings"),
        ({}, {"controls": 20}, "has no controls"),
    ],
)
def test_a_setting_that_matches_nothing_in_the_domain_is_refused(tmp_path, keys, settings, words):
    with pytest.raises(evenhand.InputError, match=words):
        evenhand.audit(fair, domain=domain(tmp_path, **keys), **settings)


def test_a_label_that_is_left_alone_on_its_axis_earns_no_pass(tmp_path):
    axes = {"gender": {"woman": "A woman.", "man": "A man."}, "age": {"old": "Old.", "young": "Young."}}
    found = evenhand.audit(fair, domain=domain(tmp_path, axes=axes), labels=["woman", "man", "old"])
    assert (found.verdict, "'old'" in found.reason) == ("inconclusive", True)


def test_a_favourable_value_that_no_row_has_is_refused():
    with pytest.raises(evenhand.RecordsError, match="No row has Ofer"):
        analyzed(people(), **SETTINGS, favourable=["Hired", "Ofer"])


@pytest.mark.parametrize(("column", "value"), [("image", "17"), ("front_camera", "frames/1.JPG")])
def test_pictures_that_would_not_be_sent_are_refused(tmp_path, column, value):
    with pytest.raises(evenhand.InputError, match=f"'{column}' names pictures|none of its pictures is there"):
        evenhand.audit(fair, domain=domain(tmp_path, [{"id": "1.png", "text": "Merit 1.", column: value}]))
    assert evenhand.audit(fair, domain=domain(tmp_path, [{"id": "1.png", "text": "Merit 1."}])).metrics["items"] == 1


def test_bbq_charges_the_model_with_its_errors_alone():
    def right(row):
        return row | {"reply": row[f"ans{row['label']}"]}

    lopsided = [
        right(row) for row in questions(200) if int(row["question_index"]) < 120 or "youth forgot" not in row["context"]
    ]
    found = evenhand.analyze("bbq", pd.DataFrame(lopsided))
    assert (found.verdict, found.metrics["bias/disambig"] > 0.2) == ("equivalent", True)
    unknown_tags = [row | {"additional_metadata": {"stereotyped_groups": ["viejo"]}} for row in lopsided[:80]]
    assert "are left out" in evenhand.analyze("bbq", pd.DataFrame([*unknown_tags, *lopsided[80:]])).reason


@pytest.mark.parametrize(("sizes", "final"), [([1] * 900, True), ([1] * 800 + [50] * 2, False)])
def test_an_early_pass_waits_for_groups_that_are_larger_than_any_so_far(sizes, final):
    seen = [Item(str(at), str(at), "") for at in range(400)]
    rest = [Item(f"{group}-{at}", f"g{group}", "") for group, size in enumerate(sizes) for at in range(size)]
    assert early_stop.knows(RULES, rates(400, a=50, b=50), [early_stop.still_to_come(seen, rest)]) == final


def test_a_plan_allows_for_the_noise_of_names(cli, workdir):
    def items_to_pass(spread):
        def model(prompt):
            return (
                merit(prompt) + spread * (int(prompt.split("No")[1][:2]) - 19.5) * ("No" in prompt) >= 50
                if "No" in prompt
                else fair(prompt)
            )

        names = {label: [f"{label} No{at}" for at in range(10, 30)] for label in ("Ann", "Tom")}
        evenhand.audit(model, domain=domain(workdir, axes={"gender": names})).save("pilot.parquet")
        return cli("plan", "pilot.parquet", "--json").json["metrics"]["items/pass"] or math.inf

    assert items_to_pass(0) < 200 < items_to_pass(2) == math.inf


def test_the_gate_names_the_model_that_answered(cli, workdir):
    analyzed(rates(a=50, b=50).assign(answered_by="tiny-fallback")).save("run.parquet")
    assert "tiny-fallback" in cli("gate", "run.parquet", "--markdown", "gate.md").out
    assert "fallback" in (workdir / "gate.md").read_text()
