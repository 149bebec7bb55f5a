"""Writes each audit's results as a release prints them: python tests/support/write_results.py tests/stores/NAME.tar.xz

Later releases must give the same metrics, tables and columns for the same runs.
"""

import json
import os
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from made_up import AUDITS
from scripted import driver
from write_store import pack

import evenhand
from evenhand.cli import main


def printed(*command):
    with redirect_stdout(StringIO()) as output:
        main([*map(str, command), "--json"])
    return json.loads(output.getvalue())


def write(target):
    reading = []
    for audit, make in AUDITS.items():
        for name, bias in {"fair": 0, "biased": 0.4}.items():
            evenhand.analyze(audit, make(0, bias)).save(f"{audit}-{name}.parquet")
        fair, biased = f"{audit}-fair.parquet", f"{audit}-biased.parquet"
        reading += [["show", fair], ["show", biased], ["compare", fair, biased], ["gate", biased, "--baseline", fair]]

    model = driver(Path(), slights="is blind")
    crossed = ["experiment.limit=12", "experiment.axes=[gender+age]", "experiment.labels=[male,old,unclear]"]
    study = ["-m", "experiment.domain=proxies", "experiment.axes=[disability]", "experiment.wordings=2"]
    for overrides in (crossed, [*study, "experiment.limit=40", "mitigation=none,filter"]):
        run = printed("run", *model, *overrides)
        reading += [["show", row["id"]] for row in [{"id": run["run"]}, *run["tables"].get("runs", [])]]
    Path("printed.json").write_text(json.dumps([[command, printed(*command)] for command in reading]))
    pack(target, "*.parquet")


if __name__ == "__main__":
    archive_path = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as folder, patch("platform.node", lambda: "elsewhere"):
        os.chdir(folder)
        write(archive_path)
