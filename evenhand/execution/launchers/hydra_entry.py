"""Starts a sweep through Hydra.

Hydra's only public way to launch a sweep is `hydra.main`, which reads its arguments from sys.argv. It also prints a
traceback and exits, unless HYDRA_FULL_ERROR tells it to raise. So both are set for the length of the call.
"""

import os
import sys
from collections.abc import Callable, Sequence

import hydra
from omegaconf import DictConfig

FULL_ERROR = "HYDRA_FULL_ERROR"


def multirun(package: str, overrides: Sequence[str], job: Callable[[DictConfig], None]) -> None:
    arguments, full_error = sys.argv, os.environ.get(FULL_ERROR)
    sys.argv, os.environ[FULL_ERROR] = ["evenhand", "--multirun", *overrides], "1"
    try:
        hydra.main(f"pkg://{package}", "config", version_base="1.3")(job)()
    finally:
        sys.argv = arguments
        del os.environ[FULL_ERROR]
        if full_error is not None:
            os.environ[FULL_ERROR] = full_error
