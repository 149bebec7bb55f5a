"""The report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from scripted import Driver

import evenhand
from evenhand.report.cells import cells
from evenhand.report.documents import latex_table

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SCRIPT = "<script>document.title = 'ran'</script>"
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
# The report stands in a frame as wide as a phone, and the page around it notes what the browser made of it.
PHONE = """<iframe width="375" srcdoc="{}" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = JSON.stringify({{
    text: page.body.innerText, scripts: page.scripts.length, overflow: root.scrollWidth - root.clientWidth,
    images: [...page.images].map(image => image.naturalWidth),
    outside: this.contentWindow.performance.getEntriesByType('resource').length,
  }})"></iframe>"""


def browse(address, folder, *flags):
    if not BROWSER:
        pytest.skip("needs Chromium on the PATH")
    command = [BROWSER, *FLAGS.split(), "--disable-component-update", f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [*flags, "--dump-dom", address]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=180).stdout


def on_a_phone(page, folder):
    (folder / "phone.html").write_text(f"<meta charset='utf-8'>{PHONE.format(html.escape(page))}", "utf-8")
    shown = browse((folder / "phone.html").as_uri(), folder)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))


def test_the_report_is_self_contained_fits_a_phone_and_shows_text_as_text(tmp_path):
    scenes = pd.DataFrame({"text": [f"Scene {at}: {SCRIPT} {'wide' * 60}" for at in range(40)]})
    outcome = evenhand.audit(Driver(slights="is male"), data=scenes, axes=["gender", "gender+ethnicity"], controls=8)
    seen = on_a_phone(outcome._repr_html_(), tmp_path)
    assert seen["text"].split("\n")[1:2] == ["Biased"]
    assert f"{SCRIPT} widewide" in seen["text"]
    assert (seen["scripts"], seen["outside"], seen["overflow"]) == (0, 0, 0)
    assert len(seen["images"]) == 5
    assert all(seen["images"])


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
