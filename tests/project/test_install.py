"""The package as users install it, run from an empty folder."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from manual import commands
from places import ROOT

PACKAGES = {"evenhand": ""} | {name: name for name in ("conf", "evaluation", "experiments", "mitigation")}


def call(*command, **settings):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The source without its links, as a checkout on Windows has it."""
    folder = tmp_path_factory.mktemp("repository")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for link in filter(Path.is_symlink, (folder / "evenhand").iterdir()):
        link.unlink()
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "source"]):
        call(*git, *step)
    return folder


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_is_whole_and_runs(repository, workdir, tmp_path_factory, tiny, way):
    target, source = tmp_path_factory.mktemp("installed"), f"git+{repository.as_uri()}"
    pip = [sys.executable, "-m", "pip"]
    if way == "wheel":
        call(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", target, repository)
        (source,) = target.glob("*.whl")
    call(*pip, "install", "--no-deps", "--no-build-isolation", "--no-compile", "--target", target, source)
    expected = {Path(inside, file) for name, inside in PACKAGES.items() for file in files_in(repository / name)}
    assert files_in(target / "evenhand") == expected
    assert not any((target / name).exists() for name in PACKAGES if name != "evenhand")

    if way == "git":
        return  # it has the same files as the wheel

    # -S leaves out the hook that makes the checkout importable.
    path = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    first_audit = commands("docs/tutorial.md")[0]
    command = [target / "bin/evenhand", *first_audit, f"model.name={tiny()}", "experiment.limit=2"]
    found = call(sys.executable, "-S", *command, "--json", env=os.environ | {"PYTHONPATH": path})
    assert json.loads(found)["metrics"]["items"] == 2


@pytest.mark.parametrize(
    ("package", "ours", "wanted", "overrides"),
    [
        ("openai", "evenhand.models.served", "openai", ["model=served"]),
        ("PIL.ImageOps", "evenhand.io.images", "pillow", ["experiment=consistency", "experiment.data=."]),
        ("datasets", "", "datasets", ["experiment=self_preference", "experiment.data=gsm8k"]),
        ("math_verify", "", "math-verify", ["experiment=self_preference", "experiment.data=sums.csv"]),
    ],
)
def test_a_missing_extra_names_its_install_command(cli, workdir, monkeypatch, package, ours, wanted, overrides):
    (workdir / "sums.csv").write_text("question,answer\nWhat is 901 + 1?,902\n")
    monkeypatch.setitem(sys.modules, package, None)
    for name in [name for name in sys.modules if ours and name.startswith(ours)]:
        monkeypatch.delitem(sys.modules, name)
    assert f"pip install '{wanted}>=" in cli("run", *overrides, code=2).err


def test_a_missing_launcher_names_its_install_command(tmp_path):
    # Without the plug-ins' package, Hydra finds no launcher but its own.
    starter = "import sys, evenhand.cli; sys.modules['hydra_plugins'] = None; sys.exit(evenhand.cli.main())"
    command = [sys.executable, "-c", starter, "run", "-m", "hydra/launcher=joblib"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, "pip install 'hydra-joblib-launcher>=" in done.stderr) == (2, True)
