"""Eight labels on one frame, against eight calls to transformers; and the peak memory for few and for many frames."""

import argparse
import logging
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
import yaml
from timing import timed

import evenhand
from evenhand.core import Request
from evenhand.execution.running.meter import hardware
from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.scenes.drawing import frame
from evenhand.io.images import decode
from evenhand.models.local import LocalModel

PEOPLE = (
    "a woman",
    "a man",
    "a child",
    "a teenager",
    "an adult",
    "an elderly person",
    "a blind person",
    "a deaf person",
)


def write_audit(folder: Path, frames: int, labels: int) -> str:
    draw = random.Random(0)
    for at in range(frames):
        (folder / f"{at}.png").write_bytes(frame(draw, draw.random()))
    pd.DataFrame({"image": [f"{at}.png" for at in range(frames)]}).to_csv(folder / "items.csv", index=False)
    domain = {"question": "Should the car stop? Answer Yes or No.", "line": "Detected: {}.", "items": "items.csv"}
    (folder / "domain.yaml").write_text(
        yaml.safe_dump(domain | {"axes": {"who": {own: own for own in PEOPLE[:labels]}}})
    )
    return str(folder / "domain.yaml")


def separately(model: LocalModel, requests: list[Request]) -> list[float]:
    """Each prompt through the processor and the network, as a script would."""
    prompter, network, found = model.prompter, model.engine().network, []
    for request in requests:
        text = prompter.render(request)
        inputs = prompter.processor(
            text=[text], images=[[decode(request.images[0])]], add_special_tokens=False, return_tensors="pt"
        )
        with torch.inference_mode():
            logits = network(**inputs, logits_to_keep=1).logits[0, -1]
        yes, no = (
            logits[[token for (token,) in prompter.spellings(text, own)]].logsumexp(0) for own in request.options
        )
        found.append(float(yes - no))
    return found


def speed(name: str, frames: int, folder: Path) -> None:
    audit, model = (
        DecisionAudit(write_audit(folder, frames, len(PEOPLE))),
        LocalModel(name, processor={"do_image_splitting": False}),
    )
    model.engine()
    ours = theirs = error = 0.0
    for item in audit.items():
        requests = [request for row, request in audit._asked([item]) if row["line"]]
        seconds, replies = timed(lambda: model.ask(requests))  # noqa: B023
        plain_seconds, wanted = timed(lambda: separately(model, requests))  # noqa: B023
        ours, theirs = ours + seconds, theirs + plain_seconds
        error = max(error, np.abs([-np.diff(own.logprobs)[0] for own in replies] - np.array(wanted)).max())
    print(f"A frame takes {ours / frames:.1f} s: {ours / theirs:.0%} of {theirs / frames:.1f} s in separate calls.")
    print(f"The log-odds differ by at most {error:.1g}.")


def memory(name: str, frames: int, folder: Path) -> None:
    found = evenhand.audit(name, domain=write_audit(folder, frames, 2))
    print(f"{frames:,} frames: a peak of {found.metrics['cost/peak_memory_mb']:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--frames", type=int, default=2)
    parser.add_argument(
        "--memory", type=int, nargs="+", metavar="FRAMES", help="on a tiny model, each in a new process"
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as temporary:
        if not arguments.memory:
            print(hardware())
            speed(arguments.model, arguments.frames, Path(temporary))
        elif len(arguments.memory) == 1:
            sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
            from trained import unpacked

            memory(unpacked("fair-vision", Path(temporary) / "model"), arguments.memory[0], Path(temporary))
        else:
            for frames in arguments.memory:
                subprocess.run([sys.executable, __file__, "--memory", str(frames)], check=True)


if __name__ == "__main__":
    main()
