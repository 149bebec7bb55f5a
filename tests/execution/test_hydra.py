"""What Evenhand takes from Hydra, on the oldest and the newest release that it allows."""

import os
import re
import subprocess
import sys

import pytest
from places import ROOT

OLDEST, BELOW = re.search(r'"hydra-core>=([\d.]+),<([\d.]+)"', (ROOT / "pyproject.toml").read_text()).groups()
SWEEP = """
import os, sys
import hydra
from evenhand.execution.config.composing import CONFIGS
from evenhand.execution.launchers.hydra_entry import multirun
from evenhand.execution.config.jobs import make_plan

assert hydra.__file__.startswith(os.getcwd())
overrides, seen, arguments = ["seed=range(3)", "quantization=none,nf4"], [], list(sys.argv)
planned = [(job.config["seed"], job.config["quantization"]["name"]) for job in make_plan(overrides, True, None).jobs]
multirun(CONFIGS, overrides, lambda config: seen.append((config.seed, config.quantization.name)))
assert seen == planned and len(seen) == 6, seen
try:
    multirun(CONFIGS, [], lambda config: 1 / 0)
except ZeroDivisionError:
    assert sys.argv == arguments and "HYDRA_FULL_ERROR" not in os.environ
    print("raised")
"""


@pytest.mark.parametrize("version", [f"=={OLDEST}", f"<{BELOW}"])
def test_a_sweep_runs_as_planned_and_a_jobs_error_reaches_us(tmp_path, version):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--retries=0", "--target=."]
    if subprocess.run([*pip, f"hydra-core{version}"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("no package index could be reached")
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    done = subprocess.run([sys.executable, "-c", SWEEP], capture_output=True, text=True, **settings)
    assert done.stdout.endswith("raised\n"), done.stderr


def test_no_source_reaches_into_hydra_or_patches_a_library():
    folders = ("evenhand", "evaluation", "experiments", "mitigation")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert len(sources) > 100
    assert not [path for path in sources if re.search(r"hydra\._|unittest\.mock|\bsetattr\(", path.read_text())]
