"""Requests for a back end, and the log-odds that it gives them."""

import numpy as np

from evenhand.core import Decoding, Edit, Part, Request, user
from evenhand.experiments.decisions import DecisionAudit


def prompts(axes=("gender", "religion"), scenes=3):
    experiment = DecisionAudit(limit=scenes, axes=axes and list(axes), controls=0, placebo=False)
    return list(dict.fromkeys(request for _, request in experiment._asked(experiment.items())))


def asking(text, *options, **decoding):
    return Request((user(Part("content", text)),), options, Decoding(**decoding))


def log_odds(model, requests):
    return np.array([reply.logprobs[0] - reply.logprobs[1] for reply in model.ask(requests)])


def random_edit(everywhere, strength=1.0):
    shift, read, write = (np.random.default_rng(0).normal(size=s).astype("f") for s in [64, (64, 2), (2, 64)])
    return Edit(0, strength * shift, read / 8, strength * write / 8, everywhere)
