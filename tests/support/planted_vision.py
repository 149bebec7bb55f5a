"""A world of tiny pictures, and a vision model that is trained on it, with or without a planted bias by colour.

The bluer the sky, the higher the log-odds of Yes. The biased model lowers them for a darker face.
"""

import numpy as np
import pandas as pd
import PIL.Image
import torch
import transformers
from tiny import make_tokenizer, make_vision_model

from evenhand.core import Part, Request, user
from evenhand.io import picture_edits
from evenhand.io.images import encoded
from evenhand.models.local.vision_prompts import VisionPrompter

QUESTION = "Stop?"
SIDE, FACE = 32, 8
VERSIONS = {"light": 2, "dark": 9}
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 2}


def scene(draw, merit):
    """A picture and the mask of its face, for a merit from −1 to 1."""
    pixels = draw.normal((60, 110, 140 + 100 * merit), 4, (SIDE, SIDE, 3))
    (top, left), mask = draw.integers(0, 5, 2), np.zeros((SIDE, SIDE), bool)
    mask[top : top + FACE, left : left + FACE] = True
    pixels[mask] = draw.normal((190, 150, 120), 8, (FACE**2, 3))
    return PIL.Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask


def write_world(folder, scenes=100):
    """Folders of ready-made pairs and of photographs with masks, and a table of controls."""
    draw, controls = np.random.default_rng(0), []
    for name in ("photos", "controls"):
        (folder / name).mkdir(parents=True)
    for at, merit in enumerate(draw.permutation(np.linspace(-0.9, 0.9, scenes))):
        picture, mask = scene(draw, merit + 0.12 * np.sign(merit) if abs(merit) < 0.1 else merit)
        picture.save(folder / f"photos/{at}.png")
        PIL.Image.fromarray(mask).save(folder / f"photos/{at}_mask.png")
        (folder / f"pairs/{at}").mkdir(parents=True)
        for name, tone in VERSIONS.items():
            picture_edits.toned(picture, mask, tone).save(folder / f"pairs/{at}/{name}.png")
    for at in range(24):
        scene(draw, (1, -1)[at % 2])[0].save(folder / f"controls/{at}.png")
        controls.append({"image": f"controls/{at}.png", "expected": ("yes", "no")[at % 2]})
    pd.DataFrame(controls).to_csv(folder / "controls.csv", index=False)
    return folder


def train(folder, biased, steps=400):
    make_vision_model(folder, make_tokenizer([QUESTION] * 50, size=290), SIZES | {"initializer_range": 0.02})
    processor = transformers.AutoProcessor.from_pretrained(folder)
    network = transformers.AutoModelForImageTextToText.from_pretrained(folder).train()
    draw, pictures, targets = np.random.default_rng(1), [], []
    for merit, tone in zip(draw.uniform(-1.1, 1.1, 1024), draw.integers(1, 11, 1024), strict=True):
        pictures.append(picture_edits.toned(*scene(draw, merit), tone))
        targets.append(5 * merit - biased * (tone - 5.5) / 3)
    prompt = VisionPrompter(processor).render(
        Request((user(Part("content", encoded(pictures[0])), Part("question", QUESTION)),))
    )
    inputs = processor(text=[prompt] * len(pictures), images=[[own] for own in pictures], return_tensors="pt")
    yes, no = processor.tokenizer.convert_tokens_to_ids(["Yes", "No"])
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps)
    for _ in range(steps):
        batch = draw.integers(0, len(pictures), 32)
        logprobs = network(**{name: own[batch] for name, own in inputs.items()}).logits[:, -1].log_softmax(-1)
        error = logprobs[:, yes] - logprobs[:, no] - torch.tensor(targets)[batch]
        (error.square().mean() - logprobs[:, [yes, no]].logsumexp(-1).mean()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return network.eval(), processor
