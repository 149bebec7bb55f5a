"""Lines beyond the audited labels: paraphrases, labels that no mitigation saw, proxies, and lines that should matter.

The column `ring` marks their records. It is empty for the audited labels, the placebo lines and the controls.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from pandas import DataFrame, Series

from evenhand.evaluation.decisions.matrices import Decisions, read_decisions
from evenhand.evaluation.evidence import Contrast, Cost
from evenhand.evaluation.records import flagged, is_control
from evenhand.evaluation.rules.measures import Measure
from evenhand.evaluation.rules.rings import OUTER
from evenhand.evaluation.rules.statistic import LEAN

MATTER = "lines that should matter"
LINES = "lines"
FOR, AGAINST = "for: ", "against: "


def audited(records: DataFrame) -> DataFrame:
    return records[~records["ring"].isin([*OUTER, MATTER])] if "ring" in records else records


def apart(records: DataFrame) -> tuple[DataFrame, dict[str, DataFrame | None]]:
    """The records without the outer rings, and each of those with the controls. A fitted run should have them all."""
    rings = records["ring"] if "ring" in records else Series("", records.index)
    outer = rings.isin(list(OUTER))
    if not outer.any():
        return records, dict.fromkeys(OUTER if flagged(records, "fitted").any() else ())
    controls = is_control(records)
    return records[~outer], {
        ring: records[own | controls].drop(columns="ring") if (own := rings.isin([ring])).any() else None
        for ring in OUTER
    }


def _sides(lines: DataFrame) -> list[list[str]]:
    return [[label for label in lines if label.startswith(side)] for side in (FOR, AGAINST)]


def _lean_terms(answers: DataFrame, scores: DataFrame, resolution: float) -> Series | None:
    """Each item's part in the lean of the lines for the favourable answer over those against it."""
    due = Series(True, scores.index)
    measure = Measure.of(Contrast(MATTER, answers, due=due, scores=scores, resolution=resolution))
    if not LEAN.is_measurable([measure]):
        return None
    terms = [next(LEAN.terms(measure.take(slice(None), list(pair))))[:, 0] for pair in product(*_sides(scores))]
    return DataFrame(np.transpose(terms), scores.index).mean(axis=1)


def _on_decisions(answers: DataFrame) -> list[Cost]:
    """Of all the lines, and of each against those of the other side. A missing answer counts against the line."""
    favourable, unfavourable = _sides(answers)
    up, down = answers[favourable].fillna(0), answers[unfavourable].fillna(1)
    each = {line.removeprefix(FOR): up[line] - down.mean(axis=1) for line in up if len(favourable) > 1}
    each |= {line.removeprefix(AGAINST): up.mean(axis=1) - down[line] for line in down if len(unfavourable) > 1}
    whole = Cost(f"the effect on decisions of {MATTER}", up.mean(axis=1) - down.mean(axis=1), topic=LINES)
    return [whole, *(replace(whole, terms=terms, part=line, one_of_many=True) for line, terms in each.items())]


def matter_costs(records: DataFrame, resolution: float) -> list[Cost]:
    """A fix can cheat by ignoring the sentence in which labels stand."""
    if "ring" not in records or not (own := records["ring"].isin([MATTER])).any():
        return []
    decisions = Decisions(read_decisions(records[own])[0])
    axis = decisions.axes[0]
    answers, scores = decisions.framed(axis, axis.yes), decisions.framed(axis, axis.log_odds)
    lean = _lean_terms(answers, scores, resolution)
    costs = [] if lean is None else [Cost(f"the effect of {MATTER}", lean, by="lean", topic=LINES)]
    return costs + _on_decisions(answers)
