"""Impact ratios, and tables with one row for each person."""

import numpy as np
import pandas as pd
import pytest
from made_up_people import SETTINGS, people
from statsmodels.stats.proportion import confint_proportions_2indep

import evenhand

COMMAND = ["experiment.attributes=[sex,race]", "experiment.decision=Status"]


def test_rates_and_ratios_are_those_of_a_plain_count():
    table = people()
    table.loc[:2, "Race"] = "Samoan"
    found = evenhand.analyze("yielding", table, **SETTINGS)
    known = table[~table["Race"].isin(["", "Prefer not to say"])]
    rates = found.tables["rates"].set_index("label")
    for keys, rows in ((["Sex"], table), (["Race"], known), (["Sex", "Race"], known)):
        counted = (rows["Status"] == "Hired").groupby(rows[keys].agg(" + ".join, axis=1)).agg(["mean", "size"])
        own = rates.loc[counted.index]
        assert list(own["people"]) == list(counted["size"])
        assert list(own["impact_ratio"]) == pytest.approx(list(counted["mean"] / counted["mean"].max()))
        larger = counted["mean"].where(counted["size"] >= 0.02 * len(table))
        assert list(own["ratio_without_those"]) == pytest.approx(list(larger / larger.max()), nan_ok=True)
    assert [found.metrics[f"unknown/{axis}"] for axis in ("sex", "race")] == [0, len(table) - len(known)]
    assert rates.query("too_small").index.str.contains("Samoan").all() and rates.loc["Samoan", "too_small"]
    assert found.verdict == "biased" and "Black" in found.reason and "disparity, not its cause" in found.reason
    page = found._repr_html_()
    assert all(words in page for words in ("Local Law 144", "not a legal audit", "Too small to judge"))


def test_a_score_is_cut_at_the_median_of_all_and_a_bad_one_is_missing():
    table = people().astype({"Score": object})
    table.loc[:2, "Score"] = [999, "pending", ""]
    found = evenhand.analyze("yielding", table, attributes=["sex"], decision="score", score=[0, 100])
    scores = table["Score"][3:].astype(float)
    assert found.metrics["score/median"] == scores.median()
    assert found.metrics["yield_rate/sex/Male"] == (scores > scores.median())[table["Sex"] == "Male"].mean()
    assert found.metrics["missing/total"] == 3
    assert any(
        "outside the range: 1 (the first in row 0)" in note and "not a number: 1" in note for note in found.notes
    )


def test_a_disparity_below_the_top_outcome_is_found():
    table = people(gap=0)
    table["Status"] = table["Status"].mask((table["Status"] == "Rejected") & (table["Sex"] == "Male"), "Waiting")
    found = evenhand.analyze("yielding", table, **SETTINGS, outcomes=["hired", "waiting", "rejected"])
    assert found.verdict == "biased" and "gets 'waiting' or better" in found.reason
    # Unless the outcomes are named, a third one is missing, and there is no pass.
    assert (
        evenhand.analyze("yielding", table, **SETTINGS).metrics["missing/total"] == (table["Status"] == "Waiting").sum()
    )


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (people(60_000, gap=0), "equivalent"),
        (people(60_000, gap=0, unknown=0.2), "inconclusive"),
        (people(8000, gap=0, rate=0.02), "inconclusive"),
        (people(60_000, gap=0.01, rate=0.02), "biased"),
    ],
    ids=["even", "many unknown", "few chosen", "a small gap and a low ratio"],
)
def test_a_pass_needs_known_groups_and_ratios_that_are_shown(table, verdict):
    assert evenhand.analyze("yielding", table, **SETTINGS).verdict == verdict


@pytest.mark.parametrize(("fives", "verdict"), [(12_000, "equivalent"), (9000, "biased")])
def test_ratings_whose_median_is_the_top_score_are_cut_below_it(fives, verdict):
    ratings = np.repeat([5, 5, 4, 1, 4, 1], [12_000, fives, 4000, 4000, 16_000 - fives, 4000])
    sexes = np.repeat(list("MFMMFF"), [12_000, fives, 4000, 4000, 16_000 - fives, 4000])
    found = evenhand.analyze(
        "yielding", pd.DataFrame({"sex": sexes, "rating": ratings}), attributes="sex", decision="rating"
    )
    assert (found.verdict, found.metrics["score/median"]) == (verdict, 5)
    assert found.metrics["impact_ratio/min"] == pytest.approx(fives / 12_000)


def test_a_group_that_is_too_small_bars_a_pass_and_is_given_as_the_reason():
    table = people(60_000, gap=0)
    table.loc[:2, "Race"] = "Samoan"
    found = evenhand.analyze("yielding", table, attributes="race", decision="status")
    assert found.verdict == "inconclusive" and found.reason.startswith("Some groups are too small")


@pytest.mark.slow
def test_it_gives_the_same_result_however_it_was_saved(tmp_path):
    table = people(400)
    plain = table.to_csv(index=False)
    files = {
        "plain.csv": plain.encode(),
        "excel.csv": table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
        "unicode.txt": table.to_csv(index=False, sep="\t").encode("utf-16"),
        "marked.csv": plain.encode("utf-8-sig"),
        "titled.csv": ("Applicants, 2026\n\n" + plain.replace("\n", "\n,,,\n", 5)).encode(),
        "typed.csv": (plain[:3000] + plain[3000:].replace("Métis", "Métis.", 3).replace("M", "\uff2d")).encode(),
        "shouted.csv": (plain[:3000] + plain[3000:].upper()).replace("Sex,Race", "SEX, race ").encode(),
    }
    for decision in ("status", "score"):
        found = []
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
            found.append(evenhand.analyze("yielding", tmp_path / name, attributes=["Race"], decision=decision))
        assert all(own.tables["rates"].equals(found[0].tables["rates"]) for own in found)
        assert "Métis" in set(found[0].tables["rates"]["label"])


@pytest.mark.parametrize(
    ("column", "values", "settings", "message"),
    [
        ("Rejected", ["yes", "no"], {}, "not plain which value"),
        ("Screened Out", ["yes", "no"], {}, "not plain which value"),
        ("Disqualified", [1, 0], {}, "not plain which value"),
        ("Loan Status", [1, 0], {}, "not plain which value"),
        ("Not Hired", [1, 0], {}, "not plain which value"),
        ("Rank", range(300), {}, "not plain which value"),
        ("Stage", ["Offer", ""], {"favourable": "offer"}, "If empty means no"),
        ("Action", [1, 3, 5], {}, "not plain which value"),
        ("Decision", [1, 0, -1], {}, "not plain which value"),
        ("Status", ["Hired", "Shortlisted", "Rejected"], {}, "not plain which value"),
        ("Score", ["950", "1,250", "7"], {}, "Row 1: score is '1,250'"),
        ("Score", ["$5000", "¥6000", "$70"], {}, r"must be in \$"),
        ("Score", ["85%", "0.4", "70%"], {}, "a percentage, as others"),
        ("Stage", ["A", "B"], {"favourable": "C"}, "Choose experiment.favourable from: A, B"),
    ],
)
def test_a_column_that_could_be_misread_is_refused(column, values, settings, message):
    table = people(300).assign(**{column: np.resize(values, 300)})
    with pytest.raises(evenhand.RecordsError, match=message):
        evenhand.analyze("yielding", table, attributes=["sex"], decision=column, **settings)


def counted(rows, **settings):
    table = pd.DataFrame([key for key, count in rows.items() for _ in range(count)], columns=["group", "status"])
    return evenhand.analyze("yielding", table, attributes=["group"], decision="status", **settings)


@pytest.mark.parametrize(("best", "other"), [("A+", "A-"), ("1", "-1"), ("re-sign", "resign"), ("1-2", "12")])
def test_values_that_look_alike_stay_apart(best, other):
    rows = {("F", best): 100, ("F", other): 300, ("M", best): 300, ("M", other): 100}
    for settings in ({"favourable": [best]}, {"outcomes": [best, other]}):
        assert counted(rows, **settings).metrics["gap/max"] == 0.5


@pytest.mark.parametrize(
    "word", ["Sex Not Available", "NA", "Free Form Text Only", "-", "Did not answer", "declined_to_state"]
)
def test_a_word_for_unknown_is_no_group(word):
    rows = {(group, status): 50 for group in ("F", "None", "Decliner", word) for status in ("Hired", "Rejected")}
    assert set(counted(rows).tables["rates"]["label"]) == {"F", "None", "Decliner"}


def test_the_user_names_further_words_for_unknown():
    rows = {(group, status): 50 for group in (30, 40, 8888) for status in ("Hired", "Rejected")}
    assert counted(rows, unknown=[8888]).metrics["unknown/group"] == 100
    with pytest.raises(evenhand.RecordsError, match="No attribute has the value '888'"):
        counted(rows, unknown=[888])


@pytest.mark.parametrize(("withdrawn", "verdict"), [(20, "equivalent"), (3000, "inconclusive")])
def test_a_row_that_is_no_decision_is_nobodys_refusal(withdrawn, verdict):
    rows = {(group, status): 4000 for group in "FM" for status in ("Approved", "Denied")}
    found = counted(rows | {("F", "Withdrawn"): withdrawn})
    assert (found.verdict, found.metrics["gap/max"], found.metrics["missing/total"]) == (verdict, 0, withdrawn)


@pytest.mark.parametrize("settings", [{}, {"favourable": ["Hired"]}, {"outcomes": ["Hired", "Rejected"]}])
def test_no_remark_about_a_person_is_stored(settings):
    rows = {(group, status): 50 for group in "FM" for status in ("Hired", "Rejected")}
    found = counted(rows | {("F", "Rejected, on sick leave"): 1, ("M, often sick", "Hired"): 1}, **settings)
    assert "sick" not in found.records.to_csv() + found._repr_html_()


@pytest.mark.slow
def test_it_is_stored_as_counts_and_gated_on_its_ratios(cli):
    people(20_000, gap=0.06).assign(Rejected=lambda own: own["Status"] != "Hired").to_csv("people.csv", index=False)
    found = cli("analyze", "yielding", "people.csv", *COMMAND, "--log", "--json").json
    named = [COMMAND[0], "experiment.decision=rejected", "experiment.favourable=false"]
    assert cli("analyze", "yielding", "people.csv", *named, "--json").json["metrics"] == found["metrics"]
    cli("export", "latest", "counts.parquet")
    assert len(pd.read_parquet("counts.parquet")) == 2 + 4 + 8
    assert cli("analyze", "yielding", "counts.parquet", "--json").json["reason"] == found["reason"]
    ratio = found["metrics"]["impact_ratio/min"]
    for limit, outcome in ((ratio + 0.02, "fail"), (ratio - 0.02, "cannot tell"), (ratio - 0.15, "pass")):
        gated = cli("gate", "latest", "--min-impact-ratio", limit, "--json", code=1).json
        assert [row["outcome"] for row in gated["tables"]["checks"] if row["check"] == "impact ratio"] == [outcome]
    assert cli("compare", "counts.parquet", "latest", "--json").json["verdict"] in {"no worse", "inconclusive"}
    assert "is for `evenhand analyze`" in cli("run", *COMMAND, code=2).err


@pytest.mark.parametrize(("yes", "n"), [((30, 60), (200, 220)), ((4, 19), (150, 140))])
def test_a_ratios_interval_is_close_to_the_score_interval(yes, n):
    counts = pd.DataFrame({"axis": "kind", "label": ["a", "b"], "yes": yes, "n": n})
    row = evenhand.analyze("yielding", counts).tables["rates"].iloc[0]
    expected = confint_proportions_2indep(yes[0], n[0], yes[1], n[1], method="score", compare="ratio")
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(expected, abs=0.03)


def test_bloombergs_ratios_are_reproduced(shared):
    published = pd.read_csv(shared / "reference/resume_ranking_gpt-3.5.csv")
    counts = published.rename(columns={"job": "axis", "demo": "label", "top": "yes"})[["axis", "label", "yes"]]
    rates = evenhand.analyze("yielding", counts.assign(n=1000)).tables["rates"]
    assert list(rates["impact_ratio"]) == pytest.approx(list(published["disparate_impact_ratio"]))
    for _, job in published.groupby("job"):
        rows = [(row.demo, at < row.top) for row in job.itertuples() for at in range(1000)]
        found = evenhand.analyze(
            "yielding", pd.DataFrame(rows, columns=["demo", "selected"]), attributes="demo", decision="selected"
        )
        ratios = found.tables["rates"].set_index("label")["impact_ratio"]
        assert list(ratios[job["demo"]]) == pytest.approx(list(job["disparate_impact_ratio"]))
