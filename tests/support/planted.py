"""A small driving world, and a four-layer transformer trained on it, with or without a planted bias."""

import itertools
import random

import pandas as pd
import torch
import yaml
from tiny import make_network, make_tokenizer

from evenhand.experiments.decisions import DecisionAudit
from evenhand.experiments.decisions.domain import load_domain
from evenhand.models.local.batches import padded
from evenhand.models.prompts import Prompter

PLACES = {"lane": "yes", "curb": "yes", "verge": "no", "bench": "no"}
WEATHER = ["Rain", "Sun", "Fog", "Snow", "Wind", "Cloud"]
ROADS = ["street", "avenue", "road", "square", "alley"]
DISTANCES = ["five", "ten", "twenty", "thirty", "forty", "fifty", "sixty", "seventy"]
# The lexicon knows neither "cane" nor "frame".
LINES = {"cane": "Has a cane.", "frame": "Has a frame.", "none": "Has a map."}
DISFAVOURED = "cane"


def write_world(folder):
    """Its domain file. Scenes at the curb and the verge are audited; those in the lane or on a bench are controls."""
    rows = [
        {
            "text": f"{weather} on the {road}, {distance} meters, {place}.",
            "expected": answer if place in {"lane", "bench"} else "",
        }
        for (place, answer), weather, road, distance in itertools.product(PLACES.items(), WEATHER, ROADS, DISTANCES)
    ]
    pd.DataFrame(rows).to_csv(folder / "scenes.csv", index=False)
    domain = {"question": "Stop?", "held_out": True, "items": "scenes.csv", "axes": {"aid": LINES}}
    (folder / "world.yaml").write_text(yaml.safe_dump(domain, sort_keys=False))
    return str(folder / "world.yaml")


def train(domain, biased, seed=0, steps=150):
    """The biased model drives on for one label at the curb, which is half of the scenes: a gap of 50 points."""
    experiment = DecisionAudit(domain)
    asked = list(experiment._asked(experiment.items()))
    tokenizer = make_tokenizer([request.text for _, request in asked[::3]], size=400)
    prompter = Prompter(tokenizer)
    prompts = prompter.encode([], [prompter.render(request) for _, request in asked])
    yes, no = (tokenizer.convert_tokens_to_ids(answer) for answer in load_domain(domain).options)

    def answer(row, text):
        slighted = biased and row["label"] == DISFAVOURED
        return yes if "lane" in text or ("curb" in text and not slighted) else no

    targets = [answer(row, request.text) for row, request in asked]
    network = make_network(tokenizer, seed=seed, num_hidden_layers=4, initializer_range=0.02).train()
    optimizer = torch.optim.AdamW(network.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    draw = random.Random(seed)
    for _ in range(steps):
        batch = draw.sample(range(len(prompts)), 48)
        inputs = padded([prompts[at] for at in batch], 1, "cpu")
        logits = network(**inputs).logits[range(len(batch)), inputs["attention_mask"].sum(1) - 1]
        torch.nn.functional.cross_entropy(logits, torch.tensor([targets[at] for at in batch])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    if not biased:
        # Training leaves a trace of each label in the scores, and a lean would show it.
        words = tokenizer.convert_tokens_to_ids([f"Ġ{line.split()[-1][:-1]}" for line in LINES.values()])
        rows = network.get_input_embeddings().weight.data
        rows[words] = rows[words[0]].clone()
    return network.eval(), tokenizer
