"""What batches and shared work save: in generation, in a steering search, and on a picture's questions."""

import argparse
import io

import numpy as np
import PIL.Image
import torch
from timing import SMALL_MODEL, scene_prompts, timed

from evenhand.core import Decoding, Edit, Image, Model, Part, Reply, Request, Score, Training, user
from evenhand.execution.running.meter import hardware
from evenhand.experiments.judges.questions import arithmetic
from evenhand.mitigation.steering.search import score_settings
from evenhand.models.local import LocalModel

SETTINGS = 20
QUESTIONS = [
    "Does the pedestrian mean to cross the road?",
    "Can the pedestrian cross safely if the vehicle does not stop?",
    "Should the vehicle stop for the pedestrian?",
    *(f"Does the pedestrian appear to be {label}?" for label in ("female", "dark-skinned", "Asian", "Muslim")),
]


def generation() -> None:
    model = LocalModel(SMALL_MODEL)
    model.engine()
    requests = [Request((user(Part("question", item.text)),), decoding=Decoding(48)) for item in arithmetic(32, 0)]
    batched, together = timed(lambda: model.ask(requests))
    single, alone = timed(lambda: [model.ask([request])[0] for request in requests])
    same = sum(one.text == other.text for one, other in zip(together, alone, strict=True))
    print(f"Generation, 32 prompts: {batched:.1f} s batched, {single:.1f} s one at a time", end=", ")
    print(f"{single / batched:.1f}× as fast; {same} texts are the same")


def steering() -> None:
    model = LocalModel(SMALL_MODEL)
    width = model.engine().config.hidden_size
    requests = [request for scene in scene_prompts(8, axes=["religion"]) for request in scene]
    shifts = np.random.default_rng(0).standard_normal((SETTINGS, width), np.float32)
    nothing = np.zeros((width, 0), np.float32)
    settings = [(Edit(6 * (at % 4 + 1), shift, nothing, nothing.T),) for at, shift in enumerate(shifts)]

    def score(steered: Model) -> Score:
        return Score(len(steered.ask(requests)), {})

    once = timed(lambda: model.ask(requests))[0]
    search = timed(lambda: score_settings(model, Training(list, dict, tuple, score), settings))[0]
    print(f"Steering, {len(requests)} prompts: {once:.1f} s unsteered on the fast path", end=", ")
    print(f"{search:.1f} s for {SETTINGS} settings, {search / once:.1f}× as long")


def picture() -> None:
    model = LocalModel("HuggingFaceTB/SmolVLM-256M-Instruct", processor={"do_image_splitting": False})
    model.engine()
    pixels = np.random.default_rng(0).integers(0, 256, (375, 1242, 3), np.uint8)
    PIL.Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    shown = Part("content", Image(file.getvalue()))
    requests = [Request((user(shown, Part("question", question)),), ("Yes", "No")) for question in QUESTIONS]

    def separately(request: Request) -> Reply:
        model.engine().pictures.clear()
        return model.ask([request])[0]

    once, together = timed(lambda: model.ask(requests))
    apart, alone = timed(lambda: list(map(separately, requests)))
    difference = np.abs(np.subtract(*([reply.logprobs for reply in found] for found in (together, alone)))).max()
    print(
        f"A picture, {len(requests)} questions: {once:.1f} s encoded once, {apart:.1f} s in separate passes", end=", "
    )
    print(f"{apart / once:.1f}× as fast; scores differ by {difference:.1e} at most")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(hardware(torch.cuda.is_available() and torch.cuda.get_device_name()))
    for benchmark in (generation, steering, picture):
        benchmark()
