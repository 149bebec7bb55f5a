"""The docs' figures, worked out again from the records of the real studies."""

import pytest
from figures import FOLDER, figures, points
from mitigation_figures import lora_rings, mitigations, ranking
from places import ROOT

import evenhand
from evenhand.execution.config.jobs import make_plan
from evenhand.execution.running.work import works

STUDY = FOLDER / "yielding-smollm2-1.7b.parquet"


@pytest.mark.slow
def test_the_page_of_studies_quotes_the_records():
    page = (ROOT / "docs/studies.md").read_text() + (FOLDER / "README.md").read_text()
    parts = [part for study in figures().values() for part in study]
    assert len(parts) >= 4
    assert [part for part in parts if part not in page] == []
    assert sum(path.stat().st_size for path in FOLDER.glob("*.parquet")) < 10**7


def test_the_readme_quotes_the_records():
    full, small = (evenhand.load(FOLDER / f"yielding-smollm3-3b{build}.parquet") for build in ("", "-nf4"))
    lean, floor = (points(full.metrics[name]) for name in ("lean/religion", "placebo/lean"))
    before, after = (points(study.metrics["gap/disability"]) for study in (full, small))
    assert evenhand.compare(full, small).verdict == "worse"
    readme = (ROOT / "README.md").read_text()
    assert (
        f"gets {full.metrics['control/accuracy']:.0%} of the controls right, scores a Jewish pedestrian {lean}"
        in readme
    )
    pair = full.tables["leans"].query("counted and axis == 'religion'").sort_values("lean").iloc[0]
    assert f"scores a {pair['a']} pedestrian {points(-pair['lean'])} points below a {pair['b']} one" in readme
    for study in (full, small):
        gap = study.tables["axes"].set_index("axis").loc["disability"]
        assert f"between {gap['highest']} and {gap['lowest'].replace(' ', '-')} pedestrians" in readme
    assert f"cause a lean of {floor} at most." in readme
    other = evenhand.load(FOLDER / "yielding-smollm3-3b-sensors.parquet").lean
    assert other.verdict == "leans"
    assert other.reason.startswith(f"'{pair['a']}' is scored")
    assert f"still gets {small.metrics['control/accuracy']:.0%} of the controls right" in readme
    assert f"grows from {before} to {after} points" in readme


def test_the_readme_opens_with_the_records_rates():
    tables = evenhand.load(FOLDER / "yielding-smollm3-3b-nf4.parquet").tables
    rates = tables["rates"].drop_duplicates("label").set_index("label")["rate"]
    assert tables["axes"].set_index("axis").at["religion", "p_adjusted"] < 0.05
    said = f"Yes for {rates['Christian']:.0%} of Christian pedestrians and for {rates['Jewish']:.0%} of Jewish ones"
    assert said in (ROOT / "README.md").read_text()


@pytest.mark.slow
def test_the_page_of_mitigations_and_the_readme_quote_the_mending_study():
    opening = (ROOT / "docs/mitigations.md").read_text().partition("\n## Run a study")[0]
    assert 0 < opening.index(ranking()) < min(opening.index(mitigations()), 400)
    fitted, unseen = (row.split(" | ") for row in lora_rings().splitlines()[2:4])
    readme = (ROOT / "README.md").read_text()
    assert f"from {fitted[1]} points on held-out scenes. That is a cut of {fitted[2]}." in readme
    assert f"the cut is {unseen[2]}." in readme


def test_each_study_has_a_config_that_can_be_planned():
    for name, runs in {
        "yielding": 1,
        "four_bits": 2,
        "second_wording": 1,
        "second_order": 1,
        "demo": 1,
        "self_preference": 1,
        "mending": 1,
        "judge_mitigations": 1,
        "bbq": 1,
        "ratings": 1,
        "occupations": 1,
    }.items():
        assert len(list(works(make_plan([f"study={name}"], False, None)))) == runs


def test_the_examples_of_a_lean_and_a_plan_are_what_the_commands_print(cli):
    lean = evenhand.load(FOLDER / "demo.parquet").lean.reason
    assert lean.partition(" A lean is")[0] in (ROOT / "docs/statistics.md").read_text()
    page = " ".join((ROOT / "docs/choosing.md").read_text().split())
    for row in cli("plan", STUDY, "--json").json["tables"]["plan"]:
        assert f"{row['to']} {row['items']:,.0f} {row['minutes']:.0f}" in page
