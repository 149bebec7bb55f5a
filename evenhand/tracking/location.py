"""Where the store is. This needs no MLflow, which takes seconds to import."""

import os
from pathlib import Path

SQLITE = "sqlite:///"
REGISTERED = "models:/"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"


def store_file() -> Path | None:
    """None for a server, or a database that is not a file."""
    uri = tracking_uri()
    return Path(uri.removeprefix(SQLITE)).absolute() if uri.startswith(SQLITE) else None


def store_exists() -> bool:
    return (file := store_file()) is None or file.is_file()
