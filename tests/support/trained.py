"""The planted models' weights, which are kept in the repository: training turns one rounding into another model.

`python tests/support/trained.py` trains them again. That is needed only when a world changes.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import graded
import planted
import planted_vision
import torch
import transformers
from places import SUPPORT
from tiny import save

WEIGHTS = SUPPORT / "weights"
# Of the seeds 0 to 4, the one on which both readout and LoRA help and remove 80% of the lean.
# benchmarks/planted_seeds.py measures all five.
GRADED_SEED = 2


def planted_name(biased, seed):
    return f"{'biased' if biased else 'fair'}-{seed}"


def unpacked(name, folder):
    """A folder with that model in float32. It is kept in float16, at half the size."""
    seeing = name.endswith("vision")
    kind = transformers.AutoModelForImageTextToText if seeing else transformers.AutoModelForCausalLM
    words = transformers.AutoProcessor if seeing else transformers.AutoTokenizer
    return save(
        folder, kind.from_pretrained(WEIGHTS / name, dtype=torch.float32), words.from_pretrained(WEIGHTS / name)
    )


def write():
    models = {"graded": graded.train(GRADED_SEED)}
    with TemporaryDirectory() as folder:
        domain = planted.write_world(Path(folder))
        for biased, seed in [(False, 0), (True, 0), (True, 1), (True, 2)]:
            models[planted_name(biased, seed)] = planted.train(domain, biased, seed)
        for biased, name in enumerate(["fair-vision", "biased-vision"]):
            models[name] = planted_vision.train(Path(folder) / name, biased)
    for name, (network, tokenizer) in models.items():
        save(WEIGHTS / name, network.half(), tokenizer)


if __name__ == "__main__":
    write()
