from evenhand.evaluation.hunt.analysis import HuntAnalysis

__all__ = ["HuntAnalysis"]
