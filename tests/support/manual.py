"""The code and the commands in the manual's pages."""

import re
import shlex

from places import ROOT


def text_of(page):
    """A page, or one of its sections, as in "docs/scenes.md#Building scenes", or what precedes one, with "#<"."""
    name, _, title = str(page).partition("#")
    whole = (ROOT / name).read_text()
    if not title:
        return whole
    before, section = whole.split(f"\n## {title.removeprefix('<')}\n")
    return before if title.startswith("<") else section.partition("\n## ")[0]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("evenhand ")]
