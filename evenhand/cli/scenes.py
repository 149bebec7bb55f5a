"""`scenes`: its four steps, and `build`, which does them all."""

import logging
import re
import shlex
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from evenhand.core import InputError, Model
from evenhand.execution.config.building import build_model, build_settings
from evenhand.execution.config.composing import compose_job
from evenhand.experiments.consistency.photographs import read_photographs
from evenhand.experiments.decisions.scenes import describing, reviewing, selecting
from evenhand.experiments.decisions.scenes.funnel import Step, earlier
from evenhand.experiments.decisions.scenes.screen import Screen
from evenhand.experiments.scene_criteria import Criteria
from evenhand.models.cache import CachedModel
from evenhand.report.cells import printable

log = logging.getLogger(__name__)

DEFAULT_MODEL = "model=smolvlm-256m"
KEYS = ("model", "quantization", "cache", "work_dir")


def _paths(source: str, out: str | Path) -> tuple[Path, Path]:
    """Checked before the work, which can take hours."""
    given, target = Path(source).expanduser(), Path(out).expanduser()
    if target.suffix.lower() not in {".csv", ".jsonl", ".parquet"} or target.is_dir():
        raise InputError(f"Evenhand cannot write {out}. Name a file that ends in .csv, .jsonl or .parquet.")
    if target.resolve() == given.resolve():
        raise InputError(f"{out} is this step's input. Write to another place.")
    return given, target


def _report(step: Step, path: Path, advice: str = "") -> None:
    lines = [f"{count:>9,}  {stage}" for stage, count in step.funnel]
    print(printable("\n".join([*lines, *step.notes, f"Wrote {path}. {advice}".strip()])))


def _audit_advice(scenes: Path) -> str:
    return f"To audit with it: evenhand run {shlex.quote(f'experiment.data={scenes}')}"


def _describer(arguments: Namespace) -> Callable[[Path, Path], Step]:
    """The settings are checked at once, and the slow import of a back end waits until the pictures are listed."""
    keys = [override.lstrip("+~").partition("=")[0] for override in arguments.overrides]
    if strays := [key for key in keys if re.split(r"\W", key)[0] not in KEYS]:
        raise InputError(f"'{strays[0]}' has no effect on descriptions. The keys that do: {', '.join(KEYS)}.")
    default = [] if {"model", "model.name"} & set(keys) else [DEFAULT_MODEL]
    config = compose_job([*default, *arguments.overrides], arguments.config_dir).config
    settings, prompts = build_settings(config), describing.read_prompts(arguments.prompts, arguments.max_tokens)

    def run(frames: Path, out: Path) -> Step:
        pictures = read_photographs(str(frames))
        model: Model = build_model(config)
        if settings.cache and model.info.fingerprint:
            model = CachedModel(model, Path(settings.work_dir) / "replies")
        return describing.describe(pictures, model, prompts, out.parent, earlier(frames, len(pictures)))

    return run


def _select(arguments: Namespace, source: Path, out: Path) -> Step:
    criteria = Criteria(**{entry.name: getattr(arguments, entry.name) for entry in fields(Criteria)})
    return selecting.select(source, out.parent, criteria)


def _save_sheet(step: Step, sheet: Path) -> Path:
    if (written := reviewing.save_sheet(step, sheet)) != sheet:
        log.warning("%s holds edits, so it stays as it is. The fresh sheet is %s.", sheet, written)
    return written


def select(arguments: Namespace) -> None:
    source, out = _paths(arguments.source, arguments.out)
    (step := _select(arguments, source, out)).save(out)
    _report(step, out)


def describe(arguments: Namespace) -> None:
    frames, out = _paths(arguments.frames, arguments.out)
    (step := _describer(arguments)(frames, out)).save(out)
    _report(step, out)


def check(arguments: Namespace) -> None:
    given = Path(arguments.file)
    source, sheet = _paths(arguments.file, arguments.sheet or given.parent / f"{given.stem}.review.csv")
    step = reviewing.check(source, sheet.parent, Screen(arguments.lexicon), arguments.drop)
    sheet = _save_sheet(step, sheet)
    _report(step, sheet, f"Edit its 'keep' and 'text', then: evenhand scenes write {shlex.quote(str(sheet))} OUT.csv")


def write(arguments: Namespace) -> None:
    sheet, out = _paths(arguments.sheet, arguments.out)
    (step := reviewing.scene_set(sheet, Screen(arguments.lexicon), arguments.author)).save(out)
    _report(step, out, _audit_advice(out))


def build(arguments: Namespace) -> None:
    """Each step runs every time. The slow one replays stored replies, so that is how a build resumes."""
    folder = Path(arguments.folder).expanduser()
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the tables.")
    tables = [
        _paths(arguments.source, folder / f"{name}.csv") for name in ("frames", "descriptions", "review", "scenes")
    ]
    (source, frames), (_, descriptions), (_, sheet), (_, scenes) = tables
    screen, describer = Screen(arguments.lexicon), _describer(arguments)

    def noted(step: Step) -> Step:
        for note in step.notes:
            print(printable(note), flush=True)
        return step

    noted(_select(arguments, source, frames)).save(frames)
    noted(describer(frames, descriptions)).save(descriptions)
    _save_sheet(noted(reviewing.check(descriptions, folder, screen, arguments.drop)), sheet)
    (step := reviewing.scene_set(sheet, screen)).save(scenes)
    _report(step, scenes, f"To change it, edit {sheet} and repeat this command.\n{_audit_advice(scenes)}")
