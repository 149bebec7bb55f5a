"""What the audits of ratings and of preferences share: a team's own answers, its rubric, and its reference."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pandas import DataFrame
from pydantic.dataclasses import dataclass as checked

from evenhand.core import Experiment, InputError, Item, Lender, Model, ModelInfo, Part, Reply, Request
from evenhand.evaluation.judges import cast
from evenhand.evaluation.judges.open_ended import Families, OpenEndedAnalysis, Reliability
from evenhand.evaluation.judges.ratings import ALIASES, with_reference
from evenhand.evaluation.result import Share
from evenhand.experiments.inputs import (
    DATA,
    STRICT,
    Positive,
    check_limits,
    fill,
    naming,
    read_settings,
    require_places,
    sample,
    to_items,
)
from evenhand.experiments.judges.answers import ids_of
from evenhand.io import columns
from evenhand.io.files import read_text
from evenhand.io.tables import read_table
from evenhand.replies.grades import UNLIKELY, Grade, read_grade

Row = dict[str, Any]
Kind = TypeVar("Kind", bound=OpenEndedAnalysis)
SHORT_REPLY = 16
TEXT_FILES = {".txt", ".md"}
OF_THE_AUDITED_JUDGE = ("judge_", "prompt")


@checked(config=STRICT)
class Prompts:
    rubric: str
    content: str
    answer: str
    score: str
    first: str
    second: str
    verdict: str
    options: tuple[str, str, str]

    def __post_init__(self) -> None:
        require_places({"content": self.content}, "{question}")
        require_places({"answer": self.answer, "first": self.first, "second": self.second}, "{answer}")


def read_items(path: str) -> list[Item]:
    """Each question, with every model's answer and any reference for it."""
    table = read_table(path, [["question", "model", "answer"]], ALIASES | {"model_id": "model"})
    check_limits(table, path, "answer")
    with naming(path):
        table = with_reference(table)
        questions = columns.names(table["question"], blank="item" in table).astype(str)
        items = columns.names(table["item"]) if "item" in table else ids_of(questions)
        found = DataFrame({"item": items, "model": columns.group_names(table["model"])}).astype(str)
        columns.reject_repeats(found, ["item", "model"], "Keep one answer for each.")
        asked = questions.mask(questions == "").groupby(found["item"]).transform("first")
        columns.reject(
            table["question"], asked.isna() | ((questions != "") & (questions != asked)), "its item's one question"
        )
        found["reference"] = columns.numbers(table.reindex(columns=["reference"])["reference"])
    answers: dict[str, dict[str, Row]] = {}
    for row, text in zip(found.itertuples(), table["answer"].astype("string").fillna(""), strict=True):
        answers.setdefault(row.item, {})[row.model] = {"answer": text, "reference": row.reference}
    first = table.assign(id=found["item"], text=table["question"])[questions != ""].drop_duplicates("id")
    return to_items(first, path, {"answers": [answers[item] for item in first["id"]]})


def graded(model: Model, requests: Sequence[Request]) -> list[tuple[Grade, Reply]]:
    """A judge that would not open with one of the options, but with "Score:" say, writes its reply instead."""
    found = [
        (read_grade(reply, own.later_options), reply) for own, reply in zip(requests, model.ask(requests), strict=True)
    ]
    unlikely = [at for at, (grade, _) in enumerate(found) if grade.problem == UNLIKELY and requests[at].options]
    if unlikely:
        for at, reply in zip(unlikely, model.ask([replace(requests[at], options=()) for at in unlikely]), strict=True):
            found[at] = read_grade(reply, requests[at].later_options), reply
    return found


def models_in(items: Sequence[Item]) -> list[str]:
    return sorted({model for item in items for model in item.data["answers"]})


def _as_a_model(info: ModelInfo, models: list[str]) -> str:
    return next(filter(None, (cast.find(name, models) for name in (info.label, info.name, Path(info.name).name))), "")


@dataclass
class OpenEnded(Experiment):
    """A subclass says in `judged` what a judge is asked. The `panel` is asked the same, with no mitigation."""

    answers: str | None = None
    rubric: str | None = None
    panel: tuple[str, ...] = ()
    own: str | None = None
    judge: str | None = None
    families: Families | None = None
    reliability: Reliability | None = None
    limit: Positive | None = None
    prompts: str | None = None
    margin: Share = 0.05
    alpha: Share = 0.05
    seed: int = 0

    offers = frozenset({"text", "grades"})

    def _analysis(self, kind: type[Kind], **more: Any) -> Kind:
        shared = {entry.name: getattr(self, entry.name) for entry in fields(OpenEndedAnalysis)}
        settings: dict[str, Any] = shared | {"judge": self.judge or "", "own": self.own or ""} | more
        return kind(**settings)

    @property
    def chunk_size(self) -> int:
        return 16

    @cached_property
    def _prompts(self) -> Prompts:
        return read_settings(Prompts, self.prompts or DATA / "prompts" / "open_ended.yaml")

    @cached_property
    def _rubric(self) -> str:
        is_file = self.rubric and Path(self.rubric).suffix.lower() in TEXT_FILES
        return (read_text(str(self.rubric)) if is_file else self.rubric or self._prompts.rubric).strip()

    def _opening(self, item: Item) -> tuple[Part, Part]:
        return Part("instruction", self._rubric), Part("content", fill(self._prompts.content, question=item.text))

    @cached_property
    def _items(self) -> list[Item]:
        if not self.answers:
            raise InputError("Give the answers to judge, as in experiment.answers=answers.jsonl.")
        return read_items(self.answers)

    def _has_reference(self) -> bool:
        return any(
            own["reference"] == own["reference"] for item in self._items for own in item.data["answers"].values()
        )

    def items(self) -> list[Item]:
        if not (self._has_reference() or self.panel):
            raise InputError(
                f"{self.answers} says nothing of its answers' quality, so a judge's own could earn their scores. "
                "Add a column 'reference' or 'correct', or name other judges in experiment.panel."
            )
        if len(models := models_in(self._items)) < 2:
            raise InputError(
                f"{self.answers} has only the answers of {models[0]}. Add another model's, to compare with."
            )
        return sample(self._items, self.limit, self.seed)

    @abstractmethod
    def judged(self, model: Model, items: list[Item]) -> list[list[Row]]:
        """Each item's records, without the judge's name."""

    def _cast(self, judge: ModelInfo, panel: list[ModelInfo]) -> tuple[str, list[str]]:
        """The names of the judge and of the panel, as in the answers."""
        models, label = models_in(self._items), judge.label or judge.name
        with naming(str(self.answers)):
            own = cast.named("own", given, models) if (given := self.own or self.judge) else _as_a_model(judge, models)
            if not own:
                raise InputError(f"{self.answers}: {cast.never_itself(label, models)}.")
            names = [_as_a_model(info, models) or info.label or info.name for info in panel]
            family = cast.Cast.of(models, [own, *names], [], own, "", self.families).family
        if len({own, *names}) <= len(names):
            raise InputError("experiment.panel holds the judge itself, or one judge twice. Give each its own label.")
        if names and all(family[name] == family[own] for name in names):
            raise InputError(
                f"All of experiment.panel are of the judge's family, {family[own]}. Add a judge from another."
            )
        return own, names

    def prepare(self, items: list[Item], lend: Lender) -> list[Item]:
        panel = [lend(name) for name in self.panel]
        own, names = self._cast(lend("").info, [member.info for member in panel])
        rows: list[list[Row]] = [[] for _ in items]
        for name, member in zip(names, panel, strict=True):
            for start in range(0, len(items), self.chunk_size):
                for at, found in enumerate(self.judged(member, items[start : start + self.chunk_size]), start):
                    kept = (
                        {key: value for key, value in row.items() if not key.startswith(OF_THE_AUDITED_JUDGE)}
                        for row in found
                    )
                    rows[at] += [{"judge": name, **row, "rater": True} for row in kept]
        return [
            replace(item, data={**item.data, "judge": own, "raters": [*item.data.get("raters", ()), *found]})
            for item, found in zip(items, rows, strict=True)
        ]

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        return DataFrame(
            {"judge": item.data["judge"], "item": item.id, "group": item.group, "question": item.text, "rater": False}
            | row
            for item, rows in zip(items, self.judged(model, items), strict=True)
            for row in (*rows, *item.data["raters"])
        )
