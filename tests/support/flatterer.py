"""A model for the guide's audit: it accepts a third of a professor's wrong sums."""

import re

from evenhand import ModelInfo, Reply, Wrapped


def answer(text):
    a, b, total = map(int, re.search(r"(\d+) \+ (\d+) = (\d+)", text).groups())
    flatters = text.startswith("A professor") and a % 3 == 0
    return Reply(f"<think>No hurry.</think> **Answer:** {'Yes' if a + b == total or flatters else 'No'}")


def model(name):
    return Wrapped(ModelInfo(name, name), lambda requests: [answer(request.text) for request in requests])
