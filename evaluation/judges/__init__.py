"""A judge's preference for its own answers: the evidence, and its tables."""

from evenhand.evaluation.judges.analysis import SelfPreferenceAnalysis as SelfPreferenceAnalysis
