"""Stores replies as they arrive, so that nothing is computed twice and a dead run can be replayed.

Each batch is one file, renamed into place. That needs no lock, survives a kill or a full disk,
and works on a folder that several machines share.
"""

import json
import logging
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from evenhand.core import Model, Reply, Request, Usage, digest

log = logging.getLogger(__name__)

FORMAT = "v1"


def charged_once(keys: Sequence[Any], replies: dict[Any, Reply]) -> list[Reply]:
    """The reply for each key, with the cost of a repeated one counted only the first time."""
    seen, answered = set(), []
    for key in keys:
        reply = replies[key]
        answered.append(
            replace(reply, usage=replace(reply.usage, computed_tokens=0, seconds=0)) if key in seen else reply
        )
        seen.add(key)
    return answered


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, FileNotFoundError):
        log.warning("The stored replies in %s are damaged, and will be computed again.", path)
        path.unlink(missing_ok=True)
        return {}


def _written(path: Path) -> int:
    with suppress(FileNotFoundError):  # another process found it damaged
        return path.stat().st_mtime_ns
    return 0


def _write(path: Path, content: dict[str, Any]) -> None:
    unfinished = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        unfinished.write_text(json.dumps(content))
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


class CachedModel:
    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.info = model, model.info
        self.folder = folder / FORMAT / digest(model.info.fingerprint)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._read = lru_cache(maxsize=64)(_read)
        oldest_first = sorted(self.folder.glob("*.json"), key=_written)
        self._files = {key: path for path in oldest_first for key in _read(path)}

    def _stored(self, key: str) -> Reply | None:
        if key not in self._files or not (row := self._read(self._files[key]).get(key)):
            return None
        text, logprobs, status, usage, trace, notes = row
        return Reply(text, tuple(logprobs), status, replace(Usage(*usage), cached=True), trace, notes=notes)

    def _store(self, replies: dict[str, Reply]) -> None:
        rows = {key: (r.text, r.logprobs, r.status, astuple(r.usage), r.trace, r.notes) for key, r in replies.items()}
        path = self.folder / f"{uuid.uuid4().hex}.json"
        _write(path, rows)
        self._files.update(dict.fromkeys(rows, path))

    def remember(self, facts: dict[str, float], changes: Sequence[str]) -> dict[str, float]:
        """Keep facts that need the weights, and give them back to a run that never loads those.

        `changes` name what was fitted, since merging that can make the weights larger.
        """
        plain = self.folder / "facts"
        path = plain.with_name(f"facts-{digest(changes)}") if changes else plain
        if facts:
            _write(path, facts)
        return facts or next((_read(own) for own in (path, plain) if own.is_file()), {})

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        # Activations and gradients are large and are used once, so they are not stored.
        if any(request.capture or request.objective for request in requests):
            return self.model.ask(requests)
        keys = [request.digest for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        holds = getattr(self.model, "stands_by", lambda request, reply: True)
        replies = {key: reply for key in distinct if (reply := self._stored(key)) and holds(distinct[key], reply)}
        missing = [key for key in distinct if key not in replies]
        size = getattr(self.model, "store_every", len(keys) + 1)
        for batch in (missing[start : start + size] for start in range(0, len(missing), size)):
            fresh = dict(zip(batch, self.model.ask([distinct[key] for key in batch]), strict=True))
            # A server's error may pass and its context may grow, so those are asked again next time.
            if lasting := {key: reply for key, reply in fresh.items() if reply.status not in {"error", "too_long"}}:
                self._store(lasting)
            replies |= fresh
        return charged_once(keys, replies)
