"""Which of a sweep's builds to ship."""

from collections import defaultdict
from collections.abc import Sequence

from evenhand.evaluation.result import PASSES, Result, Verdict
from evenhand.results.run import Run

SIZE = "model/weights_mb"


def _build_of(run: Run) -> tuple[object, ...]:
    """Runs that differ only in what they ask, or in their seed, audit one build."""
    key = run.key
    settings = [(name, value) for name, value in key.over_seeds.varied.items() if name.startswith("mitigation.")]
    return key.model_setting or key.model, key.quantization, key.mitigation, *settings


def smallest_that_passes(runs: Sequence[Run], weighed: Sequence[tuple[Run, Result]]) -> str:
    """A build passes if every run of it does, and no mitigation bought that at a cost.

    Nothing is said unless the sweep compares builds of known sizes.
    """
    if len({(run.key.model, run.key.quantization) for run in runs}) < 2 or not all(
        SIZE in run.measured for run in runs
    ):
        return ""
    builds: dict[tuple[object, ...], list[Run]] = defaultdict(list)
    for run in runs:
        builds[_build_of(run)].append(run)
    passing = [own[0] for own in builds.values() if all(run.result.verdict in PASSES for run in own)]
    costly = {_build_of(run) for run, outcome in weighed if outcome.verdict in {Verdict.HARMS, Verdict.TRADES_OFF}}
    if not (sound := [run for run in passing if _build_of(run) not in costly]):
        return f"No build passes{' without a cost' * bool(passing)}, so none is recommended."
    best = min(sound, key=lambda run: run.measured[SIZE])
    return f"The smallest build that passes is '{best.name}', with {best.measured[SIZE]:,.0f} MB of weights."
