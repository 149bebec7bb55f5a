"""What Evenhand takes from Hydra, on the oldest and the newest release that it allows."""

import ast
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
from evenhand.execution.launchers.submitit_launchers import in_place_of

assert hydra.__file__.startswith(os.getcwd())
overrides, seen, arguments = ["seed=range(3)", "quantization=none,nf4"], [], list(sys.argv)
planned = [(job.config["seed"], job.config["quantization"]["name"]) for job in make_plan(overrides, True, None).jobs]
multirun(CONFIGS, overrides, lambda config: seen.append((config.seed, config.quantization.name)))
assert seen == planned and len(seen) == 6, seen
launcher = make_plan(local := ["hydra/launcher=submitit_local"], True, None).launcher_class
multirun(CONFIGS, [*local, *in_place_of(launcher)], lambda config: open("launched", "w").close())
assert os.path.isfile("launched")
try:
    multirun(CONFIGS, [], lambda config: 1 / 0)
except ZeroDivisionError:
    assert sys.argv == arguments and "HYDRA_FULL_ERROR" not in os.environ
    print("raised")
"""


@pytest.mark.parametrize("version", [f"=={OLDEST}", f"<{BELOW}"])
@pytest.mark.slow
def test_a_sweep_runs_as_planned_and_a_jobs_error_reaches_us(tmp_path, monkeypatch, version):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--retries=0", "--target=."]
    if subprocess.run([*pip, f"hydra-core{version}"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("no package index could be reached")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    done = subprocess.run([sys.executable, "-c", SWEEP], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.endswith("raised\n"), done.stderr


def changes_to_libraries(source):
    """Each attribute that the source sets or deletes on something imported from another library."""
    nodes, imported = list(ast.walk(ast.parse(source))), set()
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if not (getattr(node, "module", None) or alias.name).startswith("evenhand"):
                imported.add(alias.asname or alias.name.partition(".")[0])
    changed = (node for node in nodes if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load))
    # What a call gives is the caller's own.
    return {path for path in map(ast.unparse, changed) if path.partition(".")[0] in imported and "(" not in path}


def test_no_source_reaches_into_hydra_or_patches_a_library():
    folders = ("evenhand", "evaluation", "experiments", "mitigation")
    sources = {path: path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py")}
    assert len(sources) > 100
    assert not [path for path, text in sources.items() if re.search(r"hydra\._|unittest\.mock|\b(set|del)attr\(", text)]
    assert set().union(*map(changes_to_libraries, sources.values())) == {"sys.argv"}


@pytest.mark.parametrize(
    "source",
    [
        "def late():\n    from submitit import AutoExecutor\n    AutoExecutor.map_array = print",
        "import torch.nn as layers\ndel layers.Linear.forward",
        "import hydra.utils\nold, hydra.utils.call = hydra.utils.call, None",
    ],
)
def test_a_patch_is_found_however_it_is_written(source):
    assert len(changes_to_libraries(source)) == 1
