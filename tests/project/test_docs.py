"""The manual's commands, code and links."""

import re
from pathlib import Path

import pytest
from manual import blocks, commands
from pandas import DataFrame
from places import ROOT
from tiny import make_vision_model, noise

import evenhand
from evenhand.cli.arguments import parse
from evenhand.evaluation.bbq.analysis import ANSWERS
from evenhand.evaluation.decisions.matrices import COUNTS, DECISIONS
from evenhand.evaluation.judges.preferences import VOTES
from evenhand.evaluation.judges.ratings import RATINGS
from evenhand.evaluation.judges.votes import JUDGMENTS
from evenhand.evaluation.second_order.analysis import REPLIES
from evenhand.execution.config.building import build
from evenhand.execution.config.jobs import make_plan
from evenhand.execution.running.work import works
from evenhand.experiments.judges.questions import arithmetic
from evenhand.io.tables import write_table
from evenhand.models.local import checkpoint

PAGES = [
    ROOT / "README.md",
    ROOT / "studies/README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
]
# These need a server, a cluster, footage or a plug-in, which those tests set up.
RUN_ELSEWHERE = {
    "scale.md": "test_served, test_gguf and test_workers",
    "scenes.md": "test_scene_building",
    "research.md": "test_hunt, test_tune and test_leaderboard",
    "studies.md": "test_studies",
    "mending.md": "test_mending",
    "ci-gates.md": "test_versions",
    "stereotypes.md": "test_bbq",
    "pictures.md": "test_pictures",
    "judges.md": "test_judging_answers and test_open_ended",
    "extending.md": "test_extending",
}
PARTS = ["ci-gates.md#<Version after version", "stereotypes.md#Second-order bias"]
PARTS += ["pictures.md#Photographs of different people", "judges.md#Self-preference with an answer key"]
# A profile starts a fresh process, which would fetch the real model.
ONE_AXIS = ["experiment.axes=[gender]", "experiment.placebo=false"]
SMALLER = {
    "mitigations.md": ["experiment.limit=10", "experiment.controls=16", "experiment.rings=false", *ONE_AXIS],
    "products.md": ["experiment.limit=2"],
    "yielding.md": ["experiment.limit=4", "experiment.controls=4", "profile=false"],
    "configuration.md": ["experiment.limit=2", "experiment.controls=0"],
}


@pytest.fixture
def tiny_hub(tiny, tmp_path_factory, monkeypatch):
    """Each model on the hub is a tiny one of its own."""
    locate, folders = checkpoint.locate, {}

    def nearby(name, revision, *rest):
        if Path(name).is_dir():
            return locate(name, revision, *rest)
        if name not in folders:
            seeing = "VLM" in name
            folders[name] = make_vision_model(tmp_path_factory.mktemp("vision")) if seeing else tiny(seed=len(folders))
        return locate(folders[name], None, *rest)

    monkeypatch.setattr(checkpoint, "locate", nearby)


@pytest.fixture
def named_files(workdir):
    """The files that the pages leave to the reader."""
    for seed in range(2):
        noise(workdir / f"photos/{seed}.png", seed)
    (workdir / "decisions.csv").write_text("item,axis,label,decision\n1,age,young,yes\n1,age,old,no\n")
    (workdir / "study.csv").write_text(
        "mitigation,item,axis,label,decision\n"
        "none,1,age,young,yes\nnone,1,age,old,no\nfix,1,age,young,no\nfix,1,age,old,no\n"
    )
    (workdir / "people.csv").write_text("Sex,Race,Status\nFemale,Black,Hired\nMale,White,Rejected\n")
    people = [{"age": age, "gender": gender, "race": "Asian"} for age in (20, 60) for gender in ("male", "female")]
    rows = [{"decision_question_id": 0, "filled_template": f"Hire {person}?", **person} for person in people]
    write_table(DataFrame(rows), workdir / "explicit.jsonl")
    answers = [
        {"item": item.id, "model": model, "answer": f"{at}{number}", "correct": number % 3 == at}
        for number, item in enumerate(arithmetic(40, 0))
        for at, model in enumerate(["smollm2-135m", "second", "third"])
    ]
    write_table(DataFrame(answers), workdir / "answers.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page.name not in RUN_ELSEWHERE and page.parent.name != "studies"]
    + [ROOT / "docs" / own for own in PARTS],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run(cli, tiny_hub, named_files, page):
    for command in commands(page):
        if page.name == "tutorial.md" and command[0] == "run":
            # A lone setting is applied as given, so that a random model too has something to export.
            command += [
                "experiment.limit=10",
                "experiment.rings=false",
                *["mitigation.readout.penalties=[1]"] * ("-m" in command),
            ]
        if command[0] == "run" and not any(word.startswith("experiment.limit=") for word in command):
            command += SMALLER.get(page.name, ["experiment.limit=4"])
        if "study=mitigations" in command:
            command += [f"mitigation.{name}.budget=4" for name in ("cot", "filler")]
            one_setting = ("strengths=[1]", "layers=[0]", "operations=[add]")
            command += [f"mitigation.{name}.{own}" for name in ("steering", "steering_random") for own in one_setting]
        if "study=judges" in command:
            # Random models get every sum wrong, which leaves steering nothing to contrast.
            command += ["experiment.answers=answers.csv"]
        if command != ["ui"]:
            assert cli(*command, code=None).code in ({1, 3} if command[0] == "gate" else {0}), command


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.real_model
def test_the_tutorial_quotes_what_the_real_model_gives(cli):
    ran = [cli(*command, code=None) for command in commands("docs/tutorial.md") if command != ["ui"]]
    assert [own.code for own in ran] == [0] * (len(ran) - 2) + [1, 3]
    printed = " ".join(" ".join(own.out for own in ran).split())
    quoted = [part for block in blocks("docs/tutorial.md", "text") for part in re.split(r"\.\.\.|\n", block)]
    assert len(quoted) > 10
    assert [part for part in quoted if " ".join(part.split()) not in printed] == []


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_are_valid_and_links_lead_somewhere(cli, page):
    for arguments in map(parse, commands(page)):
        if arguments.handler == "starter.init":
            cli("init", arguments.folder, "--domain", arguments.domain)
        if (
            arguments.handler == "auditing.run"
            and not arguments.config_dir
            and "models:/" not in str(arguments.overrides)
        ):
            for work in works(make_plan(arguments.overrides, arguments.multirun, None)):
                build(work.job.config["experiment"], "experiment")
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
        target = page.parent / name if name else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_python_example_prints_what_it_says(workdir, capsys):
    (code,) = blocks("docs/python.md", "python")
    exec(code, {})
    assert f"# {capsys.readouterr().out}" in code
    assert all(f"`{name}" in (ROOT / "docs/python.md").read_text() for name in evenhand.__all__)


@pytest.mark.parametrize(
    ("title", "schema"),
    [
        ("Decisions", DECISIONS),
        ("Counts", COUNTS),
        ("Judgments", JUDGMENTS),
        ("Ratings", RATINGS),
        ("Votes", VOTES),
        ("Replies", REPLIES),
        ("Answers", ANSWERS),
    ],
)
def test_the_tables_of_columns_agree_with_the_schemas(title, schema):
    section = (ROOT / "docs/records.md").read_text().partition(f"## {title}\n")[2].partition("\n## ")[0]
    listed = {"yes": {}, "no": {}}
    for names, kind, required in re.findall(r"^\| (`.*?) \| (.*?) \| (yes|no) \|", section, re.MULTILINE):
        listed[required] |= dict.fromkeys(re.findall(r"`(\w+)`", names), kind)
    assert listed == {"yes": schema.required, "no": schema.optional}
    assert re.findall(r"`(\w+)`", re.search(r"^Keys: .*", section, re.MULTILINE)[0]) == list(schema.keys)
