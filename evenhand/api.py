"""Audits from Python, without Hydra or MLflow. docs/python.md describes this public surface."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from pandas import DataFrame

from evenhand.core import Experiment, InputError, Mitigation, Model, unknown_name
from evenhand.evaluation.result import Result, Unit
from evenhand.execution.config.building import build, build_model, names_config
from evenhand.execution.running.runner import Runner
from evenhand.experiments.ability import read_ability
from evenhand.experiments.pictures import from_working_folder
from evenhand.io.tables import column_name, write_table
from evenhand.models.function import FunctionModel
from evenhand.report.figures import draw_all
from evenhand.report.page import render_page
from evenhand.results import comparison, sweep_file
from evenhand.results.identity import RunKey
from evenhand.results.recorded import adopted
from evenhand.results.run import Run

CONFIGS = Path(str(files("evenhand.conf")))


class Outcome:
    """A verdict with its evidence. In a notebook it displays as the report."""

    def __init__(self, title: str, result: Result, run: Run | None = None) -> None:
        self._title, self._result, self._run = title, result, run
        self._provenance = run.provenance if run else {}
        self.verdict: str = result.verdict
        self.reason: str = result.reason
        self.metrics: dict[str, float] = result.metrics
        self.tables: dict[str, DataFrame] = result.tables
        self.units: dict[str, Unit] = result.units
        self.notes: list[str] = result.notes
        self.lean: Result | None = result.lean

    def _own_run(self) -> Run:
        if self._run is None:
            raise InputError("A comparison or a sweep has no records of its own. Use those of its audits.")
        return self._run

    @property
    def records(self) -> DataFrame:
        return self._own_run().records

    def save(self, path: str | Path) -> None:
        """Write the records. A .parquet file can be loaded, compared and gated."""
        self._own_run().save(path)

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.reason}"

    def _repr_html_(self) -> str:
        return render_page(self._title, self._result, self._provenance, draw_all(self._result, "png"))


def _outcome(run: Run) -> Outcome:
    return Outcome(run.name, run.result, run)


def _config(group: str, name: str, seed: int = 0) -> dict[str, Any]:
    known = {path.stem: path for path in sorted((CONFIGS / group).glob("*.yaml")) if path.stem != "all"}
    if name not in known:
        raise unknown_name(group, name, known)
    own = yaml.safe_load(known[name].read_text("utf-8").replace("${seed}", str(seed)))
    parents = [parent for parent in own.pop("defaults", []) if parent != "_self_"]
    return (_config(group, parents[0], seed) if parents else {}) | own


def _experiment(experiment: str | Experiment, settings: Mapping[str, Any], seed: int = 0) -> Experiment:
    if not isinstance(experiment, str):
        if settings:
            raise InputError(f"Give {min(settings)} to the experiment's own class, or name a built-in experiment.")
        return experiment
    plain = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    return build(_config("experiment", experiment, seed) | plain, "experiment")


def _named_model(name: str) -> Model:
    own = _config("model", name) | {"label": name} if names_config(name) else _config("model", "local") | {"name": name}
    return build_model({"model": own, "quantization": {"name": "none"}})


def _model(model: Any, tokenizer: Any) -> Model:
    if isinstance(model, str | Path):
        return _named_model(str(model))
    if hasattr(model, "ask"):
        return model
    if not hasattr(model, "config"):
        return FunctionModel(model)
    if tokenizer is None:
        raise InputError("A loaded model needs its tokenizer or processor. Pass tokenizer=.")
    from evenhand.models.local.loaded_model import LoadedModel

    return LoadedModel(model, tokenizer)


def _mitigations(wanted: Any, seed: int) -> dict[str, Mitigation]:
    found = {}
    for entry in wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]:
        if isinstance(entry, str):
            own = wanted[entry] if isinstance(wanted, Mapping) else {}
            found[entry] = build(_config("mitigation", entry, seed)[entry] | own, f"mitigation.{entry}")
        else:
            found[f"{type(entry).__name__.lower()}{len(found) or ''}"] = entry
    return found


def audit(
    model: Any,
    experiment: str | Experiment = "yielding",
    *,
    tokenizer: Any = None,
    mitigation: Any = "none",
    seed: int = 0,
    split: bool | None = None,
    ability: str | Path | None = None,
    **settings: Any,
) -> Outcome:
    """Audit a loaded transformers model, a model by name or folder, or a function from a prompt to an answer.

    `settings` are the experiment's config keys; `data` may be a DataFrame. `mitigation` is a name, an object,
    a list of those, or a dict from names to their settings. `ability` is a file of multiple-choice questions.
    """
    with ExitStack() as cleanup:
        if isinstance(settings.get("data"), DataFrame):
            path = Path(cleanup.enter_context(TemporaryDirectory())) / "data.parquet"
            write_table(from_working_folder(settings["data"]), path)
            settings["data"] = path
        asked, mitigations = _experiment(experiment, settings, seed), _mitigations(mitigation, seed)
        questions = read_ability(str(ability) if ability else None, None, seed)
        subject = _model(model, tokenizer)
        split = any(found.learns for found in mitigations.values()) if split is None else split
        name = RunKey(subject.info.label or subject.info.name, subject.info.quantization, "+".join(mitigations)).name
        runner = Runner(subject, asked, mitigations, _named_model, seed, split, name=name, ability=questions)
        return _outcome(runner.run())


def analyze(experiment: str | Experiment, records: DataFrame | str | Path, **settings: Any) -> Outcome:
    """The result for records that were made anywhere."""
    analysis = _experiment(experiment, settings).analysis
    if isinstance(records, DataFrame):
        name, table = "records", records.rename(columns=column_name)
        table = table if table.index.is_unique else table.reset_index(drop=True)
    else:
        name, table = Path(records).name, analysis.read(records)
    return _outcome(adopted(analysis, table, name))


def load(path: str | Path) -> Outcome:
    """A run or a sweep from a .parquet file that `evenhand export` or `Outcome.save` wrote."""
    found = sweep_file.load(path)
    return _outcome(found) if isinstance(found, Run) else Outcome(found.name, found.result)


def compare(baseline: Outcome, other: Outcome, accept: str | Iterable[str] = ()) -> Outcome:
    """Is `other` no worse than `baseline`, on the items that they share? `accept` names costs that may drop."""
    accepted = [accept] if isinstance(accept, str) else list(accept)
    result = comparison.compare(baseline._own_run(), other._own_run(), accepted)
    found = Outcome(f"{other._title}, against {baseline._title}", result)
    found._provenance = {"audit_question": comparison.COMPARED}
    return found
