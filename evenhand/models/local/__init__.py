"""The transformers back end, and all else that touches torch."""

from evenhand.models.local.model import LocalModel

__all__ = ["LocalModel"]
