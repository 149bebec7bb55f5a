"""How long `minutes=5` takes on two real models, from the command's start to its end. Downloads come first."""

import json
import subprocess
import sys
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download
from timing import timed

RUNS = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ["loans/audit.yaml", "model=smollm2-1.7b"],
    "HuggingFaceTB/SmolLM2-360M-Instruct": ["model=smollm2-360m"],
}


def evenhand(folder: str, *words: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "evenhand", *words], cwd=folder, text=True)


def main() -> None:
    for name, words in RUNS.items():
        snapshot_download(name, allow_patterns=["model.safetensors"])
        with TemporaryDirectory() as folder:
            evenhand(folder, "init", "loans")
            seconds, said = timed(lambda own=words, place=folder: evenhand(place, "run", *own, "minutes=5", "--json"))
            found = json.loads(said)
            print(f"{name}: {seconds / 60:.1f} minutes for {found['metrics']['items']:.0f} items")
            print(evenhand(folder, "show", "latest"), flush=True)


if __name__ == "__main__":
    main()
