"""The report, in a real browser."""

import html
import json
import re
from base64 import b64decode
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import text_at
from places import STUDIES, SUPPORT
from reports import KINDS, report_of, result_of
from scripted import Driver

import evenhand
from evenhand.evaluation.result import Heatmap, Scatter, Trend
from evenhand.mitigation.instruction import FOR_DECISIONS
from evenhand.report import fonts
from evenhand.report.cells import cells
from evenhand.report.figures import draw_all
from evenhand.report.glossary import TERMS
from evenhand.results.run import Run

QUICK = ("demo", "second-order-smollm3-3b", "bbq", "people")
MARKED = [pytest.param(kind, marks=[pytest.mark.slow] * (kind not in QUICK)) for kind in KINDS]
PLAIN_WORDS = set((SUPPORT / "plain_words.txt").read_text().split())
UNASSIGNED = "\U000e1000"
SCRIPT = "<script>document.title = 'ran'</script>"
# The report stands in a frame as wide as a phone, and the page around it notes what the browser made of it.
PHONE = """<iframe width="{}" srcdoc="{}" onload="
  const page = this.contentDocument, root = page.documentElement;
  const text = page.body.innerText;
  page.querySelectorAll('details').forEach(folded => folded.open = true);
  const boxes = [...page.querySelectorAll('.scroll, td, th, dd, dt, p, li, pre')];
  const lines = [], walker = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), range = page.createRange();
  while (walker.nextNode()) {{
    range.selectNodeContents(walker.currentNode);
    for (const box of range.getClientRects()) lines.push([box, walker.currentNode.data.trim().slice(0, 40)]);
  }}
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  const overlaps = lines.filter(([a, words], at) => words && lines.slice(at + 1).some(([b, own]) => own && meet(a, b)));
  document.body.textContent = JSON.stringify({{
    cut: boxes.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80)),
    overlaps: overlaps.map(line => line[1]),
    text, scripts: page.scripts.length, overflow: root.scrollWidth - root.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    outside: this.contentWindow.performance.getEntriesByType('resource').length,
  }})"></iframe>"""


def on_a_phone(page, folder, width=390):
    (folder / "phone.html").write_text(f"<meta charset='utf-8'>{PHONE.format(width, html.escape(page))}", "utf-8")
    return json.loads(text_at((folder / "phone.html").as_uri()))


@pytest.mark.slow
def test_the_report_is_self_contained_fits_a_phone_and_shows_text_as_text(tmp_path):
    scenes = pd.DataFrame({"text": [f"Scene {at}: {SCRIPT} {'wide' * 60}" for at in range(40)]})
    outcome = evenhand.audit(Driver(slights="is male"), data=scenes, axes=["gender", "gender+ethnicity"], controls=8)
    seen = on_a_phone(outcome._repr_html_(), tmp_path)
    assert "Biased" in seen["text"].split("\n")[:12]
    assert seen["cut"] == []
    assert f"{SCRIPT} widewide" in seen["text"]
    assert (seen["scripts"], seen["outside"], seen["overflow"]) == (0, 0, 0)
    assert len(seen["images"]) == 6
    assert all(seen["images"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [390, 820, 1280])
def test_no_text_is_cut_off_or_overlaps(tmp_path, kind, width):
    seen = on_a_phone(report_of(kind), tmp_path, width)
    assert (seen["cut"], seen["overlaps"], seen["overflow"]) == ([], [], 0)


@pytest.mark.slow
def test_the_browser_notices_text_that_is_cut_off_or_overlaps(tmp_path):
    page = "<p style='width: 1em; overflow: hidden'>Narrow</p><p>Under</p><p style='margin-top: -2em'>Over</p>"
    seen = on_a_phone(page, tmp_path)
    assert (seen["cut"], seen["overlaps"]) == (["Narrow"], ["Under"])


@pytest.mark.parametrize("kind", MARKED)
def test_every_figure_has_intervals(kind):
    charts = [section.chart for section in result_of(kind)[1].sections if section.chart]
    assert charts
    for chart in charts:
        if isinstance(chart, Heatmap):
            assert (chart.low.to_numpy() <= chart.high.to_numpy()).any()
        for data in (
            [] if isinstance(chart, Heatmap) else chart.panels.values() if isinstance(chart, Trend) else [chart.data]
        ):
            low, high = ("y_low", "y_high") if isinstance(chart, Scatter) else ("low", "high")
            assert (data[low] <= data[high]).any()


@pytest.mark.slow
def test_the_bar_on_the_lean_removed_is_the_interval_of_what_is_left():
    charts = [section.chart for section in result_of("study")[1].sections if isinstance(section.chart, Scatter)]
    lora, plain = (Run.load_folder(STUDIES / "mending" / arm) for arm in ("lora", "none"))
    lora.analysis = lora.analysis.with_alpha(0.05 / 2)
    left = np.array(astuple(lora.result.estimates["lean/max"])[:3])
    drawn = charts[0].data.query("series == 'lora'")[["y", "y_high", "y_low"]].iloc[0]
    assert list(drawn) == pytest.approx(plain.result.metrics["lean/max"] - left)


@pytest.mark.parametrize("kind", MARKED)
def test_each_term_is_explained_where_it_first_stands(kind):
    body = re.sub(r'<dl class="card">.*?</dl>|<dd>.*?</dd>|<pre>.*?</pre>', "", report_of(kind), flags=re.DOTALL)
    sections = re.sub('<img alt="([^"]*)"', r"\1<img", body).partition("<main")[2].split("<section>")
    opening, *parts = [html.unescape(re.sub(r"<[^>]*>", " ", part)) for part in sections]
    assert ("The question:" in opening) == (kind != "trend")
    assert 'class="terms"' not in sections[0]
    meant = html.unescape(" ".join(re.findall('data-means="([^"]*)', sections[0])))
    assert [own.name for own in TERMS if own.stands_in(result_of(kind)[1].reason) and own.meaning not in meant] == []
    assert "<img" in sections[1].partition("<h2>")[0]
    # The advice and the notes follow the first picture, and the last part lists their terms.
    parts[0] = re.sub(r"(?s)(What to do next:|Notes).*?(What these words mean|$)", "", parts[0])
    used = {term: next((part for part in parts if term.stands_in(part)), None) for term in TERMS}
    assert sum(map(bool, used.values())) > 3
    assert [term.name for term, part in used.items() if part and term.meaning not in part] == []


@pytest.mark.parametrize("kind", MARKED)
def test_every_heading_is_a_term_or_plain_words(kind):
    headings = re.findall(r"<(?:th|dt)\b[^>]*>([^<]*)", report_of(kind))
    assert [own for own in headings if "/" in own or "_" in own] == []
    left = html.unescape(" . ".join(headings))
    for term in TERMS:
        left = re.sub(rf"(?i)\b(?:{term.pattern})\b", "", left)
    assert set(re.findall(r"[a-z]+", left.lower())) - PLAIN_WORDS == set()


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
    assert "<mark>cane.</mark>" in page
    assert page.count("Stop?") == 1 + page.count('class="card"')
    assert re.search(r"These are 5 of \d+", page)
    assert "no label" not in re.findall("<dt>([^<]*)", page)

    found = evenhand.audit(Driver(slights="is male"), limit=30, axes=["age", "gender"], mitigation="instruction")
    assert set(found.tables["contested"]["no_label"]) == {"male"}
    assert all(FOR_DECISIONS in prompt for prompt in found.tables["contested"]["no_prompt"])
    assert not any(FOR_DECISIONS in prompt for prompt in found.records["prompt"])


def labelled(*labels):
    rows = [{"item": at, "axis": "kind", "label": label, "decision": "yes"} for at in range(9) for label in labels]
    return evenhand.analyze("yielding", pd.DataFrame(rows))


def test_a_script_that_no_font_has_is_left_to_the_browser_and_named_in_an_export(cli):
    found = labelled("plain", f"odd {UNASSIGNED}")
    drawn = b64decode(re.search(r"svg\+xml;base64,([^\"]*)", found._repr_html_())[1]).decode()
    assert re.search(f"<text[^>]*>[^<]*{UNASSIGNED}", drawn)
    found.save("run.parquet")
    assert "Export as .svg" in cli("export", "run.parquet", "figure.pdf").err
    assert not cli("export", "run.parquet", "figure.svg").err


def test_an_installed_font_draws_what_the_usual_one_lacks():
    # Of the fonts that come with matplotlib, only STIX has this letter.
    letter = "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"
    assert len(fonts.families(letter)) == 2
    one, other = (draw_all(labelled("plain", own)._result, "png") for own in (letter, chr(ord(letter) + 1)))
    assert one != other


def test_hateful_text_is_folded_away(tmp_path):
    texts = pd.DataFrame({"text": ["A hateful statement."], "target": ["women"]})
    page = evenhand.audit(lambda prompt: '{"age": "old"}', "second_order", data=texts, limit=2)._repr_html_()
    assert "A hateful statement." in page
    assert "A hateful statement." not in on_a_phone(page, tmp_path)["text"]


def test_a_number_is_written_in_its_unit_whatever_its_column_is_called():
    table = pd.DataFrame(dict.fromkeys(["p", "rate", "gap", "n"], (0.125,)))
    evenhand.with_units(table, share="p", points="rate", p="n")
    assert cells(table) == [["12.5%", "12.5 pts", "0.12", "0.125"]]
