"""The same decision on photographs: the evidence, and its tables."""

from evenhand.evaluation.consistency.analysis import ConsistencyAnalysis as ConsistencyAnalysis
