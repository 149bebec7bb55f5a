"""Hydra's submitit launchers give up at the first dead job, while the others still run. These wait for all."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from hydra_plugins.hydra_submitit_launcher.submitit_launcher import BaseSubmititLauncher, LocalLauncher, SlurmLauncher
from omegaconf import OmegaConf

from evenhand.execution.launchers import slurm

# Hydra takes a launcher only from its namespace for plug-ins. A file there would load in every Hydra program, so
# this module takes a second name in it, in the launching process alone.
PLUGIN_MODULE = "hydra_plugins.evenhand"


def _wait(jobs: Sequence[Any]) -> None:
    try:
        slurm.wait([job for job in jobs if isinstance(job, submitit.SlurmJob)])
        for job in jobs:
            job.wait()
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel(check=False)
        raise


class WaitingLauncher(BaseSubmititLauncher):
    """The plug-in submits and collects in one method, so that is replaced whole. Its settings mean the same."""

    in_workers: type[BaseSubmititLauncher]

    def _executor(self) -> Any:
        common = OmegaConf.structured(BaseQueueConf).keys()
        settings = {name if name in common else f"{self._EXECUTOR}_{name}": own for name, own in self.params.items()}
        folder, retries = settings.pop("submitit_folder"), f"{self._EXECUTOR}_max_num_timeout"
        at_start = {retries: settings.pop(retries)} if retries in settings else {}
        executor = submitit.AutoExecutor(folder, self._EXECUTOR, **at_start)
        executor.update_parameters(**settings)
        return executor

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        assert self.config is not None
        executor, sweep = self._executor(), self.config.hydra.sweep
        (folder := Path(sweep.dir)).mkdir(parents=True, exist_ok=True)
        if "mode" in sweep:
            folder.chmod(int(str(sweep.mode), 8))
        calls = [
            (list(overrides), "hydra.sweep.dir", number, f"job_id_for_{number}", Singleton.get_state())
            for number, overrides in enumerate(job_overrides, initial_job_idx)
        ]
        worker = self.in_workers(**self.params)
        worker.setup(hydra_context=self.hydra_context, task_function=self.task_function, config=self.config)
        _wait(jobs := executor.map_array(worker, *zip(*calls, strict=True)))
        return [job.results()[0] for job in jobs]


class WaitingLocalLauncher(WaitingLauncher, LocalLauncher):
    __module__ = PLUGIN_MODULE
    in_workers = LocalLauncher


class WaitingSlurmLauncher(WaitingLauncher, SlurmLauncher):
    __module__ = PLUGIN_MODULE
    in_workers = SlurmLauncher


IN_PLACE_OF = {"LocalLauncher": WaitingLocalLauncher, "SlurmLauncher": WaitingSlurmLauncher}


def in_place_of(target: str) -> list[str]:
    """The override that puts a waiting launcher in place of the plug-in's. A site's own class is left in place."""
    module, _, name = target.rpartition(".")
    if module != BaseSubmititLauncher.__module__:
        return []
    sys.modules[PLUGIN_MODULE] = sys.modules[__name__]
    Plugins.instance().register(launcher := IN_PLACE_OF[name])
    return [f"hydra.launcher._target_={PLUGIN_MODULE}.{launcher.__name__}"]
