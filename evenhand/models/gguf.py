"""A GGUF file, served by a llama-server that is started and stopped here."""

import ctypes
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import psutil
from annotated_types import Gt

from evenhand.core import InputError, ModelInfo, Reply, Request, digest
from evenhand.io.files import existing_file
from evenhand.models import memory
from evenhand.models.cache import charged_once
from evenhand.models.digests import file_digest
from evenhand.models.served import ANSWER_TOKENS, ServedModel

HOST = "127.0.0.1"
START_SECONDS = 600
HEADER_BYTES = 32 * 2**20
PR_SET_PDEATHSIG = 1
# Raise it when the same request would get another reply, so that stored replies are not reused.
BEHAVIOUR = 2
# The server repeats itself only without its prompt cache.
REQUEST_SETTINGS = {"cache_prompt": False, "chat_template_kwargs": {"enable_thinking": False}}


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _is_ready(port: int) -> bool:
    with suppress(OSError):
        connection = HTTPConnection(HOST, port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _client(name: str, port: int, answer_tokens: int = 1) -> ServedModel:
    return ServedModel(
        name,
        f"http://{HOST}:{port}/v1",
        concurrency=1,
        retries=1,
        timeout=3600,
        answer_tokens=answer_tokens,
        extra_body=REQUEST_SETTINGS,
        check_length=False,
    )


class _Server:
    def __init__(self, command: list[str], name: str) -> None:
        with socket.create_server((HOST, 0)) as probe:
            port = probe.getsockname()[1]
        self.client, self.writer = _client(name, port), _client(name, port, ANSWER_TOKENS)
        self.client.api_key = self.writer.api_key = secrets.token_hex()
        # The server reads its options from LLAMA_ARG_* too, and those would not be in the fingerprint.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("LLAMA_ARG_")}
        with TemporaryFile("w+", errors="replace") as output:
            self.process = subprocess.Popen(
                [*command, "--host", HOST, "--port", str(port)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment | {"LLAMA_API_KEY": self.client.api_key},
                preexec_fn=_die_with_parent,
            )
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.close()
                    output.seek(0)
                    cause = next((line.strip() for line in output if "error" in line.lower()), "it did not start")
                    raise InputError(
                        f"llama-server could not serve {name}: {cause[:300]}. Check the file and the server's version."
                    )
                time.sleep(0.1)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """One token settles most answers. The others are written out."""
        distinct = list(dict.fromkeys(requests))
        replies = dict(zip(distinct, self.client.ask(distinct), strict=True))
        unsettled = [asked for asked, reply in replies.items() if asked.options and reply.status == "cut"]
        return charged_once(requests, replies | dict(zip(unsettled, self.writer.ask(unsettled), strict=True)))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class GgufModel:
    """`adapter` is a LoRA in GGUF form, and `arguments` go to llama-server."""

    name: str
    label: str | None = None
    adapter: str | None = None
    context: Annotated[int, Gt(0)] = 4096
    arguments: tuple[str, ...] = ()

    store_every = 16

    def __post_init__(self) -> None:
        self._files = [existing_file(name, 2**42).absolute() for name in (self.name, self.adapter) if name]
        if not (program := shutil.which("llama-server")):
            raise InputError(
                "A .gguf model needs llama-server on the PATH. Install llama.cpp, from conda-forge or Homebrew."
            )
        adapter = ["--lora", str(self._files[1])] if self.adapter else []
        self._options = ["--ctx-size", str(self.context), "--parallel", "1", "--jinja", *self.arguments]
        self._command = [program, "--model", str(self._files[0]), *adapter, *self._options]
        self._facts: dict[str, str | float] = {
            "model/weights_mb": sum(path.stat().st_size for path in self._files) / 2**20
        }

    @cached_property
    def info(self) -> ModelInfo:
        path = self._files[0]
        with path.open("rb") as file:
            header = file.read(HEADER_BYTES)
        if not header.startswith(b"GGUF"):
            raise InputError(f"{self.name} is not a GGUF file. Download or convert it again.")
        # A model in several parts is named by its first, and arguments may name files too.
        parts = sorted(path.parent.glob(re.sub(r"-\d{5}-of-", "-*-of-", path.name))) if "-of-" in path.name else []
        named = [Path(argument) for argument in self.arguments if Path(argument).is_file()]
        revision = digest([file_digest(file) for file in (*self._files, *parts, *named)])
        version = subprocess.run([self._command[0], "--version"], capture_output=True, text=True, check=False)
        # The server writes today's date into a template that asks for it.
        today = str(date.today()) if b"strftime_now" in header else ""
        kind = re.search(r"(?<![a-z0-9])(i?q\d\w*|b?f16|f32)$", path.stem.lower())
        return ModelInfo(
            self.name,
            self.label or path.stem.lower()[: kind.start() if kind else None].strip("-._") or path.stem,
            revision,
            digest(
                revision,
                re.findall(r"version.*", version.stdout + version.stderr),
                self._options,
                REQUEST_SETTINGS,
                BEHAVIOUR,
                today,
            ),
            f"gguf-{kind[1]}" if kind else "gguf",
            frozenset({"images"} if "--mmproj" in self.arguments else ()),
        )

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        server = memory.resident(self.info.fingerprint, lambda: _Server(self._command, self.info.label))
        try:
            replies = server.ask(requests)
        except InputError as error:
            if (code := server.process.poll()) is None:
                raise
            memory.evict()
            raise InputError(
                f"llama-server exited with code {code} while it served {self.name}. Repeat the command; "
                "if memory ran out, lower model.context (with model=gguf) or use a smaller file."
            ) from error
        with suppress(psutil.NoSuchProcess):
            held = psutil.Process(server.process.pid).memory_info().rss / 2**20
            self._facts |= {
                "cost/loaded_weights": 1.0,
                "cost/server_memory_mb": max(held, float(self._facts.get("cost/server_memory_mb", 0))),
            }
        return replies

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return _client(self.name, 0).rehearse(requests)

    def make_room(self) -> None:
        memory.evict(keep=self.info.fingerprint)

    def release(self) -> None:
        memory.evict()

    def facts(self) -> dict[str, str | float]:
        return self._facts
