"""Opens the store, and keeps it sound after a crash or a move."""

import heapq
import os
import platform
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

import psutil
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from evenhand.core import InputError, first_line
from evenhand.secrets import without_credentials
from evenhand.tracking.location import store_file, tracking_uri
from evenhand.tracking.tags import FORMAT_TAG, JOB_TAG, OWNER_TAG, ROOT_TAG

ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}
# Databricks searches no more at once.
EXPERIMENTS_IN_A_SEARCH = 100
DATABRICKS_FOLDER = "/Shared"


class StoreError(InputError):
    """The store did not answer, or refused."""


def _sqlite_uri(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


def paged(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search(page_token=None))
    while page.token:
        yield from (page := search(page_token=page.token))


def owner(process: psutil.Process | None = None) -> str:
    """A process, in a way that a later one with the same id does not match."""
    process = process or psutil.Process()
    return f"{platform.node()} {process.pid} {process.create_time() - psutil.boot_time():.0f}"


def _is_alive(claimed: str) -> bool:
    try:
        process = psutil.Process(int(claimed.split()[-2]))
        same_start = abs(int(owner(process).split()[-1]) - int(claimed.split()[-1])) <= 2
        return same_start and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Store:
    def __init__(self, create: bool = False) -> None:
        self.file = store_file()
        self.uri = _sqlite_uri(self.file) if self.file else tracking_uri()
        there = [self.file, self.file.parent] if self.file and self.file.is_file() else []
        self.read_only = not all(os.access(path, os.W_OK) for path in there)
        if self.read_only and create:
            raise StoreError(f"The store {self.file} is read-only. Work in another folder, or set MLFLOW_TRACKING_URI.")
        if self.file and not self.file.is_file() and not create:
            raise InputError(
                f"There is no store at {self.file}. Start with `evenhand run`, go to the folder where you ran it, "
                "or set MLFLOW_TRACKING_URI."
            )
        with self.errors():
            if self.file and not self.read_only:
                self._open_file(self.file)
            else:
                self.client = MlflowClient(self.uri)

    def _open_file(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        # Processes that create one SQLite store together crash.
        with FileLock(f"{file}.lock"):
            if not file.is_file():
                # Built aside, because a store whose set-up was cut short never opens again.
                unfinished = Path(f"{file}.{os.getpid()}.part")
                MlflowClient(_sqlite_uri(unfinished)).search_experiments(max_results=1)
                unfinished.replace(file)
            self.client = MlflowClient(self.uri)
            self._follow_move(file)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
            cause = shorten(without_credentials(first_line(error)), 300)
            raise StoreError(
                f"The MLflow store at {without_credentials(self.uri)} failed ({cause}). "
                "Check MLFLOW_TRACKING_URI, the server and the disk, and repeat the command."
            ) from error

    @property
    def artifact_root(self) -> str | None:
        if not self.file:
            return None
        root = self.file.parent / "mlruns"
        # MLflow reads a plain path as a URL too.
        return root.as_uri() if set("%#?") & set(str(root)) else str(root)

    def _follow_move(self, file: Path) -> None:
        """MLflow stores absolute paths, so point those that we chose at where the folder is now."""
        new = str(self.artifact_root)
        for experiment in paged(self.client.search_experiments):
            old = experiment.tags.get(ROOT_TAG, new)
            if old != new and (file.parent / "mlruns").is_dir():
                with closing(sqlite3.connect(file, timeout=60)) as database, database:
                    for table, column in ARTIFACT_COLUMNS.items():
                        update = f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?"
                        database.execute(update, (old, new, experiment.experiment_id))
                    update = "UPDATE experiment_tags SET value = ? WHERE key = ? AND experiment_id = ?"
                    database.execute(update, (new, ROOT_TAG, experiment.experiment_id))

    def experiment_name(self, experiment_id: str) -> str:
        return self.client.get_experiment(experiment_id).name.rpartition("/evenhand-")[2]

    def experiment_id(self, name: str) -> str:
        if self.uri.startswith("databricks"):  # its experiments are paths in the workspace
            name = f"{os.environ.get('EVENHAND_DATABRICKS_FOLDER', DATABRICKS_FOLDER).rstrip('/')}/evenhand-{name}"
        if not (found := self.client.get_experiment_by_name(name)):
            # The kind makes the UI open on the table of runs, and not on traces.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            root = self.artifact_root
            try:
                return self.client.create_experiment(
                    name, root and f"{root}/{name}", tags | ({ROOT_TAG: root} if root else {})
                )
            except MlflowException:  # another worker may have been first
                if not (found := self.client.get_experiment_by_name(name)):
                    raise
        if found.lifecycle_stage == "deleted":
            raise InputError(f"The MLflow experiment '{name}' was deleted. Restore it, or purge it with `mlflow gc`.")
        return found.experiment_id

    def search(self, condition: str = "") -> Iterator[Any]:
        """Evenhand's runs, the last started first."""
        ids = [experiment.experiment_id for experiment in paged(self.client.search_experiments)]
        ours = " and ".join(filter(None, [f"tags.`{FORMAT_TAG}` != ''", condition]))
        search = partial(self.client.search_runs, filter_string=ours, max_results=100, order_by=["start_time DESC"])
        parts = (ids[at : at + EXPERIMENTS_IN_A_SEARCH] for at in range(0, len(ids), EXPERIMENTS_IN_A_SEARCH))
        return heapq.merge(*(paged(partial(search, part)) for part in parts), key=lambda run: -run.info.start_time)

    def bury_dead(self, job: str = "") -> None:
        """Mark as KILLED the runs whose process on this machine is gone, or that `job` repeats from another."""
        for run in [] if self.read_only else list(self.search("attributes.status = 'RUNNING'")):
            claimed = run.data.tags[OWNER_TAG]
            here = claimed.rsplit(" ", 2)[0] == platform.node()
            if (here and not _is_alive(claimed)) or (not here and run.data.tags.get(JOB_TAG) == job):
                self.client.set_terminated(run.info.run_id, "KILLED")
