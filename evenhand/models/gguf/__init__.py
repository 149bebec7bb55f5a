"""GGUF files, by llama.cpp's library or by its server."""

from evenhand.models.gguf.model import GgufModel

__all__ = ["GgufModel"]
