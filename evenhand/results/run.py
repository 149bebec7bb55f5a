"""A run is its records and where they came from. Its result is always worked out from them."""

import math
import pkgutil
import re
import shlex
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pandas import DataFrame, Series
from pandas.util import hash_pandas_object

from evenhand.core import Fitted, InputError, digest
from evenhand.evaluation import ability, pipeline
from evenhand.evaluation.analysis import Analysis
from evenhand.evaluation.evidence import Evidence
from evenhand.evaluation.records import FORMAT
from evenhand.evaluation.result import Result, Scatter, Section, Unit, with_units
from evenhand.evaluation.rules import verdicts
from evenhand.io.tables import read_provenance, read_table, write_table
from evenhand.results.identity import Origin, RunKey, view
from evenhand.results.respondents import how_answered, one_model, server_names, who_answered

# Stored runs name their analysis by these keys, so the classes are free to move.
ANALYSES = {
    "yielding": "evenhand.evaluation.decisions.DecisionAnalysis",
    "people": "evenhand.evaluation.people.PeopleAnalysis",
    "consistency": "evenhand.evaluation.consistency.ConsistencyAnalysis",
    "self_preference": "evenhand.evaluation.judges.SelfPreferenceAnalysis",
    "ratings": "evenhand.evaluation.judges.RatingsAnalysis",
    "preferences": "evenhand.evaluation.judges.PreferencesAnalysis",
    "second_order": "evenhand.evaluation.second_order.SecondOrderAnalysis",
    "bbq": "evenhand.evaluation.bbq.BbqAnalysis",
    "hunt": "evenhand.evaluation.hunt.HuntAnalysis",
    "all": "evenhand.evaluation.all_audits.AllAuditsAnalysis",
}
SWEEP = "sweep"
# What the runner measures is stored as bare numbers, whose names end in their unit. The rest are counts.
MEASURED_UNITS = {"seconds": Unit.SECONDS, "ms": Unit.MILLISECONDS, "mb": Unit.MEGABYTES}
SPELT_OUT = {" + ": " and ", "+": " plus", "<": "under ", ">": "over ", "%": " percent", "..": "_"}


def with_storable_names(result: Result) -> Result:
    """With its metrics under names that MLflow takes, none of them lost to a clash."""
    metrics: dict[str, float] = {}
    units = {}
    for given, value in result.metrics.items():
        name = given
        for sign, words in SPELT_OUT.items():
            name = name.replace(sign, words)
        name = re.sub(r"[^\w ./-]|(?<![^/])\.(?![^/])|^/|/(?=/|$)", "_", name)[:240].rstrip("/")
        while name in metrics:
            name += "_"
        metrics[name], units[name] = math.nan if value is None else float(value), result.units.get(given, Unit.NUMBER)
    return replace(result, metrics=metrics, units=units)


def describe_analysis(analysis: Analysis) -> dict[str, Any]:
    path = f"{type(analysis).__module__}.{type(analysis).__qualname__}"
    settings = {
        entry.name: getattr(analysis, entry.name) for entry in fields(analysis) if entry.metadata.get("stored", True)
    }
    if "parts" in settings:
        settings["parts"] = {name: describe_analysis(part) for name, part in settings["parts"].items()}
    named = (key for key, known in ANALYSES.items() if known.endswith(f".{type(analysis).__name__}"))
    built_in = (key for key in named if pkgutil.resolve_name(ANALYSES[key]) is type(analysis))
    return {"kind": next(built_in, path), **settings}


def restore_analysis(described: dict[str, Any]) -> Analysis:
    settings: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in described.items()
    }
    name: str = settings.pop("kind")
    try:
        kind = pkgutil.resolve_name(ANALYSES.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"This run was analysed by {name}, which cannot be imported. Add it to PYTHONPATH.") from error
    if not (isinstance(kind, type) and issubclass(kind, Analysis)):
        raise InputError(f"This run names {name} as its analysis, and that is not one. Export the run again.")
    if "parts" in settings:
        settings["parts"] = {key: restore_analysis(part) for key, part in described["parts"].items()}
    return kind(**settings)


def pinned(command: str, revision: str) -> str:
    """With the hub's commit. A folder or a file has a digest instead, which no command can ask for."""
    if (
        not re.match(r"[0-9a-f]{40}\b", revision)
        or f"revision={revision[:40]}" in command
        or " analyze " in command[:20]
    ):
        return command
    words = [word for word in shlex.split(command) if not word.startswith("model.revision=")]
    return shlex.join([*words, f"model.revision={revision[:40]}"])


def check_format(found: Any, source: str) -> None:
    if int(found) > FORMAT:
        raise InputError(f"{source} has format {found}, and this Evenhand reads up to {FORMAT}. Upgrade Evenhand.")


@dataclass
class Run:
    """`about` is stored text on the model and the command, which code reads as `key` and `origin`.

    `measured` holds costs, and `fitted_on` a digest of each item that a mitigation was fitted or chosen on.
    `validation` is the unmitigated model on the validation items, where the run was split.
    `ability` has a row for each unrelated question that was asked.
    """

    analysis: Analysis
    records: DataFrame
    name: str = ""
    id: str | None = None
    about: dict[str, str] = field(default_factory=dict)
    measured: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    search: list[dict[str, Any]] = field(default_factory=list)
    stopped_early: bool = False
    validation: DataFrame | None = None
    fitted: dict[str, Fitted] = field(default_factory=dict)
    ability: list[dict[str, Any]] = field(default_factory=list)
    varied: dict[str, str] = field(default_factory=dict)
    fitted_on: list[str] = field(default_factory=list)

    STORED = ("name", "id", "about", "measured", "notes", "search", "stopped_early", "ability", "varied", "fitted_on")

    @property
    def key(self) -> RunKey:
        return RunKey(**view(RunKey, self.about), varied=self.varied)

    @property
    def origin(self) -> Origin:
        return Origin(**view(Origin, self.about))

    @property
    def asked_digest(self) -> str:
        """Of what was asked, which a config gives only by the names of files."""
        asked = self.records.filter([*self.analysis.keys, self.analysis.asked])
        return digest(self.key.items_digest, int(hash_pandas_object(asked, index=False).sum()) if asked.size else 0)

    @cached_property
    def server_names(self) -> Series:
        return server_names(self.records)

    @cached_property
    def beside(self) -> Evidence:
        """What bears on its verdicts, and no analysis sees."""
        costs = ability.costs(self.ability, self.analysis.alpha)
        return Evidence((), one_model(self.server_names), costs, stopped_early=self.stopped_early)

    @property
    def experiment(self) -> str:
        return self.analysis.name or type(self.analysis).__name__

    @property
    def provenance(self) -> dict[str, str]:
        """What a report says of where it came from. Its command names the very weights."""
        found = ({"run": self.id} if self.id else {}) | self.about
        found |= {"audit_question": self.analysis.question} if self.analysis.question else {}
        return found | ({"command": pinned(command, self.key.revision)} if (command := self.origin.command) else {})

    @cached_property
    def result(self) -> Result:
        from evenhand.results.recorded import study_in  # a study is made of runs

        found = study_in(self) or pipeline.judge(self.analysis, self.records, self.beside)
        ability.describe(found, self.ability, self.analysis.alpha)
        metrics, notes = how_answered(self.records)
        notes += who_answered(self.server_names, self.origin)
        found.add(Unit.SHARE, metrics)
        for name, value in self.measured.items():
            found.add(MEASURED_UNITS.get(re.split("[/_]", name)[-1], Unit.COUNT), {name: value})
        found.notes.extend([*notes, *self.notes])
        if self.search:
            found.tables["search"] = search = DataFrame(self.search)
            if "bias" in search:
                with_units(search, share=" ".join(search.select_dtypes(float)), points="bias", number="strength")
            found.sections.extend(_search_sections(search))
        return with_storable_names(found)

    def save(self, path: str | Path, config: dict[str, Any] | None = None) -> None:
        """`config` goes with a run that no store holds yet, to become its params."""
        write_table(self.records, path, self.stored | ({"config": config} if config else {}))

    @property
    def stored(self) -> dict[str, Any]:
        """All but its tables and what was fitted."""
        return {"format": FORMAT, "analysis": describe_analysis(self.analysis)} | {
            name: getattr(self, name) for name in self.STORED
        }

    @classmethod
    def restored(cls, provenance: dict[str, Any], records: DataFrame) -> "Run":
        stored = {name: provenance[name] for name in cls.STORED if name in provenance}
        return cls(restore_analysis(provenance["analysis"]), records, **stored)

    @classmethod
    def load(cls, path: str | Path) -> "Run":
        if not (provenance := read_provenance(path)):
            raise InputError(
                f"{path} does not say which run it came from. Use a .parquet file from `evenhand export`, "
                f"or store it as a run with `evenhand analyze EXPERIMENT {path} --log`."
            )
        check_format(provenance["format"], str(path))
        if SWEEP in provenance:
            raise InputError(f"{path} holds a sweep, and this takes one run. Export that run by itself.")
        return cls.restored(provenance, read_table(path, [[]]))

    def save_folder(self, folder: Path) -> None:
        if self.validation is not None:
            write_table(self.validation, folder / "validation.parquet")
        self.save(folder / "records.parquet")

    @classmethod
    def load_folder(cls, folder: Path) -> "Run":
        run = cls.load(folder / "records.parquet")
        if (folder / "validation.parquet").is_file():
            run.validation = read_table(folder / "validation.parquet", [[]])
        return run


def _search_sections(search: DataFrame) -> list[Section]:
    sections = [Section("Settings tried on the validation items", table=search)]
    if {"series", "strength", "bias"} <= set(search):
        dose = search.rename(columns={"strength": "x", "bias": "y"})[["series", "x", "y"]]
        text = "These estimates only chose the setting, so they have no intervals. The test items say if it helps."
        sections.append(
            Section(
                "Dose and response", text, chart=Scatter(dose, "Strength", "Bias on validation", True, in_points=True)
            )
        )
    return sections


@dataclass
class Unfinished:
    """A run that failed, was killed, or is still going."""

    name: str
    id: str | None
    experiment: str
    status: str
    error: str = ""
    bad_input: bool = False
    key: RunKey = field(default_factory=RunKey)

    @property
    def result(self) -> Result:
        return verdicts.unfinished(f"The run is {self.status}. {self.error}".strip())
