"""The three rules that decide for every audit, and know none. docs/statistics.md states them."""

from evenhand.evaluation.rules.comparing import compare
from evenhand.evaluation.rules.judging import judge
from evenhand.evaluation.rules.mitigating import weigh

__all__ = ["compare", "judge", "weigh"]
