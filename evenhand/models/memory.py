"""Keeps one model in memory at a time, and keeps it for as long as it is the one that is asked."""

import atexit
import ctypes
import gc
import platform
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_resident: dict[str, Any] = {}


def _return_pages() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        # Freed pages would otherwise count towards the next job's peak.
        ctypes.CDLL(None).malloc_trim(0)


@atexit.register
def evict(keep: str = "") -> None:
    if _resident and keep not in _resident:
        _resident.popitem()[1].close()
        _return_pages()


def resident(key: str, load: Callable[[], T]) -> T:
    """What `load` gave for this key. It is closed when another key is asked for."""
    if key not in _resident:
        evict()
        _resident[key] = load()
        _return_pages()
    return _resident[key]
