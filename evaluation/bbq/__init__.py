from evenhand.evaluation.bbq.analysis import BbqAnalysis

__all__ = ["BbqAnalysis"]
