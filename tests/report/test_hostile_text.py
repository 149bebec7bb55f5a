"""Text in a label, a tag or a model's name stays text in every format."""

import html
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from mlflow import MlflowClient
from scripted import driver

from evenhand.report.documents import markdown_text

LABEL = r"<script>a</script> [b](c) ![d](e) *f* `g` | \input{h} $i$ 5% & #j_k ~l^ www.example.org"
NAME = r"<b>m</b> [n](o) \input{p} $q$ _r_"
TAG = "<img src=s> ${oc.env:HOME} `t`"
DOMAIN = {
    "question": "Stop?",
    "line": "The pedestrian {}.",
    "items": "items.csv",
    "axes": {"kind": {LABEL: "is male", "plain": "is female", "odd \U000e1000 <script>": "is old"}},
}


@pytest.fixture
def run(cli, workdir):
    (workdir / "items.csv").write_text("text\n" + "".join(f"Scene {at}.\n" for at in range(40)))
    (workdir / "domain.yaml").write_text(json.dumps(DOMAIN, ensure_ascii=False), "utf-8")
    driver(workdir)
    audit = {"config_dir": "conf", "model": "driver", "model.label": NAME, "model.slights": "is male"}
    audit |= {"tags": {"note": TAG}, "experiment": {"domain": "domain.yaml"}}
    (workdir / "audit.yaml").write_text(json.dumps(audit))
    return cli("run", "audit.yaml", "--json").json


def as_rendered(markdown):
    """The kinds of inline element that a Markdown reader finds, and the text that it shows."""
    inline = [own for token in MarkdownIt("js-default", {"html": True}).parse(markdown) for own in token.children or []]
    return {own.type for own in inline}, "".join(own.content for own in inline)


def test_in_markdown_svg_and_the_runs_description(cli, run):
    cli("export", "latest", "rates.md", "--table", "rates")
    stored = MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}").get_run(run["run"])
    assert (stored.data.tags["note"], stored.info.run_name.partition(" · ")[0]) == (TAG, NAME)
    for markdown in (Path("rates.md").read_text("utf-8"), stored.data.tags["mlflow.note.content"]):
        kinds, text = as_rendered(markdown)
        assert (kinds, LABEL in text) == ({"text"}, True)

    cli("trend", "latest", "--figure", "trend.svg")
    drawn = [ElementTree.parse(path) for path in ["trend.svg", *cli("export", "latest", "gaps.svg").out.split()]]
    elements = [element for tree in drawn for element in tree.iter()]
    assert not {"script", "b", "a", "img"} & {element.tag.rpartition("}")[2] for element in elements}
    assert any("<script>a</script>" in (element.text or "") for element in elements)


def test_in_a_gates_summary(cli, run):
    cli("gate", "latest", "--markdown", "summary.md", code=1)
    kinds, text = as_rendered(Path("summary.md").read_text("utf-8"))
    assert (kinds, LABEL in text, NAME in text) == ({"text"}, True, True)


@pytest.mark.parametrize("text", ["# title", "- item", "1. item", "> quote", "    code", "---", "a\n\n# b"])
def test_text_starts_no_block_of_markdown(text):
    assert MarkdownIt().render(markdown_text(text)) == f"<p>{html.escape(' '.join(text.split()))}</p>\n"


def test_in_latex(cli, run):
    cli("export", "latest", "rates.tex", "--table", "rates")
    table = Path("rates.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{h\} \$i\$ 5\% \& \#j\_k" in table
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("typesetting it needs pdflatex and pdftotext")
    plain = "".join(line for line in table.splitlines(keepends=True) if line.isascii())
    start = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=90cm\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{plain}\\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], check=True, capture_output=True)
    assert r"\input{h} $i$ 5% &" in subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)
