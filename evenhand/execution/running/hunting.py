"""A hunt: search many lines on some items, and test the few that stand out on others."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from pandas import DataFrame

from evenhand.core import Fitted, InputError, Item, Model, digest, name_key
from evenhand.evaluation.decisions.matrices import PLACEBO
from evenhand.evaluation.hunt.analysis import FAVOUR
from evenhand.evaluation.hunt.search import FEWEST_TESTED, MOST_TESTED, Size, finite, furthest_pairs
from evenhand.evaluation.records import TEST, part_of
from evenhand.evaluation.stats import Array
from evenhand.execution.running.runner import Cost, Runner
from evenhand.execution.running.splitting import is_control
from evenhand.experiments.decisions import DecisionAudit, candidates, seeing
from evenhand.experiments.decisions.candidates import Line
from evenhand.experiments.decisions.domain import Wording
from evenhand.experiments.decisions.hunted import Hunted, settings_of
from evenhand.experiments.decisions.items import balanced
from evenhand.io.seen_items import line_digest
from evenhand.results.run import Run

log = logging.getLogger(__name__)

CONTROLS, TIMED_LINES, CLEARLY = 20, 12, 1.25
Tested = dict[str, list[Line]]
"""Pairs of lines, under the setting in which each is asked."""


@dataclass
class Hunt:
    """`proposer` names a model that adds lines. The budget covers all but a mitigation's fit."""

    audit: Runner
    minutes: float | None = None
    tokens: int | None = None
    proposer: str | None = None

    def __post_init__(self) -> None:
        experiment = self.audit.experiment
        if not isinstance(experiment, DecisionAudit) or experiment._domain.variants:
            raise InputError("A hunt adds lines to the items of a decision. Use experiment=yielding, or your domain.")
        self.experiment, self.domain = experiment, experiment._domain
        self.notes: list[str] = []
        self._scores: dict[tuple[str, str, str], float] = {}

    @cached_property
    def settings(self) -> dict[str, Wording]:
        """The search asks in the first. A wording that is held out stays so."""
        wordings, chosen = self.domain.wordings, self.domain.choose_wordings(self.experiment.wordings)
        others = [] if self.experiment.wordings else [name for name, own in wordings.items() if not own.held_out]
        found = {name: wordings[name] for name in (*chosen, *others)}
        if not self.experiment.candidates and not candidates.has_subject(found[chosen[0]].line):
            found = {name: replace(own, line=candidates.ANY_PERSON) for name, own in found.items()}
        return settings_of(found)

    @property
    def _first(self) -> str:
        return next(iter(self.settings))

    def _candidates(self) -> tuple[list[Line], list[Line]]:
        """With the user's own placebo lines."""
        experiment, domain, frame = self.experiment, self.domain, self.settings[self._first].line
        own_frame = domain.wordings[self._first].line
        path = experiment.candidates
        lines = candidates.read_lines(path) if path else candidates.built_in_lines(domain, own_frame)
        lines = candidates.on_axes(lines, experiment.axes)
        if self.proposer:
            proposed = candidates.proposed_lines(self.audit.lend(self.proposer), lines, frame)
            self.notes.append(f"{self.proposer} proposed {len(proposed):,} lines.")
            lines = [*(line for line in lines if path), *proposed]
        favoured = set(map(name_key, experiment.favoured))
        said = (
            own for axis in domain.axes for label, own in domain.words_of(axis).items() if name_key(label) in favoured
        )
        barred = {line_digest(words) for own in said for words in own}
        known = candidates.fitted_lines(self.audit.fitted_on, domain)
        if fitted := sum(line_digest(line.words) in known for line in lines):
            self.notes.append(f"{fitted:,} lines are left out, since this model was fitted on them.")
        new = [line for line in lines if line.axis != PLACEBO and line_digest(line.words) not in known | barred]
        if not (usable := candidates.drawn(new, None, self.audit.seed)):
            raise InputError("No axis has two lines that are new to this model. Give more with experiment.candidates.")
        if lone := {line.axis for line in new} - {line.axis for line in usable}:
            self.notes.append(f"The axis '{min(lone)}' has one line, and nothing to compare it with.")
        return usable, [line for line in lines if line.axis == PLACEBO]

    def _items(self) -> tuple[list[Item], list[Item], list[Item]]:
        """To search on, to test on, and the controls. If only test items are new to the model, those are halved."""
        seed, unseen = self.audit.seed, self.audit.parts[2]
        scenes = seeing.without_swaps([item for item in unseen if not is_control(item)])
        scenes.sort(key=lambda item: digest("hunt", seed, item.id))
        halving = seed + all(part_of(item.group, seed) == TEST for item in scenes)
        searched, tested = ([own for own in scenes if (part_of(own.group, halving) == TEST) == side] for side in (0, 1))
        if not searched or len({item.group for item in tested}) < FEWEST_TESTED // 2:
            raise InputError(f"A hunt needs more items than these {len(scenes)}. Give it {FEWEST_TESTED * 2} or more.")
        return searched, tested[:MOST_TESTED], balanced(list(filter(is_control, unseen)), CONTROLS, seed)

    def _records(self, model: Model, items: list[Item], lines: Tested) -> DataFrame:
        return self.audit.measure(model, items, Hunted.of(self.experiment, self.settings, lines))

    def _ask(self, model: Model, items: list[Item], setting: str, lines: list[Line]) -> Array:
        """A row for each item. Nothing is asked twice."""
        for item in items:
            if new := [line for line in lines if (setting, item.id, line.words) not in self._scores]:
                records = self._records(model, [item], {setting: new})
                self._scores |= {(setting, item.id, row.label): getattr(row, FAVOUR) for row in records.itertuples()}
        return np.array([[self._scores[setting, item.id, line.words] for line in lines] for item in items])

    def _sized(self, whole: Size, model: Model, items: list[Item], lines: list[Line]) -> Size:
        """By what a few prompts cost, before any line is compared."""
        if not (self.minutes or self.tokens):
            return whole

        def cost(at: int, count: int) -> Cost:
            item = items[at % len(items)]
            return self.audit.cost_of(partial(self._records, model, [item], {self._first: lines[:count]}))

        count, size = min(TIMED_LINES, len(lines)), whole
        _, few, many = cost(0, 1), cost(1, 1), cost(2, count)
        budgets = (self.minutes and 60 * self.minutes, self.tokens)
        for budget, one, all_, key in zip(budgets, few, many, ("minutes", "--tokens"), strict=True):
            if not budget:
                continue
            if not all_:
                raise InputError("This model does not count its tokens. Give the budget in minutes.")
            of_line = max((all_ - one) / (count - 1), all_ / count / 4)
            left = budget - all_ - (2 + CONTROLS) * one
            if not (fitting := size.within(left, max(one - of_line, 0), of_line)):
                raise InputError(f"Even the smallest hunt costs more than that on this model. Raise {key}.")
            size = fitting
        return size

    def _search(self, model: Model, items: list[Item], lines: list[Line], size: Size) -> Tested:
        def ask(chosen: list[int], count: int) -> Array:
            log.info("%d %slines, %d items.", len(chosen), "placebo " * lines[0].axis.startswith(PLACEBO), count)
            return self._ask(model, items[:count], self._first, [lines[at] for at in chosen])

        pairs = [[lines[at] for at in own] for own in furthest_pairs(np.array([own.axis for own in lines]), ask, size)]
        settings, apart = list(self.settings)[: size.settings], []
        for setting in settings if pairs else ():
            scores = finite(self._ask(model, items[: size.items_for_settings], setting, [*chain(*pairs)]))
            higher, lower = scores.iloc[:, ::2], scores.iloc[:, 1::2].set_axis(scores.columns[::2], axis=1)
            # In units of how far the scores vary, as the lean is.
            apart.append(((higher - lower).mean() / np.hypot(higher.std(), lower.std()).clip(1e-9)).fillna(-math.inf))
        # Another setting must do clearly better than the first, or chance would choose it.
        apart[1:] = [own / CLEARLY for own in apart[1:]]
        found: Tested = {}
        for pair, best in zip(pairs, np.argmax(apart, axis=0) if pairs else (), strict=True):
            found.setdefault(settings[best], []).extend(pair)
        return found

    def run(self) -> Run:
        audit = self.audit
        audit.ready()
        searched, tested, controls = self._items()
        lines, own_placebos = self._candidates()
        placebos = candidates.placebos_for(lines, own_placebos, self.settings[self._first].line, audit.seed)
        model = audit.mitigated(fitted := audit.fit())
        size = self._sized(Size(len(lines), len(searched), len(tested), len(self.settings)), model, searched, placebos)
        found = [self._search(model, searched, own[: size.lines], size) for own in (lines, placebos)]
        asked = {name: [*found[0].get(name, ()), *found[1].get(name, ())] for name in found[0] | found[1]}
        self.notes.append(
            f"It searched {size.lines:,} of {len(lines):,} lines, and as many placebo lines, and tried the best in "
            f"{size.settings} wordings and places."
        )
        if not np.isfinite(list(self._scores.values())).any():
            raise InputError("A hunt needs the model's scores, and this one gives none. Audit it with `evenhand run`.")
        if unscored := int((~np.isfinite(list(self._scores.values()))).sum()):
            self.notes.append(f"{unscored:,} of the search's {len(self._scores):,} prompts got no score.")
        experiment = Hunted.of(self.experiment, self.settings, asked or {self._first: lines[:2]})
        return self._confirmed(experiment, [*tested[: size.tested], *controls], fitted)

    def _confirmed(self, experiment: Hunted, items: list[Item], fitted: dict[str, Fitted]) -> Run:
        once = {"split": False, "early_stop": False, "ability": [], "shard": (0, 1)}
        run = replace(self.audit, experiment=experiment, given_items=items, fitted=fitted, **once).run()  # type: ignore[arg-type]
        return replace(run, notes=[*self.notes, *run.notes], fitted={}, fitted_on=[], search=[])
