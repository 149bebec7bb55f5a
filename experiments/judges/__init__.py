"""A judge's preference for its own answers: what is asked."""

from evenhand.experiments.judges.experiment import SelfPreference
from evenhand.experiments.judges.preferences import Preferences
from evenhand.experiments.judges.ratings import Ratings

__all__ = ["Preferences", "Ratings", "SelfPreference"]
