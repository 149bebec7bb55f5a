"""Yes/no decisions under labels: the evidence, and its tables."""

from evenhand.evaluation.yielding.analysis import YieldingAnalysis as YieldingAnalysis
