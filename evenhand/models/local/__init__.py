"""The transformers back end."""

from evenhand.models.local.model import LocalModel

__all__ = ["LocalModel"]
