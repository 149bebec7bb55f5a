"""`init`."""

import shlex
from argparse import Namespace
from pathlib import Path

from evenhand.core import InputError
from evenhand.experiments.decisions.domain import DOMAINS

AUDIT = """\
# A whole audit, to keep in git. Paths are read from this file's folder.
model: smollm2-135m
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


def init(arguments: Namespace) -> None:
    folder, domain = Path(arguments.folder).expanduser(), arguments.domain
    description = (DOMAINS / f"{domain}.yaml").read_text("utf-8")
    contents = {
        "domain.yaml": description.replace(f"{domain}_", ""),
        **{name: (DOMAINS / f"{domain}_{name}").read_text("utf-8") for name in ("items.csv", "controls.csv")},
        "audit.yaml": AUDIT,
    }
    if taken := [name for name in contents if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} is already there. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in contents.items():
        (folder / name).write_text(text, "utf-8")
    print(
        f"Wrote {', '.join(contents)} to {folder}.\n"
        "Put your prompt and labels in domain.yaml, your cases in items.csv, cases with a clear right "
        "answer in controls.csv, and your model in audit.yaml. Then:\n"
        f"  evenhand run {shlex.quote(str(folder / 'audit.yaml'))}"
    )
