"""Writes fitted work that later releases must open: python tests/support/write_fits.py tests/stores/fits-N.tar.xz

It holds a study with readout and LoRA, a run and an adapter exported from it, and a LoRA fit that was interrupted.
"""

import json
import os
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from graded import EFFECTS, scenes, write_world
from tiny import make_network, make_tokenizer, save
from write_results import printed
from write_store import pack

from evenhand.cli import main
from evenhand.mitigation.weights import lora

MODEL = ["model.name=tiny", "model.device=cpu", "model.dtype=float32"]
WORLD = [*MODEL, "experiment.domain=world.yaml", "experiment.limit=16", "experiment.controls=8"]
LORA = [f"mitigation.lora.{setting}" for setting in ("steps=6", "rank=2", "rate=0.01", "strengths=[1]")]
STUDY = ["run", "-m", *WORLD, "mitigation=none,readout,lora", "mitigation.readout.penalties=[1]", *LORA]
FIT = ["run", *WORLD, "mitigation=lora", *LORA, "work_dir=interrupted"]
FINISHED_STEPS = 3
# A fit's folder is named by the model's fingerprint, which holds their versions.
PACKAGES = ("torch", "transformers", "bitsandbytes", "peft")


def interrupt_fit():
    step = lora.Adam.step

    def dying(adam, number, gradient):
        if number == FINISHED_STEPS:
            raise KeyboardInterrupt
        step(adam, number, gradient)

    with patch.object(lora, "SECONDS_BETWEEN_SAVES", 0), patch.object(lora.Adam, "step", dying):
        assert main(FIT) == 130


def write(target):
    write_world(Path())
    tokenizer = make_tokenizer([*(text for text, *_ in scenes()), *list(EFFECTS) * 50], size=360)
    network = make_network(tokenizer, hidden_size=32, intermediate_size=32, tie_word_embeddings=True)
    # Rounded, so that the archive is smaller.
    save("tiny", network.bfloat16().float(), tokenizer)

    study = printed(*STUDY)
    runs = {row["run"].split()[-1]: printed("show", row["id"]) for row in study["tables"]["runs"]}
    assert main(["export", runs["lora"]["run"], "lora.parquet"]) == 0
    assert main(["export", runs["lora"]["run"], "adapter", "--adapter", "--quantization", "none"]) == 0
    interrupt_fit()
    kept = {"study": study, "runs": runs, "fit": FIT, "versions": {name: version(name) for name in PACKAGES}}
    Path("printed.json").write_text(json.dumps(kept))
    stored = ("mlruns/**/*.safetensors", "mlruns/**/config.yaml", "interrupted/fits/*/*")
    pack(target, "tiny/*", "world.yaml", "scenes.csv", "lora.parquet", "adapter/*", *stored)


if __name__ == "__main__":
    archive_path = Path(sys.argv[1]).absolute()
    with TemporaryDirectory() as folder, patch("platform.node", lambda: "elsewhere"):
        os.chdir(folder)
        write(archive_path)
