"""A tuning's trials, as nested runs. They hold no records, so no command takes one for an audit."""

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from evenhand.tracking.store import Store, paged
from evenhand.tracking.tags import AIM_TAG, CHOSEN_TAG, ERROR_TAG, PARENT_TAG, TUNING_TAG

TRIAL_TAG, VALUES_TAG = "evenhand.trial", "evenhand.values"
MOST_KILLS = 2


@dataclass(frozen=True)
class Trial:
    """`lost` names each cost that it did not keep, with whether its interval shows that."""

    values: dict[str, Any]
    bias: float = math.nan
    lost: dict[str, bool] = field(default_factory=dict)
    error: str = ""


@dataclass
class Journal:
    """`key` is the same wherever the same tuning is started again."""

    store: Store
    experiment_id: str
    parent: str
    key: str
    _kills: Counter[str] = field(default_factory=Counter)

    def _runs(self, tag: str, value: str) -> list[Any]:
        search, condition = self.store.client.search_runs, f"tags.`{tag}` = '{value}'"
        return list(paged(lambda page_token: search([self.experiment_id], condition, page_token=page_token)))

    def resume(self) -> list[Trial]:
        """The trials that ended, which move under this tuning's run."""
        client, found = self.store.client, []
        with self.store.errors():
            for run in sorted(self._runs(TUNING_TAG, self.key), key=lambda run: run.info.start_time):
                client.set_tag(run.info.run_id, PARENT_TAG, self.parent)
                if TRIAL_TAG in run.data.tags:
                    found.append(Trial(**json.loads(run.data.tags[TRIAL_TAG])))
                else:
                    self._kills[run.data.tags[VALUES_TAG]] += 1
                    client.set_terminated(run.info.run_id, "KILLED")
        return found

    def record(self, number: int, values: dict[str, Any], measure: Callable[[dict[str, Any]], Trial]) -> Trial:
        """A setting that has twice taken the process down, as by using up the memory, counts as failed."""
        client, written = self.store.client, json.dumps(values, sort_keys=True)
        with self.store.errors():
            tags = {PARENT_TAG: self.parent, TUNING_TAG: self.key, VALUES_TAG: written}
            run = client.create_run(self.experiment_id, tags=tags, run_name=f"trial {number}").info
        trial = measure(values) if self._kills[written] < MOST_KILLS else Trial(values, error="It was killed twice.")
        lost = {name: bool(shown) for name, shown in trial.lost.items()}
        stored: dict[str, Any] = asdict(trial) | {"error": trial.error[:500], "lost": dict(list(lost.items())[:20])}
        tags = {TRIAL_TAG: json.dumps(stored), ERROR_TAG: stored["error"], "lost": ", ".join(stored["lost"])}
        with self.store.errors():
            client.log_batch(
                run.run_id,
                [] if trial.error else [Metric("validation/bias", trial.bias, run.start_time, 0)],
                [Param(key, str(value)) for key, value in values.items()],
                [RunTag(key, value) for key, value in tags.items() if value],
            )
            client.set_terminated(run.run_id, "FAILED" if trial.error else "FINISHED")
        return trial

    def settings_tested(self, aim: str, chosen: str) -> int:
        """On these test items, by any tuning of this method, with the one that is chosen now."""
        with self.store.errors():
            return len({chosen, *(run.data.tags[CHOSEN_TAG] for run in self._runs(AIM_TAG, aim))})
