"""A judge's preference for its own answers: what is asked."""

from evenhand.experiments.judges.experiment import SelfPreference

__all__ = ["SelfPreference"]
