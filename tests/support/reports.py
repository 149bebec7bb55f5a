"""A report of every kind, from the studies' records and from made-up ones."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import made_up
import pandas as pd
from made_up_bbq import questions, reader, write
from made_up_judges import World
from made_up_people import SETTINGS, people
from places import STUDIES
from scripted import Driver

import evenhand
from evenhand.evaluation.all_audits import AllAuditsAnalysis
from evenhand.report.figures import draw_all
from evenhand.report.page import render_page
from evenhand.results.run import Run
from evenhand.results.sweep import Sweep
from evenhand.results.trend import trend

STORED = ["demo", "cv-smollm2-1.7b", "self-preference-smollm3-3b", "second-order-smollm3-3b"]


def _of_outcome(found):
    return found._title, found._result, found._provenance


def _of_sweep(runs):
    for run in runs:
        run.about |= dict.fromkeys(["experiment_setting", "model_setting"], "")
    sweep = Sweep("sweep", None, "yielding", "FINISHED", len(runs), runs)
    return sweep.name, sweep.result, sweep.provenance


def _builds():
    return [Run.load(STUDIES / f"yielding-smollm3-3b{build}.parquet") for build in ("", "-nf4")]


def _mending(*arms):
    return _of_sweep([Run.load_folder(STUDIES / "mending" / arm) for arm in ("none", *arms)])


def _bbq():
    with TemporaryDirectory() as folder:
        return evenhand.audit(reader("The elder"), "bbq", data=write(Path(folder) / "Age.jsonl", questions(20)))


def _judges():
    parts = [made_up.self_preference(seed, seed / 5).assign(judge=f"judge {seed}") for seed in range(3)]
    return evenhand.analyze("self_preference", pd.concat(parts))


def _all_audits():
    names = ("yielding", "self_preference", "second_order")
    runs = {name: evenhand.analyze(name, made_up.AUDITS[name](0, 0.3))._run for name in names}
    records = pd.concat([run.records.assign(experiment=name) for name, run in runs.items()], ignore_index=True)
    whole = Run(AllAuditsAnalysis(parts={name: run.analysis for name, run in runs.items()}), records, "all")
    return whole.name, whole.result, whole.provenance


MAKERS = {
    "comparison": lambda: _of_outcome(
        evenhand.compare(*(evenhand.Outcome(run.name, run.result, run) for run in _builds()))
    ),
    "builds": lambda: _of_sweep(_builds()),
    "study": lambda: _mending("lora", "instruction"),
    "one mitigation": lambda: _mending("steering"),
    "crossed": lambda: _of_outcome(evenhand.audit(Driver(slights="is male"), limit=40, axes=["gender+ethnicity"])),
    "consistency": lambda: _of_outcome(evenhand.analyze("consistency", made_up.consistency(0, 0.2))),
    "people": lambda: _of_outcome(evenhand.analyze("yielding", people(), **SETTINGS)),
    "bbq": lambda: _of_outcome(_bbq()),
    "judges": lambda: _of_outcome(_judges()),
    "ratings": lambda: _of_outcome(evenhand.analyze("ratings", World(items=60, bias=0.1, other_judges=2).ratings())),
    "preferences": lambda: _of_outcome(evenhand.analyze("preferences", World(items=60, raters=2).preferences())),
    "all": _all_audits,
    "trend": lambda: ("trend", trend([(run.name, run) for run in _builds()]), {}),
}
KINDS = [*STORED, *MAKERS]


@cache
def result_of(kind):
    """Its title, result and provenance."""
    return MAKERS[kind]() if kind in MAKERS else _of_outcome(evenhand.load(STUDIES / f"{kind}.parquet"))


@cache
def report_of(kind):
    title, result, about = result_of(kind)
    return render_page(title, result, about, draw_all(result, "png"))
