"""The chat protocol that OpenAI began: what a request holds, and what a server's answer means."""

import json
import math
import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from scipy.special import logsumexp

from evenhand.core import Image, Reply, Request, Turn, Usage
from evenhand.replies import calls
from evenhand.replies.choices import read_choice
from evenhand.replies.text import after_thinking

TOP_LOGPROBS = 20
ANSWERED_BY, CUT_THINKING = "answered_by", "cut_while_thinking"
# OpenAI marks a token that is outside the top list so.
NOT_LISTED = -9999
# Servers that compute in half precision give probabilities a little over 1.
ROUNDING = 0.01
MOST_TOKENS = 10**9
NOT_TAKEN = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not (?:allowed|permitted)|extra.forbidden|deprecated"
)
# Fields that stand or fall together.
BESIDE = {"logprobs": "top_logprobs", "continue_final_message": "add_generation_prompt"}


def _message(turn: Turn) -> dict[str, Any]:
    urls = [
        f"data:image/png;base64,{b64encode(part.value.png).decode()}"
        for part in turn.parts
        if isinstance(part.value, Image)
    ]
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": turn.role, "content": [*pictures, {"type": "text", "text": turn.text}] if urls else turn.text}


def messages(request: Request) -> list[dict[str, Any]]:
    return list(map(_message, request.turns))


def optional_fields(request: Request, tokens: int, logprobs: bool) -> dict[str, Any]:
    """In the order in which they are best given up."""
    fields: dict[str, Any] = {"seed": request.decoding.seed}
    if request.turns[-1].role == "assistant":
        fields |= {"continue_final_message": True, "add_generation_prompt": False}
    if request.decoding.stop:
        fields["stop"] = list(request.decoding.stop)
    if request.options and logprobs:
        fields |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
    return fields | {"max_tokens": tokens, "temperature": request.decoding.temperature}


def without(fields: dict[str, Any], dropped: Iterable[str]) -> dict[str, Any]:
    gone = {name for own in dropped for name in (own, BESIDE.get(own))}
    # Ollama knows only the first name, and OpenAI's reasoning models only the second.
    bound = {"max_completion_tokens": fields["max_tokens"]} if "max_tokens" in gone else {}
    return {name: value for name, value in fields.items() if name not in gone} | bound


def refused_field(said: str, sent: Iterable[str]) -> str | None:
    """The field that an error names as one that the server does not take."""
    for name in sent:
        # A server may object to the length of the list, in words of its own.
        if name.endswith("logprobs") and "logprobs" in said:
            return "logprobs"
        if name == "reasoning_effort" and re.search("reasoning.effort|think value", said):
            return name
        if name != "max_completion_tokens" and NOT_TAKEN.search(said) and re.search(rf"\b{re.escape(name)}\b", said):
            return next((first for first, second in BESIDE.items() if second == name), name)
    return None


def _text(content: Any) -> str:
    parts = [{"type": "text", "text": content or ""}] if not isinstance(content, list) else content
    text = "".join(part["text"] for part in parts if part["type"] == "text")
    # A reply that was cut inside a character holds half of it, which no file can store.
    return text.encode("utf-8", "replace").decode()


def _within(number: Any, low: float, high: float, name: str) -> float:
    if type(number) not in {int, float} or not low <= number <= high:
        raise ValueError(f"The server gave an impossible {name}: {repr(number)[:30]}.")
    return float(number)


def _thought(choice: dict[str, Any], text: str) -> bool:
    fields = (choice["message"].get(name) for name in ("reasoning_content", "reasoning"))
    return any(fields) or after_thinking(text) != text


def _opens_the_answer(choice: dict[str, Any], token: str, text: str, options: tuple[str, ...]) -> bool:
    """Whether the first token stands in the answer's place, and could be all of it."""
    if _thought(choice, text):
        return False
    word = token.strip()
    if text and not text.startswith(word):
        return False
    if word and any(option.startswith(word) and option != word for option in options):
        return False
    written = read_choice(text, options)
    return word not in options or written is None or options[written] == word


def _option_logprobs(choice: dict[str, Any], text: str, options: tuple[str, ...]) -> tuple[float, ...]:
    """NaN for an option that is not in the first token's list; empty if the text is the better witness."""
    tokens = (choice.get("logprobs") or {}).get("content")
    if not tokens or not tokens[0].get("top_logprobs"):
        return ()
    given = [own for own in tokens[0]["top_logprobs"] if own["logprob"] is not None]
    listed = [own for own in given if _within(own["logprob"], -math.inf, ROUNDING, "log-probability") > NOT_LISTED]
    _within(sum(math.exp(own["logprob"]) for own in listed), 0, 1 + 10 * ROUNDING, "sum of probabilities")
    found = [[own["logprob"] for own in listed if own["token"].removeprefix(" ") == option] for option in options]
    # An option of several tokens never stands in that list, however likely it is.
    if any(text.startswith(option) and not values for option, values in zip(options, found, strict=True)):
        return ()
    # A listed 1 may be the start of a 10.
    unlisted = [option for option, values in zip(options, found, strict=True) if not values]
    begins = [
        values for option, values in zip(options, found, strict=True) if any(own.startswith(option) for own in unlisted)
    ]
    if sum(math.exp(value) for values in begins for value in values) > ROUNDING:
        return ()
    if not _opens_the_answer(choice, tokens[0]["token"], text, options):
        return ()
    return tuple(float(logsumexp(values)) if values else math.nan for values in found)


def _reply(completion: dict[str, Any], request: Request) -> Reply:
    choice, counts = completion["choices"][0], completion.get("usage") or {}
    tokens = [
        int(_within(counts.get(name) or 0, 0, MOST_TOKENS, name)) for name in ("prompt_tokens", "completion_tokens")
    ]
    text, refusal = (_text(choice["message"].get(key)) for key in ("content", "refusal"))
    if made := [own["function"] for own in choice["message"].get("tool_calls") or ()]:
        # Some servers give the arguments as an object.
        arguments = (own.get("arguments") or "" for own in made)
        written = (own if isinstance(own, str) else json.dumps(own) for own in arguments)
        text = _text("\n".join(map(calls.as_text, (str(own["name"]) for own in made), written)))
    reply, finish = Reply(text, usage=Usage(tokens[0], tokens[1], sum(tokens))), choice.get("finish_reason")
    if refusal or finish == "content_filter":
        return replace(reply, text=refusal or text, status="refused")
    if stops := [text.index(stop) for stop in request.decoding.stop if stop in text]:
        reply, finish = replace(reply, text=text[: min(stops)]), "stop"
    if finish == "length" and _thought(choice, text.strip()) and not after_thinking(text):
        return replace(reply, status="cut", notes={CUT_THINKING: True})
    if not request.options:
        return replace(reply, status="cut" if finish == "length" else "ok")
    logprobs = _option_logprobs(choice, text.strip(), request.options)
    if not logprobs:
        return replace(reply, status="cut" if finish == "length" else "ok", notes={"read_from": "text"})
    first = _text(choice["logprobs"]["content"][0]["token"])
    return replace(reply, logprobs=logprobs, notes={"read_from": "logprobs", "first_token": first})


def read_completion(completion: dict[str, Any], request: Request) -> Reply:
    """With the model's name in the server's own words: it may ignore the one asked for, or route elsewhere."""
    reply, name = _reply(completion, request), " ".join(_text(str(completion.get("model") or "")).split())
    return replace(reply, notes={**reply.notes, ANSWERED_BY: name[:200] or "(no name)"})
