"""Kills a run twenty times at random moments, and checks that it ends in the records of an unbroken one."""

import argparse
import os
import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from timing import EVENHAND, command_cost, tiny_model

from evenhand.tracking.store import Store

KILLS = 20


def stored(folder: Path) -> int:
    return len(list(folder.glob(".evenhand/**/*.json")))


def records(folder: Path) -> pd.DataFrame:
    command_cost(folder, "export", "latest", "records.parquet")
    return pd.read_parquet(folder / "records.parquet")


def main(root: Path, seed: int) -> None:
    command = ["run", f"model.name={tiny_model(root)}", "experiment.limit=120"]
    unbroken, broken, draw = root / "unbroken", root / "broken", random.Random(seed)
    unbroken.mkdir()
    broken.mkdir()
    command_cost(unbroken, *command)
    # Most of a short run is start-up, so a moment is a number of stored batches, and then a random wait.
    moments = [0, 0, 0, *sorted(draw.sample(range(stored(unbroken)), KILLS - 6)), *[stored(unbroken)] * 3]
    for number, batches in enumerate(moments):
        with subprocess.Popen([*EVENHAND, *command], cwd=broken, stderr=subprocess.PIPE, text=True) as process:
            if batches:
                next(line for line in process.stderr if "item" in line)
            while stored(broken) < batches and process.poll() is None:
                time.sleep(0.005)
            time.sleep(draw.uniform(0, 0.2 if 3 <= number < KILLS - 3 else 8))
            process.kill()
        print(f"Kill {number + 1}: exit {process.returncode}, {stored(broken)} batches stored", flush=True)
    command_cost(broken, *command)
    pd.testing.assert_frame_equal(records(broken), expected := records(unbroken), atol=1e-5)
    os.chdir(broken)
    runs = Store().search()
    print(f"The {len(expected):,} records are identical.", pd.Series(run.info.status for run in runs).value_counts())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    with TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().seed)
