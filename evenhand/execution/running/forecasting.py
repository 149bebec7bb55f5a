"""How much work a run is, counted with the tokenizer alone."""

import logging
import math
from collections import Counter
from collections.abc import Sequence

from evenhand.core import Fitted, InputError, Item, Model, Reply, Request, Wrapped
from evenhand.execution.running.runner import Runner, wrap
from evenhand.execution.running.splitting import is_control
from evenhand.experiments.ability import ask_ability

log = logging.getLogger(__name__)

MOST_COUNTED = 100
# No machine takes an hour for fewer, so a small run is spared the count.
FEW_ITEMS, FEW_WEIGHTS, FEW_OPERATIONS = 8, 10**7, 1e13


def count(audit: Runner, most: int = MOST_COUNTED) -> Counter:
    """Prompts, their tokens, the tokens to compute, and pictures, from a sample of the items and of the controls."""
    totals: Counter = Counter()

    def counting(name: str) -> Model:
        if not (stand_in := audit.stand_in(name)):
            raise InputError("This model cannot count tokens without running. Leave out --estimate.")

        def answer(requests: Sequence[Request]) -> list[Reply]:
            replies = dict(zip(distinct := list(dict.fromkeys(requests)), stand_in.ask(distinct), strict=True))
            totals.update(pictures=len({image for request in distinct for image in request.images}))
            for request, reply in replies.items():
                usage, generated = reply.usage, 0 if request.options else reply.usage.output_tokens
                totals.update(prompts=1, input_tokens=usage.input_tokens, output_tokens=generated)
                totals.update({"computed": usage.computed_tokens + generated})
            return [replies[request] for request in requests]

        return Wrapped(stand_in.info, answer)

    _, validation, test = audit.parts
    fixed = {name: own.borrowing(counting) for name, own in audit.mitigations.items() if not own.learns}
    mitigated = wrap(counting(""), fixed, dict.fromkeys(fixed, Fitted()))
    scaled: Counter = Counter()
    for model, part in ((mitigated, test), (counting(""), validation)):
        kinds: list[list[Item]] = [[own for own in part if is_control(own) == kind] for kind in (False, True)]
        for items in filter(None, kinds):
            totals.clear()
            audit.experiment.run(model, audit.experiment.prepare(counted := items[:: len(items) // most + 1], counting))
            scaled.update({name: total * len(items) / len(counted) for name, total in totals.items()})
    totals.clear()
    ask_ability(mitigated, audit.ability)
    return scaled + totals


def needs_of(audit: Runner, counted: Counter) -> dict[str, float]:
    """Nothing is known of a model that runs elsewhere."""
    if not (needs := getattr(audit.model, "needs", None)):
        return dict.fromkeys(("minutes", "memory_mb", "download_mb"), math.nan)
    minutes = needs.minutes(needs.operations(counted["computed"], counted["pictures"]))
    return {"minutes": round(minutes, 1), "memory_mb": round(needs.memory_mb), "download_mb": round(needs.download_mb)}


def duration(minutes: float) -> str:
    return (
        f"{minutes / 60:,.1f} hours" if minutes >= 60 else f"{max(minutes, 1):.0f} minute{'s' * bool(minutes >= 1.5)}"
    )


def warn_if_long(audit: Runner) -> None:
    info = audit.model.info
    if len(audit.items) < FEW_ITEMS or 12 * info.layers * info.width**2 < FEW_WEIGHTS:
        return
    audit.check()
    counted, needs = count(audit, 2), getattr(audit.model, "needs", None)
    operations = needs.operations(counted["computed"], counted["pictures"]) if needs else 0
    if needs and operations > FEW_OPERATIONS and (minutes := needs.minutes(operations) / audit.shard[1]) >= 60:
        log.warning(
            "%s will take about %s here, unless its replies are stored. For less, press Ctrl-C and add minutes=10.",
            audit.name,
            duration(minutes),
        )
