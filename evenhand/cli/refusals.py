"""Puts a command that was refused on record, so that `gate latest` does not approve the run before it."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

STORES_NOTHING = {"--estimate", "--show-config", "--help", "-h"}


def record_refusal(words: Sequence[str], error: BaseException) -> None:
    stores_a_run = words[:1] in (["run"], ["hunt"], ["tune"]) or (words[:1] == ["analyze"] and "--log" in words)
    if not stores_a_run or STORES_NOTHING & set(words) or getattr(error, "on_record", False):
        return
    from evenhand.errors import EXPECTED, explain
    from evenhand.secrets import safe_override
    from evenhand.tracking.location import store_exists

    if not store_exists():
        return
    from evenhand.tracking.store import Store, StoreError
    from evenhand.tracking.writing import Recorder

    # The first error is the one to show.
    with suppress(*EXPECTED):
        if not isinstance(error, StoreError):
            command = shlex.join(["evenhand", *map(safe_override, words)])
            cause = explain(error) if isinstance(error, EXPECTED) else "The command did not start."
            Recorder(Store(), "refused", "refused command", command).fail(cause, bad_input=True)
