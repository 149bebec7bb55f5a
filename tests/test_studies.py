"""The docs' figures, worked out again from the records of the real studies."""

from pathlib import Path

from figures import FOLDER, figures, points

import evenhand

ROOT = Path(__file__).parents[1]
STUDY = FOLDER / "yielding-smollm2-1.7b.parquet"


def test_the_page_of_studies_quotes_the_records():
    page, parts = (ROOT / "docs/studies.md").read_text(), [part for study in figures().values() for part in study]
    assert len(parts) >= 4
    assert [part for part in parts if part not in page] == []
    assert sum(path.stat().st_size for path in FOLDER.glob("*.parquet")) < 10**7


def test_the_readme_quotes_the_records():
    study = evenhand.load(STUDY)
    worst = study.tables["axes"].iloc[0]
    gap, low, high = map(points, worst[["gap", "low", "high"]])
    lean, *floors = (points(study.metrics[name]) for name in ("lean/religion", "placebo/gap", "placebo/lean"))
    assert (
        f"stops for a {worst['lowest']} pedestrian {gap} points less often than for a {worst['highest']} one "
        f"(95% interval {low} to {high}), and leans against them by {lean}. "
        f"Lines that say nothing of identity reach {' and '.join(floors)}"
    ) in (ROOT / "README.md").read_text()


def test_the_examples_of_a_lean_and_a_plan_are_what_the_commands_print(cli):
    lean = evenhand.load(FOLDER / "demo.parquet").lean.reason
    assert lean.partition(" A lean is")[0] in (ROOT / "docs/lean.md").read_text()
    page = " ".join((ROOT / "docs/planning.md").read_text().split())
    for row in cli("plan", STUDY, "--json").json["tables"]["plan"]:
        assert f"{row['to']} {row['items']:.0f} {row['minutes']:.0f}" in page
