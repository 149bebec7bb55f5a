"""One audit: split, prepare, fit, wrap, run. It knows no experiment, mitigation, Hydra or MLflow."""

import logging
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pandas import DataFrame
from tqdm import tqdm

from evenhand import __version__
from evenhand.core import (
    Backend,
    Experiment,
    Fitted,
    InputError,
    Item,
    Lender,
    Mitigation,
    Model,
    Training,
    Wrapped,
    digest,
)
from evenhand.evaluation.records import TEST, part_of
from evenhand.execution.running import early_stop, splitting
from evenhand.execution.running.meter import Meter, PeakMemory, hardware
from evenhand.execution.running.text_watch import TextWatch
from evenhand.experiments.ability import ask_ability
from evenhand.io.fitted import fitted_digest
from evenhand.io.seen_items import item_digest, line_digest, read_seen
from evenhand.models.cache import CachedModel
from evenhand.models.digests import file_digest
from evenhand.results.respondents import one_model, server_names
from evenhand.results.run import Run

log = logging.getLogger(__name__)

COSTS = ("seconds", "tokens", "total_seconds", "total_tokens", "replies", "cached_replies")
LONGEST_REHEARSED = 3


class Cost(NamedTuple):
    seconds: float
    tokens: float


@dataclass
class Runner:
    """The first mitigation sees a request first. `fitted` spares the fitting, and `shard` is (index, count).

    An exported model is never asked the items that it was fitted on.
    """

    model: Model
    experiment: Experiment
    mitigations: dict[str, Mitigation]
    open_model: Lender
    seed: int = 0
    split: bool = False
    cache: Path | None = None
    early_stop: bool = False
    shard: tuple[int, int] = (0, 1)
    fitted: dict[str, Fitted] | None = None
    name: str = ""
    varied: dict[str, str] = field(default_factory=dict)
    given_items: list[Item] | None = None
    ability: list[Item] = field(default_factory=list)
    _measuring: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COSTS, 0.0))
    _preparing: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COSTS, 0.0))
    _ability: dict[str, float] = field(default_factory=lambda: dict.fromkeys(COSTS, 0.0))
    _measured_on: dict[str, str | float] = field(default_factory=dict)
    _watch: TextWatch = field(default_factory=TextWatch)
    _is_ready: bool = False

    def __post_init__(self) -> None:
        every = self.experiment.items() if self.given_items is None else self.given_items
        self._seen = read_seen([self.model.info.name, getattr(self.model, "adapter", None)])
        self.items = splitting.unseen(every, self._seen)
        self._left_out = len(every) - len(self.items)
        self.mitigations = {name: own.borrowing(self._in_its_place) for name, own in self.mitigations.items()}
        if self.split or self._left_out:
            self.experiment = self.experiment.when_split()

    @cached_property
    def parts(self) -> tuple[list[Item], list[Item], list[Item]]:
        if not self.split and self._learns and self.fitted is None:
            raise InputError("A mitigation that learns must be measured on other items. Leave split at null or true.")
        if self._left_out and all(part_of(item.group, self.seed) == TEST for item in self.items):
            if self._learns:
                raise InputError("This model was fitted on this seed's training items. To fit again, change seed.")
            return [], [], self.items
        return splitting.split(self.items, self.seed) if self.split else ([], [], self.items)

    @property
    def _learns(self) -> bool:
        return any(mitigation.learns for mitigation in self.mitigations.values())

    @property
    def fitted_on(self) -> list[str]:
        """The items and lines that the model has seen, once its mitigations have learnt."""
        lines = map(line_digest, self.experiment.fitted_words() if self._learns else ())
        return sorted(self._seen.union(map(item_digest, chain(*self.parts[:2]) if self._learns else ()), lines))

    def _stored(self, model: Model) -> Model:
        return CachedModel(model, self.cache) if self.cache and model.info.fingerprint else model

    @cached_property
    def _plain(self) -> Model:
        return self._stored(self.model)

    def lend(self, name: str) -> Model:
        return Meter(self._stored(self.open_model(name)) if name else self._plain, self._preparing)

    def _in_its_place(self, name: str) -> Model:
        """A mitigation's other model, whose work counts as the audited one's."""
        return Meter(self._stored(self.open_model(name)), self._measuring)

    def stand_in(self, name: str = "") -> Model | None:
        """The model without its weights, if it can be had: it counts tokens and finds prompts that are too long."""
        model = self.open_model(name) if name else self.model
        return Wrapped(model.info, model.rehearse) if isinstance(model, Backend) else None

    def check(self) -> None:
        """Refuse what cannot work, before any weights load."""
        info = self.model.info
        if lacking := self.experiment.needs - info.abilities:
            raise InputError(f"This experiment needs {min(lacking)}, which {info.name} lacks. Choose another model.")
        for mitigation in self.mitigations.values():
            mitigation.check(info, self.experiment)
        longest = sorted(chain(*self.parts), key=lambda item: -len(item.text))[:LONGEST_REHEARSED]
        if stand_in := self.stand_in():
            self.experiment.run(
                stand_in, self.experiment.prepare(longest, lambda name: self.stand_in(name) or stand_in)
            )

    def ready(self) -> None:
        """Checks, makes room, and lets the experiment choose its items by the unmitigated model."""
        if self._is_ready:
            return
        self.check()
        if isinstance(self.model, Backend):
            self.model.make_room()
        self.items, self._is_ready = self.experiment.choose(self.items, self.lend), True
        del self.parts

    def mitigated(self, fitted: dict[str, Fitted]) -> Model:
        return wrap(self.lend(""), self.mitigations, fitted)

    def measure(self, model: Model, items: list[Item], experiment: Experiment | None = None) -> DataFrame:
        """The records of some items. Every search measures by it."""
        own = experiment or self.experiment
        chunks = splitting.chunks(own.prepare(items, self.lend), own.chunk_size)
        return own.finish(pd.concat([own.run(model, chunk) for chunk in chunks], ignore_index=True), self.lend)

    def cost_of(self, work: Callable[[], object]) -> Cost:
        """Of work on borrowed models, with what its stored replies once took."""
        before, started = dict(self._preparing), time.perf_counter()
        work()
        spent = {name: self._preparing[name] - before[name] for name in COSTS}
        return Cost(time.perf_counter() - started + spent["total_seconds"] - spent["seconds"], spent["total_tokens"])

    def training(self, below: Sequence[object] = ()) -> Training:
        """`below` describes the mitigations under the one that learns, since what it fits depends on them."""
        train, validation = (self.experiment.prepare(part, self.lend) for part in self.parts[:2])
        training, fingerprint = self.experiment.training(train, validation), self.model.info.fingerprint
        if not self.cache or not fingerprint:
            return training
        return replace(training, folder=self.cache.with_name("fits") / digest(fingerprint, below))

    def fit(self) -> dict[str, Fitted]:
        fitted: dict[str, Fitted] = {}
        model = self.lend("")
        whole = getattr(self.model, "full_precision", None) if self._learns else None
        teacher: Model | None = whole and Meter(self._stored(whole), self._preparing)
        below: list[object] = []
        for name, mitigation in reversed(self.mitigations.items()):
            fitted[name] = Fitted()
            if mitigation.learns:
                log.info("Setting up %s, with %d training and %d validation items.", name, *map(len, self.parts[:2]))
                fitted[name] = mitigation.fit(model, replace(self.training(below), teacher=teacher))
            model = mitigation.wrap(model, fitted[name])
            teacher = teacher and mitigation.wrap(teacher, fitted[name])
            below.append([identity(mitigation), fitted_digest(fitted[name])])
        return fitted

    def _records(self, model: Model, items: list[Item], progress: tqdm) -> DataFrame:
        found = []
        prepared = self.experiment.prepare(items, self.lend)
        if not progress.n:
            # The time that preparing took says nothing of the time left.
            progress.start_t = progress.last_print_t = time.time()
        for chunk in splitting.chunks(prepared, self.experiment.chunk_size):
            found.append(self._watch.marked(self.experiment.run(model, chunk)))
            progress.update(len(chunk))
        return self.experiment.finish(pd.concat(found, ignore_index=True), self.lend) if found else DataFrame()

    def _fails_controls(self, records: DataFrame) -> bool:
        failed = [check.detail for check in self.experiment.analysis.check_controls(records) if check.fails]
        for detail in failed:
            log.warning("%s cannot pass: %s.", self.name, detail.partition(" (")[0])
        return bool(failed)

    def _knows(self, found: list[DataFrame], seen: list[list[Item]], rest: list[list[Item]]) -> bool:
        records = pd.concat(found, ignore_index=True)
        to_come = early_stop.still_to_come(list(chain(*seen)), list(chain(*rest)))
        return early_stop.knows(self.experiment.analysis, records, [to_come, *one_model(server_names(records))])

    def _in_stages(
        self, model: Model, controls: list[Item], rest: list[Item], bar: tqdm
    ) -> tuple[list[DataFrame], bool]:
        """The records, and whether it stopped early. Controls are asked first, and recorded last."""
        checked = [self._records(model, controls, bar)] if controls else []
        hopeless = any(map(self._fails_controls, checked))
        stages = list(filter(None, early_stop.stages(rest, self.seed) if self.early_stop else [rest]))
        found: list[DataFrame] = []
        for at, stage in enumerate(stages, 1):
            found.append(self._records(model, stage, bar))
            if at < len(stages) and (hopeless or self._knows(found + checked, stages[:at], stages[at:])):
                return found + checked, True
        return found + checked, False

    def _measure(self, model: Model) -> tuple[DataFrame, DataFrame | None, bool]:
        index, count = self.shard
        _, validation, test = self.parts
        whole = splitting.chunks(test, self.experiment.chunk_size)
        # Rounded up, so that the first shard, which holds the validation items too, is never empty.
        first, last = (-(-len(whole) * at // count) for at in (index, index + 1))
        own = [item for chunk in whole[first:last] for item in chunk]
        validation = validation if index == 0 else []
        # One shard's controls are too few to judge by.
        controls = [item for item in own if count == 1 and splitting.is_control(item)]
        rest = [item for item in own if count > 1 or not splitting.is_control(item)]
        pause = 0.5 if sys.stderr.isatty() else 30
        with tqdm(
            desc=self.name,
            total=len(own) + len(validation),
            unit="item",
            mininterval=pause,
            delay=pause,
            leave=False,
            smoothing=0.05,
        ) as progress:
            found, stopped = self._in_stages(model, controls, rest, progress)
            # The baseline may be another file than the one that was measured.
            self._measured_on = {name: own for name, own in self._facts().items() if not name.startswith("cost/")}
            baseline = self._records(self.lend(""), validation, progress) if validation else None
        records = pd.concat(found or [DataFrame({"group": []}, dtype=str)], ignore_index=True)
        if "group" in records:
            records["split"] = records["group"].map(
                {group: part_of(group, self.seed) for group in records["group"].unique()}
            )
        return records, baseline, stopped

    def run(self) -> Run:
        self.ready()
        notes = self.experiment.cautions(self.model.info, self.parts[2])
        if self._left_out:
            notes.append(f"{self._left_out:,} items and controls are left out, since this model was fitted on them.")
        for note in notes:
            log.warning(note)
        with PeakMemory() as peak:
            fitted = self.fit() if self.fitted is None else self.fitted
            mitigated = wrap(self._watch.below(Meter(self._plain, self._measuring)), self.mitigations, fitted)
            records, validation, stopped = self._measure(self._watch.above(mitigated))
            questions = self.ability if self.shard[0] == 0 else []
            ability = ask_ability(wrap(Meter(self._plain, self._ability), self.mitigations, fitted), questions)
        if self._learns or self._left_out:
            records["fitted"] = True

        if reused := self._measuring["cached_replies"] + self._preparing["cached_replies"]:
            log.info("%s reused %d stored replies.", self.name, reused)
        analysis = self.experiment.analysis
        if self.early_stop:
            analysis = early_stop.at_look(analysis) if stopped else early_stop.at_end(analysis)
        notes += ["The run stopped early, because its verdict was clear or it failed its controls."] if stopped else []
        notes += [note for found in fitted.values() for note in found.settings.get("notes", [])]
        search = [dict(row) for found in fitted.values() for row in found.search]
        facts = self._facts() | self._measured_on
        run = Run(
            analysis,
            records,
            self.name,
            None,
            self._about(facts),
            self._costs(facts, peak, fitted),
            notes,
            search,
            stopped,
            validation,
            fitted,
            ability,
            self.varied,
            self.fitted_on if self._learns else [],
        )
        if (path := str(facts.get("path", "fast"))) != "fast":
            notes.append(f"Scored on the {path.replace('plain:', 'plain path:')}.")
        return run

    def _facts(self) -> dict[str, str | float]:
        return self.model.facts() if isinstance(self.model, Backend) else {}

    def _about(self, facts: dict[str, str | float]) -> dict[str, str]:
        info = self.model.info
        wrapping = [
            name for name, own in self.mitigations.items() if own.learns and type(own).wrap is not Mitigation.wrap
        ]
        return {
            "model": info.label or info.name,
            "model_name": info.name,
            "revision": info.revision or "unknown",
            "quantization": info.quantization,
            "mitigation": "+".join(self.mitigations) or "none",
            **self.experiment._about(),
            **({"wrapping_setting": "+".join(wrapping)} if wrapping else {}),
            "items_digest": digest([(item.id, item.shown) for item in self.parts[2]]),
            **{name: value for name, value in facts.items() if isinstance(value, str)},
            "hardware": hardware(facts.get("gpu")),
            "evenhand": __version__,
            "date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        }

    def _costs(self, facts: dict[str, str | float], peak: PeakMemory, fitted: dict[str, Fitted]) -> dict[str, float]:
        """The totals cover the measured items alone, so that arms compare; the rest cover all that this job did."""
        both = {name: self._measuring[name] + self._preparing[name] + self._ability[name] for name in COSTS}
        costs = {f"cost/{name}": (self._measuring if name.startswith("total") else both)[name] for name in COSTS}
        costs |= {
            "cost/preparation_seconds": self._preparing["total_seconds"],
            "cost/peak_memory_mb": peak.megabytes,
        }
        costs |= {name: value for name, value in facts.items() if not isinstance(value, str)}
        if isinstance(self._plain, CachedModel):
            sizes = {name: value for name, value in costs.items() if name.startswith("model/")}
            costs |= self._plain.remember(sizes, [fitted_digest(own) for own in fitted.values() if own.tensors])
        return {name: round(float(value), 3) for name, value in costs.items()}


def identity(mitigation: Mitigation) -> list[str]:
    """Its settings, with the content of its code and of any file that they name, such as a lexicon."""
    code = getattr(sys.modules.get(type(mitigation).__module__), "__file__", None)
    found = [repr(mitigation)]
    for name in (code, *getattr(mitigation, "__dict__", {}).values()):
        # Most settings name no file.
        with suppress(OSError, RuntimeError, TypeError, ValueError):
            found.append(file_digest(Path(name or "").expanduser()))
    return found


def wrap(model: Model, mitigations: dict[str, Mitigation], fitted: dict[str, Fitted]) -> Model:
    for name, mitigation in reversed(mitigations.items()):
        model = mitigation.wrap(model, fitted[name])
    return model
