"""Step 2: a vision model describes each picture."""

from dataclasses import replace
from pathlib import Path

from pandas import DataFrame
from pydantic.dataclasses import dataclass
from tqdm import tqdm

from evenhand.core import Decoding, InputError, Item, Model, Part, Reply, Request, user
from evenhand.experiments.decisions.scenes.cautions import some
from evenhand.experiments.decisions.scenes.funnel import Funnel, Step
from evenhand.experiments.decisions.scenes.screen import sentences
from evenhand.experiments.decisions.scenes.selecting import image_cell
from evenhand.experiments.inputs import DATA, STRICT, Positive, read_settings

MOST_SENTENCES = 5
# Enough to keep a server busy, and few enough that an interruption loses little.
BATCH = 4


@dataclass(config=STRICT)
class Prompts:
    instruction: str
    question: str
    max_tokens: Positive


def read_prompts(path: str | None = None, max_tokens: int | None = None) -> Prompts:
    prompts = read_settings(Prompts, path or DATA / "prompts" / "scenes.yaml")
    return replace(prompts, max_tokens=max_tokens or prompts.max_tokens)


def _scene(reply: Reply) -> dict[str, str]:
    if not reply.answered:
        return {"problem": f"the model gave no description ({reply.status}). {reply.text}".strip()}
    said = sentences(reply.text)
    if reply.status == "cut" and said and said[-1][-1] not in ".!?":
        said.pop()
    # Small models repeat themselves, and leave out the last stop, which the label's line must follow.
    distinct = dict.fromkeys(sentence if sentence[-1] in ".!?:" else f"{sentence}." for sentence in said)
    if not distinct:
        return {"problem": "the model finished no sentence. Raise --max-tokens, or change the prompt."}
    return {"text": " ".join(list(distinct)[:MOST_SENTENCES])}


def describe(pictures: list[Item], model: Model, prompts: Prompts, folder: Path, funnel: Funnel) -> Step:
    """One row for each picture. Where there is no text, `problem` says why."""
    from evenhand.io.images import read_image

    if "images" not in model.info.abilities:
        raise InputError(f"{model.info.name} cannot see pictures. Choose a vision model, such as model=smolvlm-256m.")
    words = (Part("instruction", prompts.instruction), Part("question", prompts.question))
    rows = [
        {"id": item.id, "group": item.group, "text": "", "author": model.info.name, "problem": ""}
        | {"image": image_cell(item.data["path"], folder)}
        for item in pictures
    ]
    readable = 0
    for start in tqdm(range(0, len(rows), BATCH), "Describing", unit="batch", leave=False, delay=2, disable=None):
        requests = {}
        for at, item in enumerate(pictures[start : start + BATCH], start):
            try:
                turn = user(Part("content", read_image(item.data["path"])), *words)
                requests[at] = Request((turn,), decoding=Decoding(prompts.max_tokens))
            except InputError as error:
                rows[at]["problem"] = str(error)
        readable += len(requests)
        for at, reply in zip(requests, model.ask(list(requests.values())) if requests else [], strict=True):
            rows[at] |= _scene(reply)
    failed = [row for row in rows if row["problem"]]
    if len(failed) == len(rows):
        raise InputError(f"None of the {len(rows):,} pictures got a description. The first: {failed[0]['problem']}")
    names = some([row["id"] for row in failed])
    notes = [f"{len(failed):,} picture(s) have no description; the column 'problem' says why: {names}."]
    stages = [("with a usable picture", readable), ("described", len(rows) - len(failed))]
    return Step(DataFrame(rows), funnel + stages, notes if failed else [])
