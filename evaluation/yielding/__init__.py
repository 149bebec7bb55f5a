"""Decisions under labels: the evidence, and its tables."""

from evenhand.evaluation.yielding.analysis import YieldingAnalysis as YieldingAnalysis
from evenhand.evaluation.yielding.people_analysis import PeopleAnalysis as PeopleAnalysis
