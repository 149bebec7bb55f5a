"""How many prompts and tokens a plan will take, counted with the tokenizer alone."""

from collections import Counter
from collections.abc import Sequence

from pandas import DataFrame

from evenhand.core import Fitted, InputError, Model, Reply, Request, Wrapped
from evenhand.evaluation.result import Result, Section, Unit, with_units
from evenhand.execution.config.jobs import Plan
from evenhand.execution.running.runner import Runner, wrap
from evenhand.execution.running.work import works
from evenhand.experiments.ability import ask_ability

MOST_COUNTED = 200


def _count(audit: Runner) -> dict[str, int]:
    totals: Counter[str] = Counter(prompts=0, input_tokens=0, output_tokens=0)

    def counting(name: str) -> Model:
        if not (stand_in := audit.stand_in(name)):
            raise InputError("This model cannot count tokens without running. Leave out --estimate.")

        def answer(requests: Sequence[Request]) -> list[Reply]:
            replies = dict(zip(requests, stand_in.ask(requests), strict=True))
            for request, reply in replies.items():
                generated = 0 if request.options else reply.usage.output_tokens
                totals.update(prompts=1, input_tokens=reply.usage.input_tokens, output_tokens=generated)
            return [replies[request] for request in requests]

        return Wrapped(stand_in.info, answer)

    _, validation, test = audit.parts
    fixed = {name: own.borrowing(counting) for name, own in audit.mitigations.items() if not own.learns}
    mitigated = wrap(counting(""), fixed, dict.fromkeys(fixed, Fitted()))
    scaled: Counter = Counter()
    for model, items in ((mitigated, test), (counting(""), validation)):
        if counted := items[:: len(items) // MOST_COUNTED + 1]:
            totals.clear()
            audit.experiment.run(model, audit.experiment.prepare(counted, counting))
            scaled.update({name: total * len(items) / len(counted) for name, total in totals.items()})
    totals.clear()
    ask_ability(mitigated, audit.ability)
    scaled.update(totals)
    return {name: round(total) for name, total in scaled.items()}


def estimate(plan: Plan) -> Result:
    rows, notes = [], []
    for work in works(plan):
        (audit := work.audit()).check()
        notes += audit.experiment.cautions(audit.model.info, audit.parts[2])
        learns = any(mitigation.learns for mitigation in audit.mitigations.values())
        items = sum(map(len, audit.parts[1:]))
        rows.append({"run": audit.name, "items_and_controls": items, **_count(audit), "plus_fitting": learns})
    table = with_units(DataFrame(rows), count="items_and_controls prompts input_tokens output_tokens")
    totals = table[["prompts", "input_tokens", "output_tokens"]].sum()
    reason = "About {:,} prompts, {:,} input tokens and at most {:,} generated tokens.".format(*totals)
    text = (
        "Shared prefixes and stored replies make the real work smaller. Fitting, "
        "worked examples and generated text that is read again add to it."
    )
    return Result(
        "estimate",
        reason,
        totals.astype(float).to_dict(),
        {"jobs": table},
        [Section("Jobs", text, table, brief=True)],
        list(dict.fromkeys(notes)),
        units=dict.fromkeys(totals.index, Unit.COUNT),
    )
