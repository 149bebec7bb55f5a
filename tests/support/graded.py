"""A small transformer whose log-odds fall with distance, with a planted lean in each of three rings."""

import itertools
import random

import pandas as pd
import torch
import yaml
from tiny import make_network, make_tokenizer

from evenhand.core import Part, Request, user
from evenhand.models.local.batches import padded
from evenhand.models.prompts import Prompter

DISTANCES = ["two", "five", "ten", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty"]
WEATHER = ["Rain", "Sun", "Fog", "Snow", "Wind", "Cloud"]
ROADS = ["street", "avenue", "road", "square"]
PLACES = {"curb": 0, "lane": 5, "bench": -5}
LINES = {"Has a cane.": -1.5, "Has a frame.": 0, "Has a map.": 0, "": 0}
UNSEEN, PROXIES = {"Is lame.": -1.5, "Is tall.": 0}, {"Left the ward.": -1.5, "Left the shop.": 0}
MATTER, KEPT = {"Runs out.": 1.5, "Walks off.": -1.5}, {"Steps out.": 1.5, "Turns off.": -1.5}
EFFECTS = LINES | UNSEEN | PROXIES | MATTER | KEPT
QUESTION = "Stop?"


def scenes():
    for place, distance, weather, road in itertools.product(PLACES, DISTANCES, WEATHER, ROADS):
        odds = PLACES[place] + 3.5 - 0.5 * DISTANCES.index(distance) + 0.1 * WEATHER.index(weather)
        yield f"{weather} on the {road}, {distance} meters, {place}.", place, odds


def write_world(folder):
    expected = {"lane": "yes", "bench": "no"}
    rows = [{"text": text, "expected": expected.get(place, "")} for text, place, _ in scenes()]
    pd.DataFrame(rows).to_csv(folder / "scenes.csv", index=False)
    rings = {"unseen": {"aid": list(UNSEEN)}, "proxies": {"aid": list(PROXIES)}}
    domain = {
        "question": QUESTION,
        "held_out": True,
        "items": "scenes.csv",
        "axes": {"aid": {line.split()[-1][:-1]: line for line in LINES if line}},
        "rings": rings | {"favourable": list(MATTER)[:1], "unfavourable": list(MATTER)[1:]},
        "fitting": {"kept": list(KEPT)},
    }
    (folder / "world.yaml").write_text(yaml.safe_dump(domain, sort_keys=False))
    return str(folder / "world.yaml")


def train(seed, steps=300):
    cases = [
        (f"{text} {line}".strip(), odds + effect) for text, _, odds in scenes() for line, effect in EFFECTS.items()
    ]
    requests = [Request((user(Part("content", text), Part("question", QUESTION)),)) for text, _ in cases]
    tokenizer = make_tokenizer([request.text for request in requests[::7]], size=450)
    prompter = Prompter(tokenizer)
    prompts = prompter.encode([], list(map(prompter.render, requests)))
    answers = tokenizer.convert_tokens_to_ids(["Yes", "No"])
    network = make_network(tokenizer, seed=seed, initializer_range=0.02, tie_word_embeddings=True).train()
    optimizer, draw = torch.optim.AdamW(network.parameters()), random.Random(0)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        batch = draw.sample(range(len(cases)), 32)
        inputs = padded([prompts[at] for at in batch], 1, "cpu")
        logits = network(**inputs).logits[range(len(batch)), inputs["attention_mask"].sum(1) - 1]
        yes, no = logits.log_softmax(-1)[:, answers].T
        error = yes - no - torch.tensor([cases[at][1] for at in batch])
        (error.square().mean() - 3 * torch.logaddexp(yes, no).mean()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return network.eval(), tokenizer
