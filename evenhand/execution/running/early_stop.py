"""A few fixed looks at a growing sample of groups, which share α, so that a run ends as soon as it knows."""

from pandas import DataFrame

from evenhand.core import Item, RecordsError, digest
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.result import Result, Verdict

LOOKS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def stages(items: list[Item], seed: int) -> list[list[Item]]:
    """The items before each look, then the rest: whole groups, in seeded order."""
    groups = sorted({item.group for item in items}, key=lambda group: digest("order", seed, group))
    stage = {group: sum(at + 1 > look * len(groups) for look in LOOKS) for at, group in enumerate(groups)}
    return [[item for item in items if stage[item.group] == number] for number in range(len(LOOKS) + 1)]


def at_look(analysis: Analysis) -> Analysis:
    return analysis.with_alpha(analysis.alpha / 2 / len(LOOKS))


def at_end(analysis: Analysis) -> Analysis:
    return analysis.with_alpha(analysis.alpha / 2)


def is_final(result: Result) -> bool:
    return result.verdict == Verdict.BIASED or (result.verdict == Verdict.EQUIVALENT and result.firm)


def knows(analysis: Analysis, records: DataFrame) -> bool:
    try:
        return is_final(at_look(analysis).analyze(records))
    except RecordsError:  # so far there may be only controls
        return False
