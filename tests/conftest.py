import gc
import json
import os
import shutil
from dataclasses import dataclass
from functools import cache

import browser
import pytest
from mock_server import serving
from places import SHARED

# Two test workers share two cores, and tiny models gain nothing from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def settled():
    """Each change of model collects garbage, and need not look through all that earlier tests imported and kept."""
    gc.collect()
    gc.freeze()
    yield
    browser.close()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the folder of outside data, shared/, is not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def tokenizer():
    from tiny import make_tokenizer

    return make_tokenizer()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, tokenizer):
    """The folder of a tiny model of some architecture."""
    from tiny import make_network, save

    root = tmp_path_factory.mktemp("models")
    make_network(tokenizer)
    gc.freeze()

    def folder(kind="llama", seed=0):
        path = root / f"{kind}-{seed}"
        return str(path) if path.is_dir() else save(path, make_network(tokenizer, kind, seed), tokenizer)

    return folder


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """The domain file of the small world, and the folder of a model trained on it."""
    from planted import write_world
    from trained import planted_name, unpacked

    root = tmp_path_factory.mktemp("planted")
    domain = write_world(root)
    folder = cache(lambda name: unpacked(name, root / name))
    return lambda biased, seed=0: (domain, folder(planted_name(biased, seed)))


@pytest.fixture(scope="session")
def graded(tmp_path_factory):
    """The same for the world whose log-odds are graded, and which has rings."""
    from graded import write_world
    from trained import unpacked

    root = tmp_path_factory.mktemp("graded")
    return write_world(root), unpacked("graded", root / "model")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Copying a store is much quicker than creating one."""
    from evenhand.tracking.store import Store

    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{path}")
        Store(create=True)
    return path


@pytest.fixture
def workdir(tmp_path, monkeypatch, empty_store, request):
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("evenhand.tracking.writing.draw_all", lambda result, kind: {})
    shutil.copy(empty_store, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path


@pytest.fixture
def server():
    with serving() as found:
        yield found


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(workdir, capsys):
    """Runs a command in this process, in an empty folder, and checks its exit code."""
    from evenhand.cli import main

    def run(*arguments, code=0):
        capsys.readouterr()
        ran = Ran(main(list(map(str, arguments))), *capsys.readouterr())
        assert code is None or ran.code == code, ran.out + ran.err
        assert "Traceback" not in ran.err, ran.err
        return ran

    return run
