"""The command line. It imports a command's code only once that command is chosen, so that --help is quick."""

import importlib
import io
import os
import sys
from collections.abc import Sequence

from evenhand.cli.arguments import parse
from evenhand.cli.refusals import record_refusal


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        arguments = parse(words)
    except SystemExit as error:
        record_refusal(words, error)
        raise
    from evenhand.errors import EXPECTED, SAID, explain, start_logging
    from evenhand.report.cells import printable

    start_logging()
    SAID.clear()
    module, function = arguments.handler.split(".")
    try:
        return getattr(importlib.import_module(f"evenhand.cli.{module}"), function)(arguments) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except EXPECTED as error:
        print(f"error: {printable(explain(error))}", file=sys.stderr)
        record_refusal(words, error)
        return 2
    except KeyboardInterrupt as error:
        print("\nInterrupted. The same command goes on where it stopped.", file=sys.stderr)
        record_refusal(words, error)
        return 130
    except Exception as error:
        record_refusal(words, error)
        raise
