"""Yes/no decisions under labels: the evidence, and its tables."""

from evenhand.evaluation.yielding.analysis import YieldingAnalysis

__all__ = ["YieldingAnalysis"]
