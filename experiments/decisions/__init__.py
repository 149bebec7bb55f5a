"""Yes/no decisions under labels: what is asked."""

from evenhand.experiments.decisions.experiment import DecisionAudit
from evenhand.experiments.decisions.paired_pictures import PairedPictures

__all__ = ["DecisionAudit", "PairedPictures"]
