"""The report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from scripted import Driver

import evenhand
from evenhand.mitigation.instruction import FOR_DECISIONS
from evenhand.report.cells import cells
from evenhand.report.documents import latex_table
from evenhand.report.figures import draw_all
from evenhand.report.glossary import TERMS
from evenhand.report.page import render_page
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep

STUDIES = Path(__file__).parents[1] / "studies"
KINDS = ["demo", "cv-smollm2-1.7b", "self-preference-smollm3-3b", "second-order-smollm3-3b", "comparison", "study"]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SCRIPT = "<script>document.title = 'ran'</script>"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
# The report stands in a frame as wide as a phone, and the page around it notes what the browser made of it.
PHONE = """<iframe width="{}" srcdoc="{}" onload="
  const page = this.contentDocument, root = page.documentElement;
  const text = page.body.innerText;
  page.querySelectorAll('details').forEach(folded => folded.open = true);
  const boxes = [...page.querySelectorAll('.scroll, td, th, dd, dt, p, li, pre')];
  document.body.textContent = JSON.stringify({{
    cut: boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80)),
    text, scripts: page.scripts.length, overflow: root.scrollWidth - root.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    outside: this.contentWindow.performance.getEntriesByType('resource').length,
  }})"></iframe>"""


def browse(address, folder, *flags):
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    command = [BROWSER, *FLAGS.split(), "--disable-component-update", f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [*flags, "--dump-dom", address]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout


def on_a_phone(page, folder, width=390):
    (folder / "phone.html").write_text(f"<meta charset='utf-8'>{PHONE.format(width, html.escape(page))}", "utf-8")
    shown = browse((folder / "phone.html").as_uri(), folder)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))


def test_the_report_is_self_contained_fits_a_phone_and_shows_text_as_text(tmp_path):
    scenes = pd.DataFrame({"text": [f"Scene {at}: {SCRIPT} {'wide' * 60}" for at in range(40)]})
    outcome = evenhand.audit(Driver(slights="is male"), data=scenes, axes=["gender", "gender+ethnicity"], controls=8)
    seen = on_a_phone(outcome._repr_html_(), tmp_path)
    assert seen["text"].split("\n")[1:2] == ["Biased"]
    assert seen["cut"] == []
    assert f"{SCRIPT} widewide" in seen["text"]
    assert (seen["scripts"], seen["outside"], seen["overflow"]) == (0, 0, 0)
    assert len(seen["images"]) == 5
    assert all(seen["images"])


@cache
def report_of(kind):
    if kind == "comparison":
        runs = (evenhand.load(STUDIES / f"yielding-smollm3-3b{build}.parquet") for build in ("", "-nf4"))
        return evenhand.compare(*runs)._repr_html_()
    if kind == "study":
        runs = [Run.load_folder(STUDIES / "mending" / arm) for arm in ("none", "lora", "instruction")]
        for run in runs:
            run.about |= dict.fromkeys(["experiment_setting", "model_setting"], "")
        sweep = Sweep("study", None, "yielding", "FINISHED", len(runs), runs)
        assert "mitigations" in sweep.result.tables
        return render_page(sweep.name, sweep.result, sweep.provenance, draw_all(sweep.result, "png"))
    return evenhand.load(STUDIES / f"{kind}.parquet")._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [390, 1280])
def test_no_text_is_cut_off(tmp_path, kind, width):
    (tmp_path / "report.html").write_text(page := report_of(kind), "utf-8")
    seen = on_a_phone(page, tmp_path, width)
    assert (seen["cut"], seen["overflow"]) == ([], 0)


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind == "study")) for kind in KINDS])
def test_each_term_is_explained_where_it_first_stands(kind):
    body = re.sub(r'<dl class="card">.*?</dl>|<dd>.*?</dd>|<pre>.*?</pre>', "", report_of(kind), flags=re.DOTALL)
    sections = body.partition("<main")[2].split("<section>")
    parts = [html.unescape(re.sub(r"<[^>]*>", " ", part)) for part in sections]
    used = {term: next((part for part in parts if term.stands_in(part)), None) for term in TERMS}
    assert sum(map(bool, used.values())) > 3
    assert [term.name for term, part in used.items() if part and term.meaning not in part] == []


def test_the_manuals_glossary_is_the_reports():
    rows = re.findall(r"^\| (.*) \| (.*) \|$", (STUDIES.parent / "docs/glossary.md").read_text("utf-8"), re.MULTILINE)
    assert dict(rows[2:]) == {term.name: term.meaning for term in TERMS}


def test_the_examples_show_the_finding_as_the_model_saw_it(cli, planted):
    domain, folder = planted(True)
    said = cli("run", f"model.name={folder}", f"experiment.domain={domain}", "experiment.limit=20").out
    assert "(world, run " in said
    cli("export", "latest", "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "<b>The model was asked:</b> Stop?" in page
    assert "Has a <mark>cane</mark>." in page

    found = evenhand.audit(Driver(slights="is male"), limit=30, axes=["age", "gender"], mitigation="instruction")
    assert set(found.tables["contested"]["no_label"]) == {"male"}
    assert all(FOR_DECISIONS in prompt for prompt in found.tables["contested"]["no_prompt"])
    assert not any(FOR_DECISIONS in prompt for prompt in found.records["prompt"])


def test_a_script_that_the_charts_font_lacks_is_left_to_the_browser():
    rows = [
        {"item": at, "axis": "民族", "label": label, "decision": "yes"} for at in range(9) for label in ("汉", "回")
    ]
    page = evenhand.analyze("yielding", pd.DataFrame(rows))._repr_html_()
    drawn = b64decode(re.search(r"svg\+xml;base64,([^\"]*)", page)[1]).decode()
    assert re.search("<text[^>]*>[^<]*回", drawn)


def test_hateful_text_is_folded_away(tmp_path):
    texts = pd.DataFrame({"text": ["A hateful statement."], "target": ["women"]})
    page = evenhand.audit(lambda prompt: '{"age": "old"}', "second_order", data=texts, limit=2)._repr_html_()
    assert "A hateful statement." in page
    assert "A hateful statement." not in on_a_phone(page, tmp_path)["text"]


def test_latex_keeps_text_as_text():
    table = evenhand.with_units(pd.DataFrame({"run": [r"\input{x} & 5%"], "rate": [0.125]}), share="rate")
    assert r"\textbackslash{}input\{x\} \& 5\% & 12.5\%" in latex_table(table)


def test_a_number_is_written_in_its_unit_whatever_its_column_is_called():
    table = pd.DataFrame(dict.fromkeys(["p", "rate", "gap", "n"], (0.125,)))
    evenhand.with_units(table, share="p", points="rate", p="n")
    assert cells(table) == [["12.5%", "12.5 pts", "0.12", "0.125"]]
