"""Decisions under labels: the evidence, and its tables."""

from evenhand.evaluation.decisions.analysis import DecisionAnalysis as DecisionAnalysis
