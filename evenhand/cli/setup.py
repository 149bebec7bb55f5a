"""`setup`."""

import sys
from argparse import Namespace

from evenhand.models.gguf import tools


def setup(arguments: Namespace) -> None:
    print("Setting up llama.cpp. The first time, pip compiles it, which takes some minutes.", file=sys.stderr)
    print(f"GGUF builds are ready. The converters are in {tools.set_up()}.")
