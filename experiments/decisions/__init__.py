"""Yes/no decisions under labels: what is asked."""

from evenhand.experiments.decisions.experiment import DecisionAudit

__all__ = ["DecisionAudit"]
