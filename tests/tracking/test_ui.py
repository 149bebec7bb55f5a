"""The links that `evenhand ui` prints, followed in a real browser to a real MLflow server."""

import html
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from browser import browse

pytestmark = pytest.mark.slow


@pytest.fixture
def links(cli, tiny):
    cli("run", "-m", f"model.name={tiny()}", "experiment.limit=4", "experiment.axes=[age]", "mitigation=none,filter")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "evenhand", "ui", "--port", str(port)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = "".join(server.stdout.readline() for _ in range(3))
            for _ in range(600):
                with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield re.findall(r"http\S+", printed)
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()


def test_the_printed_links_open_on_the_report_and_on_the_verdicts(links, workdir):
    def seen(link, name):
        flags = ["--virtual-time-budget=30000", "--window-size=1700,900", f"--screenshot={workdir / name}.png"]
        return browse(link, workdir, *flags)

    report, table = seen(links[0], "report"), seen(links[1], "table")
    assert re.search(r'<iframe[^>]+src="blob:', report)
    assert "report.html" in report
    text = html.unescape(re.sub(r"<[^>]+>", "\n", table))
    assert {"verdict", "gap/max", "lean/max", "control/accuracy", "uninformative"} <= set(text.split("\n"))
    assert "llama-0 · none · filter" in text
