"""A judge's preference for its own answers: what is asked."""

from evenhand.experiments.self_preference.experiment import SelfPreference

__all__ = ["SelfPreference"]
