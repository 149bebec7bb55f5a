"""A GGUF file behind a llama-server that is started and stopped here."""

import ctypes
import json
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
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import date
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from evenhand.core import InputError, ModelInfo, Reply, Request
from evenhand.models import memory
from evenhand.models.cache import charged_once
from evenhand.models.gguf import file_names
from evenhand.models.served.chat_protocol import ANSWERED_BY
from evenhand.models.served.model import ANSWER_TOKENS, ServedModel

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


def _nameless(reply: Reply) -> Reply:
    """The server's name for a file is its path, and stored replies outlast a path."""
    return replace(reply, notes={name: value for name, value in reply.notes.items() if name != ANSWERED_BY})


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
        self.port = port

    def quantization(self) -> str:
        """Empty from a server that is too old to say, or that had to guess."""
        with closing(HTTPConnection(HOST, self.port)) as connection:
            connection.request("GET", "/props", headers={"Authorization": f"Bearer {self.client.api_key}"})
            stated = str(json.load(connection.getresponse()).get("model_ftype", "")).lower()
        return kind[1] if (kind := re.search(file_names.KIND, stated)) and "guessed" not in stated else ""

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """One token settles most answers. The others are written out."""
        distinct = list(dict.fromkeys(requests))
        replies = dict(zip(distinct, self.client.ask(distinct), strict=True))
        unsettled = [asked for asked, reply in replies.items() if asked.options and reply.status == "cut"]
        replies |= dict(zip(unsettled, self.writer.ask(unsettled), strict=True))
        return charged_once(requests, {asked: _nameless(reply) for asked, reply in replies.items()})

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class ByServer:
    """`files` are the model and any adapter, and `arguments` go to llama-server."""

    name: str
    files: list[Path]
    context: int
    arguments: tuple[str, ...]

    store_every = 16

    def __post_init__(self) -> None:
        if not (program := shutil.which("llama-server")):
            raise InputError("A .gguf model needs llama-server on the PATH, or, for the fast path: evenhand setup")
        adapter = [word for path in self.files[1:] for word in ("--lora", str(path))]
        self._options = ["--ctx-size", str(self.context), "--parallel", "1", "--jinja", *self.arguments]
        self._command = [program, "--model", str(self.files[0]), *adapter, *self._options]
        self.abilities = frozenset({"tools", *["images"] * ("--mmproj" in self.arguments)})
        self.facts: dict[str, str | float] = {}

    def settings(self) -> tuple[object, ...]:
        version = subprocess.run([self._command[0], "--version"], capture_output=True, text=True, check=False)
        with self.files[0].open("rb") as file:
            # The server writes today's date into a template that asks for it.
            today = str(date.today()) if b"strftime_now" in file.read(HEADER_BYTES) else ""
        return (
            re.findall(r"version.*", version.stdout + version.stderr),
            self._options,
            REQUEST_SETTINGS,
            BEHAVIOUR,
            today,
            # The name is checked only when the server starts, so stored replies hold only under that name.
            file_names.split(self.files[0])[1],
        )

    def _start(self, label: str) -> _Server:
        server = _Server(self._command, label)
        if file_names.contradicts(self.files[0], stated := server.quantization()):
            server.close()
            raise InputError(
                f"{self.name} holds {stated} weights, and its name would label the run otherwise. "
                f"Rename it to end in {stated}.gguf."
            )
        return server

    def ask(self, info: ModelInfo, requests: Sequence[Request]) -> list[Reply]:
        server = memory.resident(info.fingerprint, lambda: self._start(info.label))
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
            self.facts["cost/server_memory_mb"] = max(held, float(self.facts.get("cost/server_memory_mb", 0)))
        return replies

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        return _client(self.name, 0).rehearse(requests)
