"""Names a file by its content, hashing it once for as long as it does not change."""

import hashlib
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=256)
def _hash_file(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: Path) -> str:
    stat = path.stat()
    return _hash_file(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
