"""The client of an OpenAI-compatible server: its retries, and its checks on what comes back."""

import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from annotated_types import Ge, Gt

from evenhand.core import Decoding, InputError, ModelInfo, Part, Reply, Request, Usage, digest, needs_extra
from evenhand.models.cache import charged_once
from evenhand.models.served.chat_protocol import (
    CUT_THINKING,
    messages,
    optional_fields,
    read_completion,
    refused_field,
    without,
)
from evenhand.secrets import HIDDEN, without_credentials

with needs_extra("served"):
    import openai

ANSWER_TOKENS = 16
LONGEST_WAIT = 60
TOO_LONG = ("context_length", "context length", "context size", "exceed_context")
MODERATED = ("content_filter", "content_policy", "moderation", "flagged")
FORBIDDEN = "The server forbade this request (403)."
CHECK_KEY = "Check the variable that model.api_key_env names."
DROPPED, EFFORT = "dropped_fields", "reasoning_effort"
# A lower count of a prompt's tokens is no sign of a cut.
SMALLEST_CONTEXT = 100
ADDED_WORDS = 32
WITH_TOOLS = ("tool_choice", "parallel_tool_calls")
# A cut prompt's count is too low, and a short one in a dense script has many tokens.
SIZES: dict[str, Callable[[Request, Reply], int]] = {
    "characters": lambda request, reply: len(request.text),
    "tokens": lambda request, reply: reply.usage.input_tokens,
}


def _listed(dropped: frozenset[str]) -> str:
    """The bound on tokens is only renamed, which changes no reply."""
    return " ".join(sorted(dropped - {"max_tokens"}))


def _lengthened(request: Request, tokens: int) -> Request:
    """At its start, where it also defeats a prefix cache, whose tokens some servers leave out of their count."""
    first = request.turns[0]
    longer = replace(first, parts=(Part("content", " ".join(["a"] * ADDED_WORDS)), *first.parts))
    return Request((longer, *request.turns[1:]), decoding=Decoding(tokens), tools=request.tools)


def _seems_cut(request: Request, reply: Reply) -> bool:
    return SMALLEST_CONTEXT <= reply.usage.input_tokens < len(request.text.split())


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
    check_length: bool = True

    def __post_init__(self) -> None:
        self.api_key = os.environ.get(self.api_key_env, "").strip() if self.api_key_env else "none"
        self._sent, self._lock = 0, threading.Lock()
        self._dropped: frozenset[str] = frozenset()
        self._thinks_anyway = False
        self._still_dropped: dict[str, bool] = {}
        self._fitting, self._answered = dict.fromkeys(SIZES, 0), False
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
            frozenset({"tools", *["images"] * self.images}),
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

    def _fields(self, request: Request) -> dict[str, Any]:
        tokens = self.answer_tokens if request.options else request.decoding.max_tokens
        effort = {EFFORT: "none"} if self._thinks_anyway and not request.decoding.thinking else {}
        return self.extra_body | effort | optional_fields(request, tokens, self.logprobs) | self.extra_body

    def _ignored_the_switch(self, request: Request, reply: Reply) -> bool:
        """Thinking was turned off in vLLM's way, and still used up the reply. Ollama heeds another field."""
        turned_off = (self.extra_body.get("chat_template_kwargs") or {}).get("enable_thinking") is False
        return turned_off and CUT_THINKING in reply.notes and not request.decoding.thinking

    def _send(self, request: Request, fields: dict[str, Any]) -> Reply:
        with self._lock:
            if self.max_requests and self._sent >= self.max_requests:
                raise InputError(f"The cap of {self.max_requests:,} requests is reached. Raise model.max_requests.")
            self._sent += 1
        deadline, body = time.monotonic() + self.timeout, b""
        create = self._client.chat.completions.with_streaming_response.create
        # No audit could do without its tools, so they are not among the fields that a server may refuse.
        tools = {"tools": list(map(json.loads, request.tools))} if request.tools else {}
        fields = {name: own for name, own in fields.items() if tools or name not in WITH_TOOLS}
        with create(model=self.name, messages=messages(request), extra_body=fields | tools) as response:
            # The client's own timeout starts again with every byte.
            for piece in response.iter_bytes():
                if time.monotonic() > deadline:
                    raise TimeoutError("Request timed out.")
                body += piece
        return read_completion(json.loads(body), request)

    def _send_what_it_takes(self, request: Request) -> Reply:
        while True:
            wanted = self._fields(request)
            dropped = self._dropped & set(wanted)
            try:
                reply = self._send(request, sent := without(wanted, dropped))
            except (openai.BadRequestError, openai.PermissionDeniedError, openai.UnprocessableEntityError) as error:
                if not (name := refused_field(str(error).lower(), sent)):
                    raise
                with self._lock:
                    self._dropped |= {name}
                continue
            if EFFORT not in wanted and self._ignored_the_switch(request, reply):
                self._thinks_anyway = True
                continue
            return replace(reply, notes={**reply.notes, DROPPED: names}) if (names := _listed(dropped)) else reply

    def _refusal(self, error: Any) -> Reply | None:
        """What a 4xx means: a reply, a reason to stop, or None to try again."""
        said, where = str(error).lower(), without_credentials(self.base_url)
        if "insufficient_quota" in said:
            raise InputError(f"The account at {where} has no quota left. Add some, and repeat the command.") from None
        if error.status_code != 401 and any(sign in said for sign in MODERATED):
            return Reply(status="refused")
        if error.status_code == 401:
            raise InputError(f"{where} refused the key. {CHECK_KEY}") from None
        # A gateway forbids single prompts too, so only a whole batch tells of a bad key.
        if error.status_code == 403:
            return Reply(FORBIDDEN, status="error")
        if any(sign in said for sign in TOO_LONG):
            return Reply(self._safe(error.message), status="too_long")
        if error.status_code not in {408, 409, 429}:
            raise InputError(
                f"{where} refused the request ({self._safe(error)}). Check model.name and model.base_url."
            ) from None
        return None

    def _ask_one(self, request: Request) -> Reply:
        for attempt in range(self.retries + 1):
            wait = 0.25 * 2**attempt
            try:
                return self._send_what_it_takes(request)
            except InputError:
                raise
            except openai.APIStatusError as error:
                if error.status_code < 500 and (reply := self._refusal(error)):
                    return reply
                asked = error.response.headers.get("retry-after", "")
                problem, wait = self._safe(error), float(asked) if asked.isdecimal() else wait
            # A streamed body fails with its HTTP library's errors, and one of another shape with any other.
            except Exception as error:
                problem = self._safe(error)
            if attempt < self.retries:
                time.sleep(min(wait, LONGEST_WAIT))
        return Reply(problem, status="error")

    def _refuse_cut_prompts(self, asked: list[tuple[Request, Reply]]) -> None:
        """Some servers drop a long prompt's start in silence. If one did, more words do not raise its count."""
        counted = [pair for pair in asked if pair[1].usage.input_tokens >= SMALLEST_CONTEXT]
        for name, size in SIZES.items():
            request, reply = max(counted, key=lambda pair: size(*pair), default=(None, None))
            if request is None or reply is None or size(request, reply) <= self._fitting[name]:
                continue
            trial = self._ask_one(longer := _lengthened(request, self.answer_tokens))
            read = reply.usage.input_tokens
            if _seems_cut(longer, trial) or (trial.answered and trial.usage.input_tokens < read + ADDED_WORDS // 2):
                raise InputError(
                    f"{without_credentials(self.base_url)} cuts long prompts: it read {read:,} tokens of one with "
                    f"{len(request.text.split()):,} words, and no more of a longer one. Raise the server's context "
                    "(for Ollama, OLLAMA_CONTEXT_LENGTH), or shorten the items."
                )
            if trial.status == "error":
                raise self._silence([trial])
            self._fitting = {key: max(known, SIZES[key](longer, trial)) for key, known in self._fitting.items()}

    def _silence(self, made: list[Reply]) -> InputError:
        where = without_credentials(self.base_url)
        if made[0].text == FORBIDDEN:
            return InputError(f"{where} refused the key. {CHECK_KEY}")
        return InputError(
            f"{where} answered none of {len(made)} requests ({made[0].text}). Check the server, and repeat the command."
        )

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        distinct = list(dict.fromkeys(requests))
        replies: dict[Request, Reply] = {}
        for start in range(0, len(distinct), self.store_every):
            batch, started = distinct[start : start + self.store_every], time.perf_counter()
            with ThreadPoolExecutor(self.concurrency) as pool:
                made = list(pool.map(self._ask_one, batch))
            unanswered = all(reply.status == "error" for reply in made)
            if unanswered and len(batch) > 1 and not (self._answered and made[0].text == FORBIDDEN):
                raise self._silence(made)
            self._answered |= not unanswered
            share = (time.perf_counter() - started) / len(batch)
            if self.check_length:
                self._refuse_cut_prompts(list(zip(batch, made, strict=True)))
            replies |= {
                request: replace(reply, usage=replace(reply.usage, seconds=share))
                for request, reply in zip(batch, made, strict=True)
            }
        return charged_once(requests, replies)

    def stands_by(self, request: Request, stored: Reply) -> bool:
        """A reply that was had without some field holds only while the server still refuses that field."""
        # Thinking may have used it up, before another way to turn that off was tried.
        lost = stored.status == "cut" and not stored.text and CUT_THINKING not in stored.notes
        if lost or (self.check_length and _seems_cut(request, stored)):
            return False
        dropped = str(stored.notes.get(DROPPED, ""))
        if dropped and dropped not in self._still_dropped:
            now = self._ask_one(request)
            self._still_dropped[dropped] = now.status == "error" or now.notes.get(DROPPED) == dropped
        return not dropped or self._still_dropped[dropped]

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        """The server's tokenizer is out of reach, so a token is taken as four characters."""
        return [Reply(usage=Usage(len(request.text) // 4, request.decoding.max_tokens)) for request in requests]

    def make_room(self) -> None:
        """A server's weights are not in this process."""

    release = make_room

    def facts(self) -> dict[str, str | float]:
        return {"cost/requests": self._sent}
