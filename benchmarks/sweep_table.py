"""The CPU time that it takes to export the table of a stored sweep of 18 runs."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

SUPPORT = Path(__file__).parents[1] / "tests/support"
SWEEP = ["mitigation=none,lifting", "mitigation.lifting.by=0.3,0.6,0.9,1.2,1.5", "seed=0,1,2"]
AUDIT = ["experiment.axes=[religion,gender]", "experiment.controls=20", "experiment.rings=false", "split=true"]


def cpu_seconds(*words: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "evenhand", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": str(SUPPORT)})
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    sys.path.append(str(SUPPORT))
    from leaning import leaning, write_scenes

    with TemporaryDirectory() as folder:
        os.chdir(folder)
        cpu_seconds("run", "-m", *leaning(Path(folder), slights="Muslim"), write_scenes(200), *AUDIT, *SWEEP)
        for words in (["export", "latest", "table.tex"], ["leaderboard"]):
            print(f"{' '.join(words)}: {cpu_seconds(*words):.1f} s of CPU")


if __name__ == "__main__":
    main()
