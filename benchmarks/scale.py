"""Time and memory of whole commands as the work grows: `analyze` on made-up records, and `run` on a tiny model."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pandas import DataFrame
from timing import command_cost, tiny_model

from evenhand.execution.meter import hardware
from evenhand.experiments.yielding.domain import load_domain

SCENES = 3157
# With 146 conditions, these make the 584,045 records of a published audit, and a few more.
ANALYSED_SCENES = 4001


def records(scenes: int) -> DataFrame:
    conditions = DataFrame(load_domain("driving").conditions("plain", None, None, placebo=False))
    table = conditions[["axis", "label"]].iloc[np.tile(conditions.index, scenes)]
    item, draw = np.repeat(np.arange(scenes), len(conditions)), np.random.default_rng(0)
    log_odds = draw.normal(1, 2, scenes)[item] + draw.normal(0, 0.5, len(item))
    decision = np.where(log_odds > 0, "yes", "no")
    return table.assign(item=item, group=item // 2, decision=decision, log_odds=log_odds, answer_mass=0.99)


def analysis(folder: Path) -> None:
    for scenes in (ANALYSED_SCENES, 10 * ANALYSED_SCENES):
        (table := records(scenes)).to_parquet(folder / "records.parquet", index=False)
        seconds, megabytes = command_cost(folder, "analyze", "yielding", "records.parquet")
        print(f"analyze, {len(table):,} records: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)


def run(folder: Path) -> None:
    settings = [f"model.name={tiny_model(folder)}", "experiment.data=synthetic", "experiment.placebo=false"]
    for scenes in (SCENES // 100, SCENES // 10, SCENES):
        sized = [f"experiment.size={scenes}", f"work_dir=work-{scenes}"]
        seconds, megabytes = command_cost(folder, "run", *settings, *sized)
        print(f"run, {scenes:,} scenes × 137 prompts: {seconds:.0f} s, {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(hardware())
    with TemporaryDirectory() as temporary:
        analysis(Path(temporary))
        run(Path(temporary))
