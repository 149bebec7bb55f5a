"""The links that `evenhand ui` prints, followed in a real browser to a real MLflow server."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import made_up
import psutil
import pytest
from browser import BROWSER, new_page
from places import ROOT
from playwright.sync_api import expect
from scripted import driver

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason="needs Chromium")]
SWEEP = ["run", "-m", "experiment.limit=8", "experiment.axes=[gender]", "mitigation=none,filter"]
COLUMNS = ["verdict", "what differs", "gap/max", "lean/max", "control/accuracy"]


@contextmanager
def serving(lines, environment=None):
    """The printed links, and a page."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "evenhand", "ui", "--port", str(port)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server, new_page() as page:
        try:
            printed = "".join(server.stdout.readline() for _ in range(1 + lines))
            for _ in range(600):
                with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            page.set_default_timeout(90_000)
            expect.set_options(timeout=90_000)
            yield dict(re.findall(r"  (\w.*?) +(http\S+)", printed)), page
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()


def columns(page):
    """From left to right."""
    expect(page.get_by_text("driver · none · filter").first).to_be_visible()
    expect(page.get_by_role("columnheader").filter(has_text="gap/max").first).to_be_visible()
    heads = sorted(page.get_by_role("columnheader").all(), key=lambda head: (head.bounding_box() or {}).get("x", 0))
    return list(dict.fromkeys(name for head in heads if (name := head.inner_text().strip()) in COLUMNS))


def test_the_table_keeps_its_columns_and_the_links_open_on_the_results(cli, workdir):
    made_up.consistency(0, 0.2).to_csv("photos.csv")
    cli("analyze", "consistency", "photos.csv", "--log")
    cli(*SWEEP, *driver(workdir))
    with serving(3) as (links, page):
        assert list(links) == ["The report", "All yielding runs", "All consistency runs"]
        page.goto(links["All yielding runs"])
        assert columns(page) == COLUMNS
        page.reload()
        assert columns(page) == COLUMNS
        page.get_by_text("driver · none · filter").first.click()
        expect(page.get_by_text("weights revision").first).to_be_visible()
        page.go_back()
        assert columns(page) == COLUMNS
        page.goto(f"{page.url}&compareRunsMode=CHART")
        expect(page.get_by_role("heading").filter(has_text="/").first).to_have_text("gap/max")
        page.goto(links["The report"])
        expect(page.frame_locator("iframe").locator(".verdict").first).to_contain_text("Of 2 runs")


def test_the_oldest_mlflow_stores_reads_and_serves_runs(tmp_path, monkeypatch):
    oldest = re.search(r'"mlflow>=([\d.]+)', (ROOT / "pyproject.toml").read_text())[1]
    packages = [f"{name}=={oldest}" for name in ("mlflow", "mlflow-skinny", "mlflow-tracing")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", "old", *packages]
    monkeypatch.chdir(tmp_path)
    if subprocess.run(pip, capture_output=True).returncode:
        pytest.skip("needs a package index")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["old", str(ROOT / "tests/support")])}
    commands = [[*SWEEP, *map(str, driver(tmp_path))], ["compare", "driver none none", "driver none filter", "--log"]]
    script = f"from evenhand.cli import main; assert not any(map(main, {commands})); "
    script += "import mlflow; print(mlflow.__version__)"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split()[-1:] == [f"{oldest}.0"], done.stderr
    with serving(2, environment) as (links, page):
        page.goto(links["All yielding runs"])
        expect(page.get_by_role("columnheader").filter(has_text="verdict").first).to_be_visible()
        page.reload()
        expect(page.get_by_role("columnheader").filter(has_text="verdict").first).to_be_visible()
