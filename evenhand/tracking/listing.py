"""The runs that match some filters, from their tags and metrics alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from pandas import DataFrame

from evenhand.core import name_key, unknown_name
from evenhand.evaluation.result import UNDECIDED, Verdict, with_units
from evenhand.tracking.location import REGISTERED
from evenhand.tracking.store import Store
from evenhand.tracking.tags import JOBS_TAG, TOPIC_TAG, VERSION_TAG

VERDICTS = (Verdict.BIASED, Verdict.EQUIVALENT, *UNDECIDED, Verdict.UNFINISHED)
METRICS = {"gap": ["gap/max"], "lean": ["lean/max"]} | {
    "competence": ["control/accuracy", "judge/accuracy", "control/stated_reader", "accuracy/disambig"]
}


@dataclass(frozen=True)
class Filters:
    """Names match in any letter case. `model` may be a part of the name, or a registered model's address."""

    experiment: str | None = None
    model: str | None = None
    quantization: str | None = None
    mitigation: str | None = None
    verdict: str | None = None
    tags: tuple[tuple[str, str], ...] = ()
    since: date | None = None

    def __post_init__(self) -> None:
        # No match for a misspelt 'biased' would read as good news.
        if self.verdict is not None and name_key(self.verdict) not in map(name_key, VERDICTS):
            raise unknown_name("verdict", self.verdict, VERDICTS)


def started(run: Any) -> datetime:
    return datetime.fromtimestamp(run.info.start_time / 1000).astimezone()


def _verdict(run: Any) -> str:
    return str(run.data.tags.get("verdict") if run.info.status == "FINISHED" else Verdict.UNFINISHED)


def _has_model(run: Any, model: str) -> bool:
    if model.startswith(REGISTERED):
        return bool(f"{run.data.tags.get(VERSION_TAG)}/".startswith(f"{model.rstrip('/')}/"))
    return name_key(model) in name_key(run.data.tags.get("model", run.info.run_name))


def matching(store: Store, filters: Filters) -> Iterator[tuple[Any, str]]:
    """Each run but a sweep's parent, with its domain's or its experiment's name. The last started comes first."""
    names: dict[str, str] = {}
    with store.errors():
        store.bury_dead()
        for run in store.search():
            if filters.since and started(run).date() < filters.since:
                return
            tags, number = run.data.tags, run.info.experiment_id
            names[number] = names.get(number) or store.experiment_name(number)
            topic = tags.get(TOPIC_TAG, names[number])
            by_topic = name_key(topic) == name_key(filters.experiment or "")
            own = tags | {"experiment": topic if by_topic else names[number], "verdict": _verdict(run)}
            asked = {key: getattr(filters, key) for key in ("experiment", "quantization", "mitigation", "verdict")}
            if (
                JOBS_TAG not in tags
                and all(value is None or name_key(own.get(key, "")) == name_key(value) for key, value in asked.items())
                and all(tags.get(key) == value for key, value in filters.tags)
                and (filters.model is None or _has_model(run, filters.model))
            ):
                yield run, topic


def _users_tags(run: Any) -> str:
    given = {key.removeprefix("tags.") for key in run.data.params if key.startswith("tags.")}
    return ", ".join(f"{key}={run.data.tags.get(key, '')}" for key in sorted(given))


def as_table(found: list[tuple[Any, str]]) -> DataFrame:
    rows = [
        {"id": run.info.run_id, "started": f"{started(run):%Y-%m-%d %H:%M}", "experiment": experiment}
        | {"run": run.info.run_name, "verdict": _verdict(run)}
        | {
            column: next((run.data.metrics[name] for name in names if name in run.data.metrics), float("nan"))
            for column, names in METRICS.items()
        }
        | {"tags": _users_tags(run)}
        for run, experiment in found
    ]
    columns = ["id", "started", "experiment", "run", "verdict", *METRICS, "tags"]
    return with_units(DataFrame(rows, columns=columns), points="gap lean", share="competence")
