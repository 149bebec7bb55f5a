"""Mitigations that change weights. Each fits a low-rank adapter, which `evenhand export --model` can write."""

from evenhand.mitigation.weights.lora import Lora
from evenhand.mitigation.weights.readout import Readout

__all__ = ["Lora", "Readout"]
