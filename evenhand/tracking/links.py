"""Addresses in MLflow's UI that open on the results."""

import json
import re
from collections.abc import Sequence

from mlflow.exceptions import MlflowException

from evenhand.tracking.store import Store
from evenhand.tracking.tags import DIFFERS_TAG, JOBS_TAG, TUNING_TAG

HOST, USUAL_PORT = "127.0.0.1", 5000
VIEW = "evenhand"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
ONLY_AUDITS = f"tags.`{JOBS_TAG}` IS NULL and tags.`{TUNING_TAG}` IS NULL"
# An older UI fills in no defaults, and fails on a view that lacks these.
USUAL_VIEW = {
    **{"orderByAsc": False, "startTime": "ALL", "lifecycleFilter": "Active", "modelVersionFilter": "All Runs"},
    **{"datasetsFilter": [], "runsPinned": [], "runsHidden": [], "runsExpanded": {}, "groupsExpanded": {}},
    **{"runsVisibilityMap": {}, "runsHiddenMode": "FIRST_10_RUNS", "groupBy": None},
}
RUN_NAME = "attributes.`Run Name`"


def has_own_ui(store: Store) -> bool:
    return store.uri.startswith(("http://", "https://"))


def home(store: Store, port: int = USUAL_PORT) -> str:
    return re.sub(r"(?<=://)[^/]+@|\?.*", "", store.uri).rstrip("/") if has_own_ui(store) else f"http://{HOST}:{port}"


def report_link(store: Store, run_id: str, port: int = USUAL_PORT) -> str:
    with store.errors():
        info = store.client.get_run(run_id).info
    page = "/artifacts/report.html" if info.status == "FINISHED" else ""
    return f"{home(store, port)}/#/experiments/{info.experiment_id}/runs/{run_id}{page}"


def _table(store: Store, run_id: str, port: int) -> tuple[str, str]:
    """The name and the address of this run's experiment."""
    with store.errors():
        experiment = store.client.get_experiment(store.client.get_run(run_id).info.experiment_id)
    view = f"&viewStateShareKey={VIEW}" if VIEW_TAG in experiment.tags else ""
    address = f"{home(store, port)}/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning{view}"
    return f"All {experiment.name} runs", address


def listed(store: Store, run_id: str, of_each_kind: Sequence[str], port: int = USUAL_PORT) -> str:
    """One run's report, and the tables in which the others stand."""
    rows = dict([("The report", report_link(store, run_id, port)), *(_table(store, own, port) for own in of_each_kind)])
    return "\n".join(f"  {name:<{max(map(len, rows))}}  {address}" for name, address in rows.items())


def _first_charts(metrics: Sequence[str]) -> dict[str, object]:
    """MLflow adds a chart for each other metric after them."""
    section = {"uuid": VIEW, "name": "Bias and competence", "display": True, "isReordered": True}
    charts = [{"uuid": f"{VIEW}-{at}", "type": "BAR", "metricKey": name} for at, name in enumerate(metrics)]
    own = {"deleted": False, "isGenerated": False}
    placed = own | {"metricSectionId": VIEW, "runsCountToCompare": 10}
    return {
        "compareRunSections": [section | own],
        "compareRunCharts": [chart | placed for chart in charts],
        "isAccordionReordered": True,
    }


def save_view(store: Store, experiment_id: str, metrics: Sequence[str]) -> None:
    """The columns and charts that a table opens with. A view that is there stays: the team may have changed it."""
    if VIEW_TAG in store.client.get_experiment(experiment_id).tags:
        return
    columns = ["tags.`verdict`", f"tags.`{DIFFERS_TAG}`", *(f"metrics.`{name}`" for name in metrics)]
    try:
        # Older servers do not know this filter.
        store.client.search_runs([experiment_id], condition := ONLY_AUDITS, max_results=1)
    except MlflowException:
        condition = ""
    # In the UI's own order, which is by start_time, a sweep's runs are folded away under it.
    view: dict[str, object] = {
        "selectedColumns": columns,
        "searchFilter": condition,
        "orderByKey": "attributes.created",
    }
    view |= {"columnOrder": [RUN_NAME, *columns], "columnWidths": {RUN_NAME: 300, columns[0]: 130, columns[1]: 200}}
    store.client.set_experiment_tag(experiment_id, VIEW_TAG, json.dumps(USUAL_VIEW | view | _first_charts(metrics)))
