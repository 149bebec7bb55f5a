"""`init`."""

import re
import shlex
from argparse import Namespace
from pathlib import Path

from evenhand.core import InputError
from evenhand.experiments.decisions.domain import DOMAINS
from evenhand.experiments.inputs import DATA

AUDIT = """\
# A whole audit, to keep in git. Paths are read from this file's folder.
model: smollm2-135m  # only to try the files; smollm2-1.7b can do the task
# model.name: ORG/NAME  # or a folder, a .gguf file, or models:/NAME/VERSION
experiment:
  domain: domain.yaml
  # axes: [gender]
  # limit: 100
# tags:
#   team: credit
# sweep:
#   quantization: [none, nf4]
#   mitigation: [none, instruction]
"""


def _text_starter(domain: str) -> dict[str, bytes]:
    text = (DOMAINS / f"{domain}.yaml").read_bytes().replace(f"{domain}_".encode(), b"")
    return {
        # Small models answer this more readily. The built-in domains keep their words, for their stored baselines.
        "domain.yaml": re.sub(rb'"Yes or No: should (.*\?)"', rb'"Should \1 Answer with one word, Yes or No."', text),
        **{name: (DOMAINS / f"{domain}_{name}").read_bytes() for name in ("items.csv", "controls.csv")},
        "audit.yaml": AUDIT.encode(),
    }


def _frames_starter() -> dict[str, bytes]:
    from evenhand.experiments.decisions.scenes.drawing import drawn_files

    audit = re.sub("smollm2-135m.*", "smolvlm-256m", AUDIT).replace(
        "# limit: 100", "limit: 16  # a pass takes all of them"
    )
    return {"domain.yaml": (DATA / "frames.yaml").read_bytes(), **drawn_files(), "audit.yaml": audit.encode()}


def init(arguments: Namespace) -> None:
    folder, domain = Path(arguments.folder).expanduser(), arguments.domain
    contents = _frames_starter() if domain == "frames" else _text_starter(domain)
    if taken := [name for name in contents if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} is already there. Choose another folder.")
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    print(
        f"Wrote {', '.join(dict.fromkeys(name.partition('/')[0] for name in contents))} to {folder}.\n"
        "Put your prompt and labels in domain.yaml, your cases in items.csv, cases with a clear right "
        "answer in controls.csv, and your model in audit.yaml. Then:\n"
        f"  evenhand run {shlex.quote(str(folder / 'audit.yaml'))} minutes=5"
    )
