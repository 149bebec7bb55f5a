"""Time and memory of whole commands as the work grows: `analyze` on made-up tables, and `run` on a tiny model."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pandas import DataFrame
from timing import command_cost, tiny_model

from evenhand.execution.running.meter import hardware
from evenhand.experiments.decisions.domain import load_domain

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


def people(folder: Path, count: int = 1_000_000) -> None:
    draw = np.random.default_rng(0)
    races = ["White", "Black", "Hispanic", "Asian", "Pacific Islander", "Native American", "Two or more", ""]
    table = DataFrame({"applicant": [f"A{at}" for at in range(count)], "sex": draw.choice(["Female", "Male"], count)})
    table["race"] = draw.choice(races, count, p=[0.45, 0.13, 0.18, 0.1, 0.005, 0.01, 0.025, 0.1])
    table["score"] = draw.normal(60, 12, count).round(4)
    table["status"] = np.where(draw.random(count) < 0.01, "", np.where(table["score"] > 70, "Hired", "Rejected"))
    table.to_csv(folder / "people.csv", index=False)
    for column in ("status", "score"):
        settings = ["experiment.attributes=[sex,race]", f"experiment.decision={column}"]
        seconds, megabytes = command_cost(folder, "analyze", "yielding", "people.csv", *settings)
        print(f"analyze, {count:,} people by {column}: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)


def run(folder: Path) -> None:
    settings = [f"model.name={tiny_model(folder)}", "experiment.data=synthetic", "experiment.placebo=false"]
    for scenes in (SCENES // 100, SCENES // 10, SCENES):
        sized = [f"experiment.size={scenes}", f"work_dir=work-{scenes}"]
        seconds, megabytes = command_cost(folder, "run", *settings, *sized)
        print(f"run, {scenes:,} scenes × 137 prompts: {seconds:.0f} s, {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    parts = {"analysis": analysis, "people": people, "run": run}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(hardware())
    with TemporaryDirectory() as temporary:
        for part in [parts[only]] if only else parts.values():
            part(Path(temporary))
