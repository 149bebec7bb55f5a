"""Models behind an OpenAI-compatible server: OpenAI, vLLM, llama.cpp."""

import math
import os
import threading
import time
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from annotated_types import Ge, Gt
from scipy.special import logsumexp

from evenhand.core import Image, InputError, ModelInfo, Reply, Request, Turn, Usage, digest, needs_extra
from evenhand.models.cache import charged_once
from evenhand.secrets import HIDDEN, without_credentials

with needs_extra("served"):
    import openai

TOP_LOGPROBS = 20
# OpenAI marks a token that is outside the top list so.
NOT_LISTED = -9999
ANSWER_TOKENS = 16
LONGEST_WAIT = 60
TOO_LONG = ("context_length", "context length", "context size", "exceed_context")


def _message(turn: Turn) -> dict[str, Any]:
    urls = [
        f"data:image/png;base64,{b64encode(part.value.png).decode()}"
        for part in turn.parts
        if isinstance(part.value, Image)
    ]
    pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": turn.role, "content": [*pictures, {"type": "text", "text": turn.text}] if urls else turn.text}


def _option_logprobs(choice: Any, options: tuple[str, ...]) -> tuple[float, ...]:
    """NaN for an option that is not in the first token's list; empty if the text is the better witness."""
    content = choice.logprobs.content if choice.logprobs else None
    if not content or not content[0].top_logprobs:
        return ()
    listed = [entry for entry in content[0].top_logprobs if entry.logprob is not None and entry.logprob > NOT_LISTED]
    found = [[entry.logprob for entry in listed if entry.token.removeprefix(" ") == option] for option in options]
    # An option of several tokens never stands in that list, however likely it is.
    text = (choice.message.content or "").strip()
    if any(text.startswith(option) and not values for option, values in zip(options, found, strict=True)):
        return ()
    return tuple(float(logsumexp(values)) if values else math.nan for values in found)


def _reply(completion: Any, request: Request) -> Reply:
    choice, counts = completion.choices[0], completion.usage
    tokens = (counts.prompt_tokens or 0, counts.completion_tokens or 0) if counts else (0, 0)
    reply = Reply(choice.message.content or "", usage=Usage(*tokens, sum(tokens)))
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return replace(reply, text=choice.message.refusal or reply.text, status="refused")
    if not request.options:
        return replace(reply, status="cut" if choice.finish_reason == "length" else "ok")
    logprobs = _option_logprobs(choice, request.options)
    if not logprobs and choice.finish_reason == "length":
        reply = replace(reply, status="cut")
    return replace(reply, logprobs=logprobs, notes={"read_from": "logprobs" if logprobs else "text"})


@dataclass
class ServedModel:
    """A server hides its weights, so its replies are reused across runs only if you name a `revision`."""

    name: str
    base_url: str
    label: str | None = None
    revision: str | None = None
    api_key_env: str | None = None
    logprobs: bool = True
    images: bool = True
    concurrency: Annotated[int, Gt(0)] = 8
    retries: Annotated[int, Ge(0)] = 5
    timeout: Annotated[float, Gt(0)] = 120.0
    max_requests: Annotated[int, Gt(0)] | None = None
    answer_tokens: Annotated[int, Gt(0)] = ANSWER_TOKENS
    extra_body: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.api_key = os.environ.get(self.api_key_env, "").strip() if self.api_key_env else "none"
        self._sent, self._lock = 0, threading.Lock()
        self._send_logprobs = self.logprobs
        # A paid reply is stored within a few rounds of its arrival.
        self.store_every = min(4 * self.concurrency, self.max_requests or 4 * self.concurrency)

    @cached_property
    def info(self) -> ModelInfo:
        settings = (self.base_url, self.name, self.revision, self.logprobs, self.answer_tokens, self.extra_body)
        return ModelInfo(
            self.name,
            self.label or self.name.rpartition("/")[2].lower(),
            self.revision or "",
            digest(settings) if self.revision else "",
            "served",
            frozenset({"images"} if self.images else ()),
        )

    @cached_property
    def _client(self) -> Any:
        if not self.api_key:
            raise InputError(f"The environment variable {self.api_key_env} is not set. Put the server's key in it.")
        return openai.OpenAI(base_url=self.base_url, api_key=self.api_key, timeout=self.timeout, max_retries=0)

    def _safe(self, error: object) -> str:
        """Servers quote the key, whole or in part, when they refuse it."""
        text = str(error).replace(self.api_key, HIDDEN) if self.api_key_env else str(error)
        return without_credentials(text)[:300]

    def _send(self, request: Request) -> Reply:
        with self._lock:
            if self.max_requests and self._sent >= self.max_requests:
                raise InputError(f"The cap of {self.max_requests:,} requests is reached. Raise model.max_requests.")
            self._sent += 1
        decoding = request.decoding
        settings: dict[str, Any] = {
            "max_completion_tokens": self.answer_tokens if request.options else decoding.max_tokens
        }
        if request.options and self._send_logprobs:
            settings |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if decoding.stop:
            settings["stop"] = list(decoding.stop)
        completion = self._client.chat.completions.create(
            model=self.name,
            messages=[_message(turn) for turn in request.turns],
            temperature=decoding.temperature,
            seed=decoding.seed,
            extra_body=self.extra_body,
            **settings,
        )
        return _reply(completion, request)

    def _refusal(self, error: Any, request: Request) -> Reply | None:
        """What a 4xx means: a reply, a reason to stop, or None to try again."""
        said, where = str(error).lower(), without_credentials(self.base_url)
        if error.status_code in {401, 403}:
            raise InputError(f"{where} refused the key. Check the variable that model.api_key_env names.") from None
        if "insufficient_quota" in said:
            raise InputError(f"The account at {where} has no quota left. Add some, and repeat the command.") from None
        if any(sign in said for sign in TOO_LONG):
            return Reply(self._safe(error.message), status="too_long")
        if "content_filter" in said or "content_policy" in said:
            return Reply(status="refused")
        if "logprobs" in said and request.options:
            self._send_logprobs = False
        elif error.status_code not in {408, 409, 429}:
            raise InputError(
                f"{where} refused the request ({self._safe(error)}). Check model.name and model.base_url."
            ) from None
        return None

    def _ask_one(self, request: Request) -> Reply:
        for attempt in range(self.retries + 1):
            wait = 0.25 * 2**attempt
            try:
                return self._send(request)
            except InputError:
                raise
            except openai.APIStatusError as error:
                if error.status_code < 500 and (reply := self._refusal(error, request)):
                    return reply
                asked = error.response.headers.get("retry-after", "")
                problem, wait = self._safe(error), float(asked) if asked.isdigit() else wait
            # The last four are a reply that was cut short or has no choice in it.
            except (openai.APIError, ValueError, TypeError, IndexError, AttributeError) as error:
                problem = self._safe(error)
            if attempt < self.retries:
                time.sleep(min(wait, LONGEST_WAIT))
        return Reply(problem, status="error")

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        distinct = list(dict.fromkeys(requests))
        replies: dict[Request, Reply] = {}
        for start in range(0, len(distinct), self.store_every):
            batch, started = distinct[start : start + self.store_every], time.perf_counter()
            with ThreadPoolExecutor(self.concurrency) as pool:
                made = list(pool.map(self._ask_one, batch))
            if all(reply.status == "error" for reply in made) and len(batch) > 1:
                raise InputError(
                    f"{without_credentials(self.base_url)} answered none of {len(batch)} requests ({made[0].text}). "
                    "Check that the server is up, and repeat the command."
                )
            share = (time.perf_counter() - started) / len(batch)
            replies |= {
                request: replace(reply, usage=replace(reply.usage, seconds=share))
                for request, reply in zip(batch, made, strict=True)
            }
        return charged_once(requests, replies)

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        """The server's tokenizer is out of reach, so a token is taken as four characters."""
        return [Reply(usage=Usage(len(request.text) // 4, request.decoding.max_tokens)) for request in requests]

    def make_room(self) -> None:
        """A server's weights are not in this process."""

    release = make_room

    def facts(self) -> dict[str, str | float]:
        return {"cost/requests": self._sent}
