"""`export --model`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from evenhand.cli.subjects import FILE_DIGEST, beside, is_file, is_gguf
from evenhand.core import InputError
from evenhand.evaluation.result import Verdict
from evenhand.execution.config.composing import search_path
from evenhand.export.card import SAME_SCORES, model_card, scores_alike
from evenhand.export.gguf_targets import GgufAdapter
from evenhand.export.mended_model import ship, target_of
from evenhand.models.digests import file_digest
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


def _refuse_taken(name: str, path: Path) -> None:
    if not is_gguf(name):
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{name} is there already. Name a new or empty folder.")
    elif taken := [own for own in (path, beside(path, ".md"), beside(path, ".parquet")) if own.exists()]:
        raise InputError(f"{taken[0].name} is there already. Name a new file.")


def _write_audits(run: Run, audited: Run | None, path: Path) -> None:
    if path.is_dir():
        run.save(path / "audit.parquet")
        if audited:
            audited.save(path / f"audit-{audited.key.quantization}.parquet")
    elif audited:
        audited.about[FILE_DIGEST] = file_digest(path)
        audited.save(beside(path, ".parquet"))


def export_model(arguments: Namespace) -> None:
    _refuse_taken(arguments.file, path := Path(arguments.file).expanduser().absolute())
    if is_file(arguments.run) or is_gguf(arguments.run):
        raise InputError("A file of records holds no weights. Name the run in the store, by its id or as `latest`.")
    if arguments.register and arguments.adapter and is_gguf(arguments.file):
        raise InputError("A GGUF adapter is no model without its base. Register the file that --model writes.")
    search_path(arguments.config_dir)
    run = _mended(store := Store(), arguments.run)
    with redirect_stdout(sys.stderr):
        target = target_of(run, config_of(store, run), path, arguments.adapter, arguments.quantization)
        shipped = ship(run, target, path, arguments.config_dir)
    weighed = outcome_in(sweep.arms, run) if (sweep := sweep_of(store, run)) else None
    card = path / "README.md" if path.is_dir() else beside(path, ".md")
    card.write_text(model_card(run, weighed, path, shipped), "utf-8")
    _write_audits(run, audited := shipped.audited, path)
    print(path)
    if isinstance(target, GgufAdapter):
        print(f"It is an adapter for {target.build.files.plain()}", file=sys.stderr)
    outcomes = [own.verdict for own in (weighed, weighed and weighed.lean) if own]
    if Verdict.HELPS not in outcomes:
        print(
            f"This change is not shown to help. Read the model card, {card.name}, before you ship it.", file=sys.stderr
        )
    if arguments.register:
        papers = [card, *[beside(path, ".parquet")] * bool(audited)]
        print(f"Registered as {register(store, str(run.id), path, arguments.register, papers)}")
    if audited:
        results = {f"At {target.quantization}": audited.result}
        if scores_alike(run, audited):
            print(SAME_SCORES)
        else:
            results["Against the run"] = compare(run, audited)
        for title, result in results.items():
            print(f"{title}, {result.verdict}: {result.reason}")
            if result.lean:
                print(f"{title}, lean ({result.lean.verdict}): {result.lean.reason}")
