"""GGUF builds of a checkpoint: made by llama.cpp, judged by llama.cpp, and fitted through torch."""

from evenhand.models.builds.model import GgufBuild

__all__ = ["GgufBuild"]
