"""Yes/no decisions under labels: what is asked."""

from evenhand.experiments.yielding.experiment import Yielding

__all__ = ["Yielding"]
