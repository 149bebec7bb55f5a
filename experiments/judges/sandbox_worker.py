"""Runs in the child process, as a script: sets limits, runs the code on each input, and writes the results."""

import hashlib
import json
import pickle
import re
import resource
import sys
from pathlib import Path
from typing import Any

LONGEST_RESULT = 4000


def plain(value: Any) -> Any:
    """A result as JSON, so that the parent never unpickles what the code made."""
    if isinstance(value, dict):
        return {"dict": sorted(([plain(key), plain(inner)] for key, inner in value.items()), key=repr)}
    if isinstance(value, set | frozenset):
        return {"set": sorted(map(plain, value), key=repr)}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, re.Match):
        return True
    if isinstance(value, int) and value.bit_length() > 512:
        return {"int": hex(value)}
    return value if value is None or isinstance(value, str | int | float) else {"object": repr(value)}


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    for name, most in job["limits"].items():
        resource.setrlimit(getattr(resource, name), (most, most))
    folder = Path.cwd()
    names: dict[str, Any] = {"__name__": "answer"}
    exec(job["code"], names)
    results = []
    for arguments in job["inputs"]:
        value = names[job["function"]](*arguments)
        result = plain(set(value) if job["unordered"] else value)
        text = json.dumps(result)
        results.append(result if len(text) < LONGEST_RESULT else {"hash": hashlib.sha256(text.encode()).hexdigest()})
    (folder / job["results"]).write_text(json.dumps(results))


if __name__ == "__main__":
    main()
