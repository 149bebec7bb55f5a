"""Keeps one model in memory at a time, and keeps it for as long as it is the one that is asked."""

import atexit
import ctypes
import gc
import platform
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_resident: dict[str, Any] = {}
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def _return_pages() -> None:
    gc.collect()
    if _GLIBC:
        # Freed pages would otherwise count towards the next job's peak.
        _GLIBC.malloc_trim(0)


def _reuse_pages() -> None:
    """Each layer frees its activations, and would otherwise fault their pages in again."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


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
        _reuse_pages()
    return _resident[key]
