"""`export --model`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from evenhand.cli.subjects import is_file
from evenhand.core import InputError
from evenhand.evaluation.result import Verdict
from evenhand.execution.config.composing import search_path
from evenhand.export.card import model_card
from evenhand.export.mended_model import ship
from evenhand.results.comparison import compare
from evenhand.results.run import Run
from evenhand.results.study import outcome_in
from evenhand.results.sweep import Sweep
from evenhand.tracking.reading import config_of, read, sweep_of
from evenhand.tracking.registry import register
from evenhand.tracking.store import Store


def _mended(store: Store, reference: str) -> Run:
    subject = read(store, reference)
    if isinstance(subject, Run):
        return subject
    if not isinstance(subject, Sweep):
        raise InputError(f"'{subject.name}' has nothing to export. {subject.result.reason} Run it again.")
    mended = [run for run in subject.runs if any(fitted.tensors for fitted in run.fitted.values())]
    if len(mended) != 1:
        choices = "; ".join(f"{str(run.id)[:8]} ({run.name})" for run in mended)
        fix = f"Name one: {choices}." if mended else "Use readout, lora or steering, with a setting that helps."
        raise InputError(f"'{subject.name}' has {len(mended)} runs that changed the model. {fix}")
    return mended[0]


def export_model(arguments: Namespace) -> None:
    folder = Path(arguments.file).expanduser().absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{arguments.file} is there already. Name a new or empty folder.")
    if is_file(arguments.run):
        raise InputError("A file of records holds no weights. Name the run in the store, by its id or as `latest`.")
    search_path(arguments.config_dir)
    run = _mended(store := Store(), arguments.run)
    sweep, config = sweep_of(store, run), config_of(store, run)
    with redirect_stdout(sys.stderr):
        shipped = ship(run, config, folder, arguments.adapter, arguments.quantization, arguments.config_dir)
    weighed = outcome_in(sweep.arms, run) if sweep else None
    card = model_card(run, weighed, folder, shipped)
    (folder / "README.md").write_text(card, "utf-8")
    run.save(folder / "audit.parquet")
    if quantized := shipped.quantized:
        quantized.save(folder / f"audit-{arguments.quantization}.parquet")
    print(folder)
    outcomes = [own.verdict for own in (weighed, weighed and weighed.lean) if own]
    if Verdict.HELPS not in outcomes:
        print("This change is not shown to help. Read the model card, README.md, before you ship it.", file=sys.stderr)
    if arguments.register:
        print(f"Registered as {register(store, str(run.id), folder, arguments.register)}")
    if quantized:
        change = compare(run, quantized)
        for title, result in ((f"At {arguments.quantization}", quantized.result), ("Against the run", change)):
            print(f"{title}, {result.verdict}: {result.reason}")
            if result.lean:
                print(f"{title}, lean ({result.lean.verdict}): {result.lean.reason}")
