"""Writes runs to the store, laid out for MLflow's table and charts."""

import json
import math
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, Metric, Param, RunTag

from evenhand import __version__
from evenhand.core import InputError, RecordsError, digest, flattened
from evenhand.errors import explain
from evenhand.evaluation.result import Result
from evenhand.io.fitted import save_fitted
from evenhand.io.tables import write_table
from evenhand.report.documents import markdown_text
from evenhand.report.figures import draw_all
from evenhand.report.page import render_page
from evenhand.results.comparison import COMPARED
from evenhand.results.identity import RunKey, short_names
from evenhand.results.run import FORMAT, Run
from evenhand.results.sweep import Sweep
from evenhand.tracking import kept_tables, links, registry
from evenhand.tracking.store import Store, StoreError, owner
from evenhand.tracking.tags import (
    BAD_INPUT_TAG,
    COMMAND_TAG,
    DESCRIPTION_TAG,
    DIFFERS_TAG,
    ERROR_TAG,
    FORMAT_TAG,
    IDENTITY_TAG,
    JOB_TAG,
    JOBS_TAG,
    NUMBER_TAG,
    OWNER_TAG,
    PARENT_TAG,
    REVISION_TAG,
    SHOWN_TAGS,
    TOPIC_TAG,
    VERSION_TAG,
)


@cache
def _packages() -> str:
    return "".join(sorted({f"{found.name}=={found.version}\n" for found in distributions()}, key=str.lower))


def _copy_plug_ins(config: Mapping[str, Any], folder: Path) -> None:
    """The file of each class that the config names and Evenhand lacks."""
    for target in (str(value) for key, value in flattened(config) if key.endswith("_target_")):
        module = sys.modules.get(name := target.replace(":", ".").rpartition(".")[0])
        if not name.startswith("evenhand.") and (file := getattr(module, "__file__", None) or "").endswith(".py"):
            folder.mkdir(exist_ok=True)
            shutil.copyfile(file, folder / f"{name}.py")


class Recorder:
    """One MLflow run. It starts before any work, so that a failure is on record too."""

    def __init__(
        self,
        store: Store,
        experiment: str,
        name: str,
        command: str,
        config: Mapping[str, Any] | None = None,
        parent: str | None = None,
        number: int = 0,
        jobs: int | None = None,
        own_tags: Mapping[str, str] | None = None,
    ) -> None:
        self.store, self.client, self.config = store, store.client, json.loads(json.dumps(config or {}))
        job = digest(self.config or command)
        self.experiment, self.version = experiment, registry.audited_version(self.config)
        tags = {
            **(own_tags or self.config.get("tags", {})),
            VERSION_TAG: self.version,
            IDENTITY_TAG: self.version and registry.identity(store, self.version),
            FORMAT_TAG: FORMAT,
            OWNER_TAG: owner(),
            JOB_TAG: job,
            COMMAND_TAG: command,
            PARENT_TAG: parent,
            JOBS_TAG: jobs,
        }
        tags |= {
            "mlflow.source.name": "evenhand",
            "mlflow.source.type": "LOCAL",
            "evenhand.version": __version__,
            NUMBER_TAG: number,
        }
        with store.errors():
            store.bury_dead(job)
            self.experiment_id = store.experiment_id(experiment)
            given = {key: str(value) for key, value in tags.items() if value is not None}
            self.id = self.client.create_run(self.experiment_id, tags=given, run_name=name).info.run_id
            self.client.log_batch(self.id, params=[Param(key, str(value)) for key, value in flattened(self.config)])

    def fail(self, message: str, bad_input: bool = False, status: str = "FAILED") -> None:
        tags = {
            ERROR_TAG: message[:2000],
            DESCRIPTION_TAG: markdown_text(message[:2000]),
            BAD_INPUT_TAG: str(bad_input),
        }
        # The first error is the one to show; a store that is gone cannot record it.
        with suppress(StoreError), self.store.errors():
            self.client.log_batch(self.id, tags=[RunTag(*tag) for tag in tags.items()])
            self.client.set_terminated(self.id, status)

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                self.fail("It was interrupted. The same command goes on where it stopped.", status="KILLED")
            else:
                self.fail(explain(error) or type(error).__name__, isinstance(error, InputError | RecordsError))
            error.on_record = True  # type: ignore[attr-defined]
            raise

    def finish(self, run: Run) -> None:
        run.id = self.id
        with self.store.errors(), TemporaryDirectory() as temporary:
            folder = Path(temporary)
            run.save_folder(folder)
            for name, fitted in run.fitted.items():
                if fitted.settings or fitted.tensors:
                    save_fitted(fitted, folder / "fitted" / f"{name}.safetensors")
            (folder / "config.yaml").write_text(yaml.safe_dump(dict(self.config), sort_keys=False), "utf-8")
            _copy_plug_ins(self.config, folder / "plug-ins")
            (folder / "packages.txt").write_text(_packages(), "utf-8")
            self._log_inputs(run)
            self._publish(run.name, run.result, run.provenance, folder)
            self.client.update_run(self.id, name=run.name)
            self.client.set_terminated(self.id)
        # The run is whole without its view.
        with suppress(StoreError), self.store.errors():
            shown = dict.fromkeys(filter(None, [run.analysis.bias, "lean/max", run.analysis.competence]))
            links.save_view(self.store, self.experiment_id, list(shown))
        if self.version:
            topic = re.sub(r"[^\w-]", "_", run.origin.topic or self.experiment)
            key = f"evenhand.{topic}.{run.key.quantization}"
            settings = digest(run.key.experiment_setting, run.asked_digest, self.config["model"]["name"])[:12]
            link = links.report_link(self.store, self.id)
            registry.write_back(self.store, self.version, key, str(run.result.verdict), settings, link)

    def finish_sweep(self, sweep: Sweep) -> None:
        with self.store.errors(), TemporaryDirectory() as temporary:
            for run, baseline, found in sweep.comparisons:
                log_comparison(self.store, run, baseline, found)
            for run, name in zip(sweep.runs, short_names(sweep.runs, None) if sweep.runs else (), strict=True):
                self.client.set_tag(str(run.id), DIFFERS_TAG, name[:4000])
            kept_tables.keep(sweep, Path(temporary))
            self._publish(sweep.name, sweep.result, sweep.provenance, Path(temporary))
            self.client.set_terminated(self.id, sweep.status)

    def _publish(self, name: str, result: Result, about: Mapping[str, str], folder: Path) -> None:
        figures = draw_all(result, "png")
        (folder / "figures").mkdir()
        for file_name, content in figures.values():
            (folder / "figures" / file_name).write_bytes(content)
        for table_name, table in result.tables.items():
            write_table(table, folder / "tables" / f"{table_name}.csv")
        (folder / "report.html").write_text(render_page(name, result, about, figures), "utf-8")
        self.client.log_artifacts(self.id, str(folder))
        tags = {key: about[key] for key in SHOWN_TAGS if key in about} | {"verdict": str(result.verdict)}
        tags |= {REVISION_TAG: about["revision"]} if "revision" in about else {}
        tags |= {TOPIC_TAG: about["topic"]} if "topic" in about else {}
        lines = [f"{result.verdict}: {result.reason}"]
        lines += [f"lean ({result.lean.verdict}): {result.lean.reason}"] if result.lean else []
        _log(self.store, self.id, result.metrics, tags | {DESCRIPTION_TAG: "\n\n".join(map(markdown_text, lines))})

    def _log_inputs(self, run: Run) -> None:
        if source := run.origin.items:
            items = Dataset(Path(source).name[:200], run.key.items_digest, "local", json.dumps({"uri": source}))
            self.client.log_inputs(self.id, [DatasetInput(items, [InputTag("mlflow.data.context", "eval")])])
        if run.key.model_name:
            self.client.log_inputs(self.id, models=[LoggedModelInput(self._logged_model(run.key))])

    def _logged_model(self, run: RunKey) -> str:
        params = {"model_name": run.model_name, "revision": run.revision, "quantization": run.quantization}
        key = digest(params)
        if found := self.client.search_logged_models([self.experiment_id], f"tags.`evenhand.build` = '{key}'"):
            return found[0].model_id
        name = re.sub(r"[^\w-]", "_", f"{run.model}-{run.quantization}")
        model = self.client.create_logged_model(self.experiment_id, name, self.id, {"evenhand.build": key}, params)
        self.client.finalize_logged_model(model.model_id, "READY")
        return model.model_id


def _log(store: Store, run_id: str, metrics: Mapping[str, float], tags: Mapping[str, str]) -> None:
    now = int(time.time() * 1000)
    # MLflow would store infinity as a huge number, and NaN as 0 in some databases.
    known = [Metric(name, value, now, 0) for name, value in metrics.items() if math.isfinite(value)]
    store.client.log_batch(run_id, known, tags=[RunTag(key, value[:4000]) for key, value in tags.items()])


def log_comparison(store: Store, run: Run, baseline: Run, found: Result, with_report: bool = False) -> None:
    """The metrics are those of the last comparison. Each baseline has a report of its own."""
    which = baseline.id[:8] if baseline.id else baseline.asked_digest[:8]
    tags = {"baseline": f"{baseline.name} ({which})", "against baseline": str(found.verdict)}
    with store.errors():
        _log(store, str(run.id), found.metrics, tags)
        if with_report:
            title = f"{run.name} ({str(run.id)[:8]}), against {tags['baseline']}"
            page = render_page(title, found, {"audit_question": COMPARED}, draw_all(found, "png"))
            store.client.log_text(str(run.id), page, f"comparisons/against-{which}.html")
