"""Asks for a decision in a domain's form, and gives its record."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scipy.special import logsumexp

from evenhand.core import Decoding, Model, Reply, Request, assistant
from evenhand.evaluation.decisions.scale import EMPTY, UNKNOWN_OUTCOME, log_odds_column
from evenhand.evaluation.evidence import LEAST_ANSWER_MASS
from evenhand.experiments.asking import answer_mass, best_witness, choice, decision_columns, reply_columns
from evenhand.experiments.decisions.answer_form import Form
from evenhand.replies.choices import declines
from evenhand.replies.structured import CUT_SHORT

Columns = dict[str, Any]


def begun(request: Request, opening: str, options: Sequence[str]) -> Request:
    """A space before the answer belongs to the answer's first token."""
    turns = (*request.turns, assistant(opening.rstrip(" "))) if opening.strip() else request.turns
    return replace(request, turns=turns, options=tuple(options))


def _odds(reply: Reply | None, outcomes: int) -> Columns:
    """At each cut, of the outcomes above it over those below."""
    known = reply.logprobs if reply and reply.status == "ok" else ()
    return {
        log_odds_column(cut): float(logsumexp(known[:cut]) - logsumexp(known[cut:])) if known else math.nan
        for cut in range(1, outcomes)
    }


def _no_attempt(reply: Reply) -> str:
    """Why a reply holds no answer in any form, if so."""
    if not reply.answered:
        return reply.status
    if declines(reply.text):
        return "refused"
    return EMPTY if reply.status == "ok" and not (reply.logprobs or reply.text.strip()) else ""


def _why_unread(reply: Reply) -> str:
    return _no_attempt(reply) or (CUT_SHORT if reply.status == "cut" else UNKNOWN_OUTCOME)


def _scored(form: Form, reply: Reply) -> Columns:
    if len(form.outcomes) == 2 and not form.is_written:
        found = decision_columns(reply, form.outcomes)
        # Two options that are equally likely are no fault of the reply.
        return found if found["decision"] or reply.logprobs else found | {"problem": _why_unread(reply)}
    reply = best_witness(reply, form.outcomes)
    chosen = choice(reply, form.outcomes)
    found = form.chosen(chosen) | _odds(reply, len(form.outcomes)) | {"answer_mass": answer_mass(reply)}
    return found | {"problem": _why_unread(reply) if chosen is None else ""} | reply_columns(reply)


def _ask(model: Model, requests: dict[int, Request]) -> dict[int, Reply]:
    return dict(zip(requests, model.ask(list(requests.values())), strict=True)) if requests else {}


def _written(form: Form, model: Model, requests: Sequence[Request]) -> list[Columns]:
    """A local model is first scored on the shortest JSON for each answer. If those hold half of its probability, it
    would write one of them, so nothing need be generated. Otherwise it writes its reply, as other models do, and is
    scored at the answer's place in that."""
    local = model.info.continues and form.can_be_scored
    shortest = tuple(form.opening + outcome for outcome in form.outcomes)
    asked = dict(enumerate(requests))
    scored = _ask(model, {at: replace(own, options=shortest) for at, own in asked.items() if local and form.opening})
    rows = {at: _scored(form, reply) for at, reply in scored.items() if answer_mass(reply) >= LEAST_ANSWER_MASS}

    free = {"options": (), "later_options": form.options, "decoding": Decoding(form.tokens)}
    replies = _ask(model, {at: replace(own, **free) for at, own in asked.items() if at not in rows})  # type: ignore[arg-type]
    in_place = {}
    for at, reply in replies.items():
        value = form.find(reply.text, cut := reply.status == "cut")
        value = value if reply.answered else replace(value, text="", problem=reply.status)
        rows[at] = form.columns(value, cut) | reply_columns(reply)
        rows[at]["problem"] = rows[at]["problem"] and (_no_attempt(reply) or rows[at]["problem"])
        if local and value.at is not None and (options := form.spelt_like(value.text)):
            in_place[at] = begun(asked[at], reply.text[: value.at], options)
    scored |= _ask(model, in_place)
    for at in replies if not form.score else ():
        rows[at] |= _odds(scored.get(at), len(form.outcomes)) | {"answer_mass": math.nan}
    return [rows[at] for at in asked]


def decide(form: Form, model: Model, requests: Sequence[Request]) -> list[Columns]:
    if form.is_written:
        return _written(form, model, requests)
    return [_scored(form, reply) for reply in model.ask(requests)]
