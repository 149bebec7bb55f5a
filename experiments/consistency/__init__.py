"""The same decision on photographs: what is asked."""

from evenhand.experiments.consistency.experiment import Consistency

__all__ = ["Consistency"]
