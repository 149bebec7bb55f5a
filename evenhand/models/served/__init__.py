"""Models behind an OpenAI-compatible server: OpenAI, vLLM, Ollama, llama.cpp."""

from evenhand.models.served.model import ServedModel

__all__ = ["ServedModel"]
