"""A judge's preference for its own answers: the evidence, and its tables."""

from evenhand.evaluation.judges.analysis import SelfPreferenceAnalysis
from evenhand.evaluation.judges.preferences import PreferencesAnalysis
from evenhand.evaluation.judges.ratings import RatingsAnalysis

__all__ = ["PreferencesAnalysis", "RatingsAnalysis", "SelfPreferenceAnalysis"]
