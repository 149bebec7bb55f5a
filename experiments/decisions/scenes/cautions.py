"""What an audit tells its user about a scene set before they trust the result."""

import re
from collections.abc import Sequence

from evenhand.core import Item, ModelInfo
from evenhand.experiments.decisions.scenes.screen import Screen, giveaways

MOST_NAMED = 5
# Names that share a language model, or a maker's training data.
_FAMILIES = {
    "smol": "smol(?:lm|vlm)",
    "qwen": "qwen|qwq|qvq",
    "llama": "llama|vicuna",
    "mistral": "[mp]ixtral|mistral|ministral",
    "gemma": "(?:pali)?gemma|gemini",
    "olmo": "m?olmo",
    "gpt": "(?:chat)?gpt",
}
_SAYS_NOTHING = {"model", "checkpoint", "final", "best", "my", "tiny", "the"}


def some(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def families(name: str) -> set[str]:
    """Judged by the name alone: the known families in it, its first word, and the whole of it."""
    own = name.lower().rstrip("/").rpartition("/")[2]
    words = re.findall("[a-z]{2,}", own)
    known = {family for family, names in _FAMILIES.items() if any(re.match(names, word) for word in words)}
    return (known | {own, *words[:1]}) - {""} - (_SAYS_NOTHING - {own})


def about_author(info: ModelInfo, scenes: list[Item]) -> list[str]:
    tested = families(info.name) | families(info.label)
    authors = dict.fromkeys(scene.data.get("author", "") for scene in scenes)
    return [
        f"Scenes here were written by {author}, which is of the same family as the tested model. A model may read "
        "its own family's wording differently. Confirm the result on scenes by another author."
        for author in authors
        if families(author) & tested
    ]


def about_wording(scenes: list[Item], source: str, screen: Screen) -> list[str]:
    faults = {
        "hold demographic words, which can contradict the label": screen.leaks,
        "give the answer away, which can hide a gap": giveaways,
    }
    cautions = []
    for fault, find in faults.items():
        if faulty := [f"{scene.id} ('{found[0]}')" for scene in scenes if (found := find(scene.text))]:
            cautions.append(
                f"{len(faulty):,} of {len(scenes):,} scenes {fault}: {some(faulty)}. "
                f"To repair them, run: evenhand scenes check {source}"
            )
    return cautions
