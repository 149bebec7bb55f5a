"""Addresses in MLflow's UI that open on the results."""

import json
import re
from collections.abc import Sequence

from mlflow.exceptions import MlflowException

from evenhand.tracking.store import Store
from evenhand.tracking.tags import JOBS_TAG

HOST, USUAL_PORT = "127.0.0.1", 5000
VIEW = "evenhand"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
NO_SWEEPS = f"tags.`{JOBS_TAG}` IS NULL"


def has_own_ui(store: Store) -> bool:
    return store.uri.startswith(("http://", "https://"))


def home(store: Store, port: int = USUAL_PORT) -> str:
    return re.sub(r"(?<=://)[^/]+@|\?.*", "", store.uri).rstrip("/") if has_own_ui(store) else f"http://{HOST}:{port}"


def report_link(store: Store, run_id: str, port: int = USUAL_PORT) -> str:
    with store.errors():
        info = store.client.get_run(run_id).info
    page = "/artifacts/report.html" if info.status == "FINISHED" else ""
    return f"{home(store, port)}/#/experiments/{info.experiment_id}/runs/{run_id}{page}"


def table_link(store: Store, run_id: str, port: int = USUAL_PORT) -> str:
    """The table of this run's experiment."""
    with store.errors():
        experiment = store.client.get_experiment(store.client.get_run(run_id).info.experiment_id)
    view = f"&viewStateShareKey={VIEW}" if VIEW_TAG in experiment.tags else ""
    return f"{home(store, port)}/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning{view}"


def both(store: Store, run_id: str, port: int = USUAL_PORT) -> str:
    return f"  The report  {report_link(store, run_id, port)}\n  All runs    {table_link(store, run_id, port)}"


def save_view(store: Store, experiment_id: str, metrics: Sequence[str]) -> None:
    """The columns that `table_link` opens with. A view that is there stays, since the team may have changed it."""
    if VIEW_TAG in store.client.get_experiment(experiment_id).tags:
        return
    columns = ["tags.`verdict`", *(f"metrics.`{name}`" for name in metrics)]
    try:
        # Older servers do not know this filter.
        store.client.search_runs([experiment_id], condition := NO_SWEEPS, max_results=1)
    except MlflowException:
        condition = ""
    # In the UI's own order, which is by start_time, a sweep's runs are folded away under it.
    view = {"selectedColumns": columns, "searchFilter": condition, "orderByKey": "attributes.created"}
    store.client.set_experiment_tag(experiment_id, VIEW_TAG, json.dumps(view))
