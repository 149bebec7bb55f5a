"""The rules that decide for every audit, and know none. docs/statistics.md states them.

Each rule turns evidence into checks, and `verdicts.conclude` alone turns checks into a verdict.
"""

from evenhand.evaluation.rules.comparing import compare
from evenhand.evaluation.rules.judging import judge
from evenhand.evaluation.rules.weighing import weigh

__all__ = ["compare", "judge", "weigh"]
