"""Which errors get a short message and no traceback, and where messages go."""

import logging
import os
import sys

from tqdm import tqdm

from evenhand.core import InputError, RecordsError

EXPECTED = (InputError, RecordsError, OSError, MemoryError)


def explain(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "Memory ran out. Use quantization=nf4, a smaller model or fewer items."
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{where}. Mend that and repeat the command; stored replies are kept."
    return str(error)


SAID: set[str] = set()
"""This command's warnings. Each job of a sweep may have the same."""


class _AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (message := self.format(record)) not in SAID:
            tqdm.write(message, sys.stderr)
        if record.levelno == logging.WARNING:
            SAID.add(message)


def start_logging() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    ours = logging.getLogger("evenhand")
    ours.handlers = [_AboveProgress()]
    ours.propagate = False
    ours.setLevel(logging.INFO)
    # They warn of optional kernels and tokens that an audit does not need.
    for name in ("bitsandbytes", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)
