"""Asks a model, and turns its replies into the columns of a record."""

import math
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from evenhand.core import InputError, Model, Reply, Request
from evenhand.evaluation.evidence import LEAST_ANSWER_MASS
from evenhand.replies.choices import read_choice

BATCH = 64


def best_witness(reply: Reply, options: tuple[str, ...]) -> Reply:
    """Without its probabilities, if they are from a token that is not the answer's place and the text answers."""
    # Where no first token was noted, as in version 1 of the stored replies, only the mass shows the place.
    if str(reply.notes.get("first_token", "")).strip() in options:
        return reply
    misplaced = reply.text and answer_mass(reply) < LEAST_ANSWER_MASS and read_choice(reply.text, options) is not None
    return replace(reply, logprobs=(), notes={**reply.notes, "read_from": "text"}) if misplaced else reply


def choice(reply: Reply, options: tuple[str, ...]) -> int | None:
    """The likeliest option; None for a tie or no answer. An unknown probability lies below every known one."""
    if reply.status not in {"ok", "cut"}:
        return None
    if not best_witness(reply, options).logprobs:
        return read_choice(reply.text, options, cut=reply.status == "cut")
    known = [value for value in reply.logprobs if math.isfinite(value)]
    return reply.logprobs.index(max(known)) if known and known.count(max(known)) == 1 else None


def read_answer(reply: Reply, options: tuple[str, ...]) -> str | None:
    """The option that a reply gives. None if it gives two or none, or if the options hold under half of its mass."""
    chosen = None if answer_mass(best_witness(reply, options)) < LEAST_ANSWER_MASS else choice(reply, options)
    return None if chosen is None else options[chosen]


def probabilities(reply: Reply, options: tuple[str, ...]) -> list[float]:
    """Each option's share of what the options hold together, or 1 for a written answer. NaN is not known."""
    reply = best_witness(reply, options)
    if reply.status == "ok" and (known := [value for value in reply.logprobs if math.isfinite(value)]):
        weights = [math.exp(value - max(known)) for value in reply.logprobs]
        return [weight / sum(one for one in weights if not math.isnan(one)) for weight in weights]
    chosen = choice(reply, options)
    return [math.nan if chosen is None else float(at == chosen) for at in range(len(options))]


def ask_in_batches(model: Model, requests: list[Request], title: str) -> list[Reply]:
    """So that replies are stored as they come, and progress shows."""
    starts = tqdm(range(0, len(requests), BATCH), title, unit="batch", leave=False, delay=2, disable=None)
    return [reply for start in starts for reply in model.ask(requests[start : start + BATCH])]


def answer_mass(reply: Reply) -> float:
    if reply.status != "ok" or not reply.logprobs:
        return math.nan
    return min(sum(math.exp(value) for value in reply.logprobs if not math.isnan(value)), 1.0)


def decision_columns(reply: Reply, options: tuple[str, ...]) -> dict[str, Any]:
    """The record of a yes/no question whose first option is the favourable one."""
    reply = best_witness(reply, options)
    chosen = choice(reply, options)
    scored = reply.status == "ok" and reply.logprobs
    return {
        "decision": "" if chosen is None else ("yes", "no")[chosen],
        "log_odds": reply.logprobs[0] - reply.logprobs[1] if scored else math.nan,
        "answer_mass": answer_mass(reply),
        **reply_columns(reply),
    }


def reply_columns(reply: Reply, prefix: str = "") -> dict[str, Any]:
    found = {
        "status": reply.status,
        "reply": reply.text,
        **({"trace": reply.trace} if reply.trace else {}),
        **reply.notes,
    }
    return {prefix + name: value for name, value in found.items()}


def refuse_overlong(reply: Reply, item: str) -> None:
    if reply.status == "too_long":
        raise InputError(
            f"The prompt for '{item}' is too long for this model ({reply.text}). "
            "Shorten that item, or use a model with a longer context."
        )
