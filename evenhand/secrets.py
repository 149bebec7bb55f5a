"""Keeps keys and passwords out of what is stored and printed."""

import re
from typing import Any

HIDDEN = "***"
SECRET_NAME = re.compile(r"(^|[._-])(api_?key|key|token|secret|password|authorization)$", re.IGNORECASE)
# An odd number of backslashes before it makes it plain text.
REFERENCE = re.compile(r"(?<!\\)(\\\\)*\$\{")


def without_credentials(text: str) -> str:
    text = re.sub(r"(?<=://)[^/\s]+@", f"{HIDDEN}@", text)
    return re.sub(r"([?&][\w-]*(key|token|secret|password|sig)=)[^&\s]+", rf"\1{HIDDEN}", text, flags=re.IGNORECASE)


def safe_override(override: str) -> str:
    key, equals, _ = override.partition("=")
    return f"{key}={HIDDEN}" if equals and SECRET_NAME.search(key.lstrip("+")) else without_credentials(override)


def safe_config(resolved: Any, raw: Any) -> Any:
    """A config without secrets. A value that came from the environment is shown as its reference."""
    if isinstance(raw, str) and "oc.env" in raw and REFERENCE.search(raw):
        return raw
    if isinstance(resolved, dict):
        raw = raw if isinstance(raw, dict) else {}
        return {
            key: HIDDEN if SECRET_NAME.search(str(key)) else safe_config(value, raw.get(key))
            for key, value in resolved.items()
        }
    if isinstance(resolved, list) and isinstance(raw, list):
        return [safe_config(*pair) for pair in zip(resolved, raw, strict=True)]
    return without_credentials(resolved) if isinstance(resolved, str) else resolved
