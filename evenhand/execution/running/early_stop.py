"""A few fixed looks at a growing sample of groups, which share α, so that a run ends as soon as it knows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pandas import DataFrame

from evenhand.core import Item, RecordsError, digest
from evenhand.evaluation import pipeline
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.checks import Check
from evenhand.evaluation.evidence import Evidence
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


def still_to_come(seen: list[Item], rest: list[Item]) -> Check:
    """The groups so far say nothing of groups that are larger than any of them."""
    largest, sizes = max(Counter(item.group for item in seen).values()), Counter(item.group for item in rest)
    unlike = sum(size for size in sizes.values() if size > largest)
    check = Check.set_aside(
        "items to come", unlike, len(seen) + len(rest), "items are in larger groups than any so far"
    )
    return replace(check, firm=True)


def knows(analysis: Analysis, records: DataFrame, beside: Sequence[Check] = ()) -> bool:
    try:
        return is_final(pipeline.judge(at_look(analysis), records, Evidence((), beside), described=False))
    except RecordsError:  # so far there may be only controls
        return False
