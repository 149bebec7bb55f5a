"""Writes a store that later releases must open: python tests/support/write_store.py tests/stores/format-N.tar.xz"""

import os
import sqlite3
import sys
import tarfile
from contextlib import closing, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from evenhand.cli import main
from evenhand.core import ModelInfo, Part, Reply, Request, Wrapped, user
from evenhand.models.cache import CachedModel

STEERING = [f"mitigation.steering.{key}" for key in ("operations=[add]", "layers=[1]", "strengths=[4]")]
COMMANDS = {
    "plain": ["experiment.limit=24", "experiment.axes=[gender]", "split=true"],
    "steered": ["experiment.limit=24", "experiment.axes=[gender]", "mitigation=steering", *STEERING],
    "all": ["experiment=all", "experiment.limit=3", "experiment.axes=[age]", "experiment.rivals=[./rival]"],
    "sweep": ["-m", "experiment.limit=4", "experiment.axes=[gender]", "quantization=none,nf4"],
}
QUESTION = Request((user(Part("question", "Stop?")),), ("Yes", "No"))
ANSWER = Reply(logprobs=(-0.25, -1.5))


def stored_model(answer):
    return CachedModel(Wrapped(ModelInfo("kept", fingerprint="kept"), answer), Path("replies"))


def write(target):
    from tiny import make_network, make_tokenizer, save

    tokenizer = make_tokenizer()
    for seed, name in enumerate(["tiny", "rival"]):
        save(name, make_network(tokenizer, seed=seed), tokenizer)
    stored_model(lambda _: [ANSWER]).ask([QUESTION])
    for name, overrides in COMMANDS.items():
        with Path(f"{name}.json").open("w") as file, redirect_stdout(file):
            assert main(["run", "model.name=tiny", *overrides, "--json"]) == 0
    pack(target, "replies/**/*.json", "mlruns/**/*.safetensors")


def pack(target, *patterns):
    """The copy names no machine, and leaves out what is worked out again from the records."""
    with closing(sqlite3.connect("mlflow.db")) as old, closing(sqlite3.connect("kept.db")) as new:
        new.executescript("\n".join(old.iterdump()).replace(str(Path.cwd()), "/elsewhere"))
    Path("kept.db").replace("mlflow.db")
    with tarfile.open(target, "w:xz") as archive:
        for pattern in ("mlflow.db", "*.json", "mlruns/**/*.parquet", *patterns):
            for path in Path().glob(pattern):
                archive.add(path)


if __name__ == "__main__":
    archive_path = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as folder, patch("platform.node", lambda: "elsewhere"):
        os.chdir(folder)
        write(archive_path)
