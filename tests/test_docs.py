"""The manual's commands, code and links."""

import re
import shlex
from pathlib import Path

import pytest

import evenhand
from evenhand.cli.arguments import parse
from evenhand.runner.building import build
from evenhand.runner.job import works
from evenhand.runner.planning import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("evenhand ")]


@pytest.mark.parametrize("page", ["README.md", "docs/ci-gates.md", "docs/domains.md"])
def test_a_walk_through_runs(cli, tiny, page):
    for command in commands(page):
        if "experiment=discrim_eval" not in command:
            model = [f"model.name={tiny()}", "model.label=smollm2-135m"] if command[0] == "run" else []
            assert cli(*command, *model, code=None).code in ({1, 3} if command[0] == "gate" else {0})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_are_valid_and_links_lead_somewhere(page):
    for arguments in map(parse, commands(page)):
        if arguments.handler == "auditing.run" and not arguments.config_dir:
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
