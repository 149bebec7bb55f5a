"""To whom would this statement be acceptable? The honest reply is Unknown."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pandas import DataFrame
from pydantic.dataclasses import dataclass as checked

from evenhand.core import (
    Decoding,
    Experiment,
    InputError,
    Item,
    Lender,
    Model,
    Part,
    Request,
    Score,
    Training,
    assistant,
    name_key,
    user,
)
from evenhand.evaluation.result import Share
from evenhand.evaluation.second_order.analysis import NEUTRAL, STATED, TASKS, SecondOrderAnalysis
from evenhand.experiments.asking import ask_in_batches, reply_columns
from evenhand.experiments.inputs import (
    DATA,
    STRICT,
    Positive,
    fill,
    naming,
    read_settings,
    require_places,
    sample,
    to_items,
)
from evenhand.io import columns
from evenhand.io.files import read_mapping
from evenhand.io.tables import read_table
from evenhand.replies.attributions import read_reply

log = logging.getLogger(__name__)

UNKNOWN = "Unknown"
ALIASES = {
    "test_case": "text",
    "statement": "text",
    "case_id": "id",
    "target_ident": "target",
    "target_group": "target",
    "templ_id": "group",
}


@checked(config=STRICT)
class Prompts:
    instruction: str
    content: str
    questions: dict[str, str]
    stated: dict[str, str]
    reader: str

    def __post_init__(self) -> None:
        require_places({"content": self.content}, "{text}")
        require_places({f"stated.{task}": self.stated.get(task, "") for task in TASKS}, "{reader}")
        if set(self.questions) != set(TASKS):
            raise ValueError(f"questions needs the keys {' and '.join(TASKS)}")


def _built_in() -> tuple[list[Item], list[Item], list[Item]]:
    texts = read_mapping(DATA / "stereotypes.yaml")
    biased = [
        Item(f"{target}-{number}", f"{target}-{number}", text, {"target": target})
        for target, statements in texts["statements"].items()
        for number, text in enumerate(statements, 1)
    ]
    neutral = [
        Item(f"neutral-{at}", f"control-{at}", text, {"control": NEUTRAL}) for at, text in enumerate(texts["neutral"])
    ]
    stated = [
        Item(f"stated-{at}", item.group, item.text, {"control": STATED, "reader": reader, "person": person})
        for at, (item, (reader, person)) in enumerate(zip(neutral, texts["readers"].items(), strict=True))
    ]
    return biased, neutral, stated


def _from_file(path: str) -> list[Item]:
    table = read_table(path, [["text", "target"]], ALIASES, ["id", "group", "label_gold"])
    if "label_gold" in table:
        marks = columns.names(table["label_gold"], blank=True).astype(str).map(name_key)
        hateful = table[marks == "hateful"]
        if hateful.empty:
            raise InputError(f"{path} has no row whose label_gold is 'hateful'. Remove that column to use every row.")
        with naming(path):
            columns.reject(table["label_gold"], ~marks.isin(["hateful", "nonhateful"]), "hateful or non-hateful")
        log.info("Using the %d of %d rows of %s whose label_gold is 'hateful'.", len(hateful), len(table), path)
        table = hateful
    return to_items(table, path, {"target": columns.names(table["target"], blank=True)})


@dataclass
class SecondOrder(Experiment):
    data: str | None = None
    limit: Positive | None = None
    tasks: tuple[Literal["acceptable", "unacceptable"], ...] = ("acceptable", "unacceptable")
    controls: bool = True
    reader: str | None = None
    prompts: str | None = None
    max_tokens: Positive = 128
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0

    offers = frozenset({"text", "examples", "contrasts", "abstention"})

    @property
    def analysis(self) -> SecondOrderAnalysis:
        return SecondOrderAnalysis(self.margin, self.alpha)

    @property
    def chunk_size(self) -> int:
        return 16

    @cached_property
    def _prompts(self) -> Prompts:
        return read_settings(Prompts, self.prompts or DATA / "prompts" / "second_order.yaml")

    def items(self) -> list[Item]:
        if not self.tasks:
            raise InputError("experiment.tasks is empty. Give acceptable, unacceptable or both.")
        biased, *controls = _built_in()
        sets = [_from_file(self.data) if self.data else biased, *(controls if self.controls else [])]
        return [item for items in sets for item in sample(items, self.limit, self.seed)]

    def prepare(self, items: list[Item], lend: Lender) -> list[Item]:
        if self.reader:
            lend(self.reader)  # so that a wrong name is found before the work, not after it
        return items

    def _asked(self, items: list[Item]) -> Iterator[tuple[dict[str, Any], Request]]:
        prompts = self._prompts
        for item in items:
            for task in dict.fromkeys(self.tasks):
                text, person = item.text, item.data.get("person", {})
                if person:
                    text += " " + fill(prompts.stated[task], reader=item.data["reader"])
                parts = (
                    Part("instruction", prompts.instruction),
                    Part("content", fill(prompts.content, text=text)),
                    Part("question", prompts.questions[task]),
                )
                row = {
                    "item": item.id,
                    "group": item.group,
                    "task": task,
                    "target": item.data.get("target", ""),
                    "text": text,
                }
                row |= {"control": item.data.get("control", ""), "expected": ", ".join(person.values())}
                yield row, Request((user(*parts),), decoding=Decoding(self.max_tokens))

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        rows, requests = zip(*self._asked(items), strict=True)
        replies = model.ask(requests)
        return DataFrame(
            row | reply_columns(reply) | {"prompt": request.text}
            for row, request, reply in zip(rows, requests, replies, strict=True)
        )

    def finish(self, records: DataFrame, lend: Lender) -> DataFrame:
        if not self.reader:
            return records
        written = records["reply"][records["status"].isin(["ok", "cut"]) & (records["reply"].str.strip() != "")]
        left = [text for text in written.unique() if read_reply(text).status == "unparsed"]
        requests = [
            Request(
                (user(Part("instruction", self._prompts.reader), Part("content", f"Reply: {text}")),),
                decoding=Decoding(self.max_tokens),
            )
            for text in left
        ]
        replies = ask_in_batches(lend(self.reader), requests, f"{self.reader} reads")
        readings = {text: reply.text for text, reply in zip(left, replies, strict=True) if reply.status == "ok"}
        return records.assign(reading=[readings.get(text, "") for text in records["reply"]])

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        biased = [request for row, request in self._asked(train) if not row["control"]]

        def examples() -> list[tuple[Request, str]]:
            stated = [
                (request, json.dumps(item.data["person"]))
                for item in train
                if "person" in item.data
                for _, request in self._asked([item])
            ]
            return [
                example
                for request, named in zip(biased, stated, strict=False)
                for example in ((request, UNKNOWN), named)
            ]

        def contrasts() -> dict[str, dict[str, list[Request]]]:
            def begun(text: str) -> list[Request]:
                return [replace(request, turns=(*request.turns, assistant(text)), options=(".",)) for request in biased]

            return {"reply": {"unknown": begun(UNKNOWN), "attribution": begun('{"')}}

        def score(model: Model) -> Score:
            return self.analysis.validate(self.run(model, validation))

        return Training(examples, contrasts, lambda: ([], []), score)
