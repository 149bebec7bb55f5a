"""Sizes a plan to its minutes, by timing a few items. No answer is looked at."""

import logging
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from evenhand.core import Fitted, InputError, Item, Model
from evenhand.evaluation.rules.settling import fewest_groups
from evenhand.execution.config.building import build_settings
from evenhand.execution.config.composing import as_text
from evenhand.execution.config.jobs import Plan
from evenhand.execution.running.runner import Runner, wrap
from evenhand.execution.running.splitting import is_control
from evenhand.execution.running.work import Work, works
from evenhand.experiments.decisions import DecisionAudit

log = logging.getLogger(__name__)

FEWEST_ITEMS, ENOUGH_ITEMS, MOST_TIMED = 4, 40, 64
# The rest is for loading, the analysis and the report.
FOR_ASKING, FOR_TIMING = 0.9, 0.02


@dataclass(frozen=True)
class Pace:
    """Of one kind of item in one job: its seconds, how many there are, and how many a limit of 1 takes."""

    seconds: float
    count: int
    per_limit: float

    def at(self, limit: int) -> float:
        return self.seconds * min(self.count, self.per_limit * limit)


def _seconds_each(audit: Runner, model: Model, items: list[Item], enough: float) -> float:
    """More items go into a batch until the time says something, since a server or a GPU is quicker on many."""
    done, size = 0, 1
    while True:
        batch = items[done : done + size]
        seconds = audit.cost_of(partial(audit.measure, model, batch)).seconds
        done, size = done + len(batch), 2 * size
        if (seconds >= enough and done > 1) or done >= len(items):
            return seconds / len(batch)


def _paces(whole: Work, small: Work, enough: float) -> Iterator[Pace]:
    audit, every = small.audit(), whole.audit().items
    audit.split, audit.fitted = False, {}
    audit.ready()
    fixed = {name: own for name, own in audit.mitigations.items() if not own.learns}
    model = wrap(audit.lend(""), fixed, dict.fromkeys(fixed, Fitted()))
    if load := getattr(audit.model, "load", None):
        load()
    # Of items that are split, a half is for the test and a quarter for validation.
    share = 0.75 if whole.split else 1
    for kind in (True, False):
        if items := [item for item in audit.items if is_control(item) == kind]:
            count = sum(is_control(item) == kind for item in every)
            per_limit = len(items) / MOST_TIMED if len(items) < count else 1
            per_limit = count if kind and whole.job.config["experiment"].get("controls") else per_limit
            yield Pace(share * _seconds_each(audit, model, items, enough), count, per_limit)


def _most_items(plan: Plan, seconds: float) -> tuple[int, bool]:
    """The largest limit that fits, and whether that is all."""
    small = works(plan.with_settings(f"experiment.limit={MOST_TIMED}"))
    paces = [
        pace
        for both in zip(works(plan), small, strict=True)
        for pace in _paces(*both, FOR_TIMING * seconds / len(small))
    ]
    most = max(pace.count for pace in paces)
    limit = bisect_right(range(1, most + 1), FOR_ASKING * seconds, key=lambda own: sum(pace.at(own) for pace in paces))
    return limit, limit == most


def _by_axes(plan: Plan) -> Iterator[tuple[Plan, str]]:
    """With ever more of a domain's axes, where the user named none. The last has them all."""
    experiments = [work.audit().experiment for work in works(plan)]
    open_ = [
        own for own in experiments if isinstance(own, DecisionAudit) and not (own.axes or own.labels or own.favoured)
    ]
    if len(open_) == len(experiments) and len({own.domain for own in open_}) == 1:
        axes = list(open_[0]._domain.axes)
        for some in (axes[:count] for count in (1, 2, 4, 8) if count < len(axes)):
            yield (
                plan.with_settings(f"experiment.axes=[{','.join(map(as_text, some))}]"),
                f", on {', '.join(some)} alone: name other axes with experiment.axes",
            )
    yield plan, ""


def within_minutes(plan: Plan) -> Plan:
    """The size stands in its command, so that the run can be repeated."""
    if not (minutes := build_settings(plan.jobs[0].config).minutes):
        return plan
    settings = [job.config["experiment"] for job in plan.jobs]
    if {"minutes", "experiment.limit"} & set(plan.swept) or any(
        "limit" not in own or own.get("close_calls") for own in settings
    ):
        raise InputError(
            "minutes sets one experiment.limit. It cannot be swept, or go with close calls or no such key."
        )
    log.info("Timing a few items, to fit the audit into %g minutes.", minutes)
    best: tuple[Plan, str, int, bool] | None = None
    fewest = min(fewest_groups(own.get("margin", 0.05), own.get("alpha", 0.05)) for own in settings)
    for candidate, axes in _by_axes(plan.with_settings("minutes=null")):
        limit, is_all = _most_items(candidate, 60 * minutes)
        # A run on only some of the axes must be too small to pass.
        if best and best[2] < fewest and not (is_all or limit >= ENOUGH_ITEMS):
            break
        best = candidate, axes, limit, is_all
        if not is_all and limit < min(1.3 * ENOUGH_ITEMS, fewest):
            break
    assert best
    sized, axes, limit, is_all = best
    if limit < FEWEST_ITEMS and not is_all:
        raise InputError(
            f"In {minutes:g} minutes this model answers {limit} items. Raise minutes, or take a smaller model."
        )
    log.info("It takes %s items%s.", "all" if is_all else f"{limit:,}", axes)
    return sized if is_all else sized.with_settings(f"experiment.limit={limit}")
