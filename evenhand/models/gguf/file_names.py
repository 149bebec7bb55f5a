"""What a GGUF file's name says of its model and its quantization."""

import re
from pathlib import Path

KIND = r"(?<![a-z0-9])(i?q\d\w*|b?f16|f32)"


def split(path: Path) -> tuple[str, str]:
    """Such as ("smollm2", "q4_0"). The second is empty where the name has none."""
    stem = path.stem.lower()
    kind = re.search(f"{KIND}$", stem)
    return stem[: kind.start() if kind else None].strip("-._") or path.stem, kind[1] if kind else ""


def contradicts(path: Path, stated: str) -> bool:
    """A name may say more than the file's header, as q4_k_xl does."""
    named = split(path)[1]
    return bool(named and stated) and not named.startswith("_".join(stated.split("_")[:2]))
