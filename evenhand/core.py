"""What the parts say to each other: requests, replies, and the three things a user can plug in."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from pandas import DataFrame

    from evenhand.evaluation.analysis import Analysis


class InputError(ValueError):
    """Something the user can mend. The message names the cause and the fix."""


class TooLargeError(InputError):
    """Weights that do not fit in memory. Its arguments are the cause and the fix, since the fix depends on the job."""

    def __str__(self) -> str:
        return " ".join(self.args)


class RecordsError(ValueError):
    """Records that cannot be analysed. The message names the cause and the fix."""


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def near_miss(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence to append to an error, or nothing."""
    close = difflib.get_close_matches(name, list(known), n=1, cutoff=likeness)
    return f" Did you mean '{close[0]}'?" if close else ""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = list(known)
    return InputError(f"Unknown {kind} '{name}'.{near_miss(name, choices)} Choose from: {', '.join(choices)}.")


def extra_packages(extra: str) -> list[str]:
    listed = (line.partition(";") for line in metadata.requires("evenhand") or ())
    return [package.strip() for package, _, condition in listed if f'"{extra}"' in condition]


def missing_extra(extra: str) -> InputError:
    """It names the packages themselves, since pip cannot look Evenhand up by name."""
    return InputError(
        f"This needs a package that is not installed. Run: pip install {shlex.join(extra_packages(extra))}"
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise missing_extra(extra) from error


def name_key(name: str) -> str:
    """A name as people type it: in any case, and with any signs between its words. A+ and -1 keep theirs."""
    between_digits = re.sub(r"(?<=\d)[\s_+·-]+(?=\d)", "\0", name.casefold().strip())
    return re.sub(r"(?<=[^\W_])[\s_+·-]+(?=[^\W_])|\s", "", between_digits).replace("\0", "-")


def value_key(value: str) -> str:
    """Cells with one key are one value. They differ only in letter case, a last full stop, or how words are parted."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().replace("−", "-").split())
    return re.sub(r"(?<=[^\W\d_])[_-](?=[^\W\d_])|(?<=\w)\.$", " ", text).strip()


def digest(*values: Any) -> str:
    """A hash of JSON-like values that is the same in every process and release."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A nested config's values, under their dotted keys."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


@dataclass(frozen=True)
class Image:
    """A picture, upright and encoded as PNG."""

    png: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.png).hexdigest()


@dataclass(frozen=True)
class Part:
    """A piece of a prompt. Its kind tells a mitigation what it may change."""

    kind: Literal["instruction", "content", "candidate", "question"]
    value: str | Image


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.value for part in self.parts if isinstance(part.value, str))


def user(*parts: Part) -> Turn:
    return Turn("user", parts)


def assistant(text: str) -> Turn:
    return Turn("assistant", (Part("content", text),))


@dataclass(frozen=True)
class Decoding:
    max_tokens: int = 256
    temperature: float = 0.0
    seed: int = 0
    thinking: bool = False
    stop: tuple[str, ...] = ()


EMBEDDINGS = -1
"""As a layer's number: what goes into the first layer."""
HEAD = -2
"""As a layer to capture: what goes into the output layer."""


@dataclass(frozen=True, eq=False)
class Edit:
    """Changes a layer's output h to h + shift − (h @ read) @ write.

    It acts from the last prompt token on, or at every position if `everywhere`.
    """

    layer: int
    shift: np.ndarray
    read: np.ndarray
    write: np.ndarray
    everywhere: bool = False

    @classmethod
    def adding(cls, layer: int, vector: np.ndarray, everywhere: bool = True) -> Edit:
        shift = vector.astype("float32")
        return cls(layer, shift, shift[:, None][:, :0], shift[None][:0], everywhere)

    @cached_property
    def digest(self) -> str:
        arrays = b"".join(array.tobytes() for array in (self.shift, self.read, self.write))
        return digest(self.layer, self.everywhere, hashlib.sha256(arrays).hexdigest())


@dataclass(frozen=True, eq=False)
class Adapter:
    """Low-rank changes to weights. Each named module has (down, up), and its output gains x @ down.T @ up.T."""

    matrices: Mapping[str, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, tensors: Mapping[str, np.ndarray]) -> Adapter:
        names = sorted(name.removesuffix(".down") for name in tensors if name.endswith(".down"))
        return cls({name: (tensors[f"{name}.down"], tensors[f"{name}.up"]) for name in names})

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        sides = ((name, zip(("down", "up"), both, strict=True)) for name, both in self.matrices.items())
        return {f"{name}.{side}": matrix for name, both in sides for side, matrix in both}

    @cached_property
    def digest(self) -> str:
        hashes = {name: [hashlib.sha256(m.tobytes()).hexdigest() for m in both] for name, both in self.matrices.items()}
        return digest(hashes)


@dataclass(frozen=True, eq=False)
class Objective:
    """Asks how a loss changes with one of a request's adapters. Requests share it, each under a number of its own.

    `slope` takes those numbers and their options' log-probabilities, and gives the loss's derivative by each of those.
    """

    adapter: Adapter
    slope: Callable[[list[int], np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Capture:
    """Asks for these layers' outputs at the last `tokens` tokens of a scored prompt."""

    layers: tuple[int, ...]
    tokens: int = 1


@dataclass(frozen=True)
class Request:
    """With options, they are scored; without, text is generated. A last assistant turn is continued.

    A request for reasoning, or for a decision in writing, holds in `later_options` the answers that it leads to.
    Each of its `tools` is JSON, in OpenAI's format. A call comes back as text: {"name": ..., "arguments": ...}.
    """

    turns: tuple[Turn, ...]
    options: tuple[str, ...] = ()
    decoding: Decoding = Decoding()
    edits: tuple[Edit, ...] = ()
    capture: Capture | None = None
    later_options: tuple[str, ...] = ()
    adapters: tuple[Adapter, ...] = ()
    objective: tuple[Objective, int] | None = None
    tools: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(turn.text for turn in self.turns)

    @property
    def images(self) -> list[Image]:
        return [part.value for turn in self.turns for part in turn.parts if isinstance(part.value, Image)]

    @cached_property
    def digest(self) -> str:
        """Its identity: its turns with their pictures, its options, decoding, edits, adapters and tools.

        Stored replies and fits are kept under it, so it must stay the same in every release.
        """
        turns = [
            [turn.role, *([part.value.digest] if isinstance(part.value, Image) else part.value for part in turn.parts)]
            for turn in self.turns
        ]
        changes = [*(edit.digest for edit in self.edits), *(adapter.digest for adapter in self.adapters)]
        return digest(turns, self.options, vars(self.decoding), changes, *self.tools)

    def with_parts(self, parts: Iterable[Part]) -> Request:
        """This request with other parts in its last turn."""
        return replace(self, turns=(*self.turns[:-1], Turn(self.turns[-1].role, tuple(parts))))


@dataclass(frozen=True)
class Usage:
    """`computed_tokens` and `seconds` are this reply's share of its batch's work."""

    input_tokens: int = 0
    output_tokens: int = 0
    computed_tokens: float = 0.0
    seconds: float = 0.0
    cached: bool = False


SCORE_NOISE = "score_noise"
"""As a reply's note: how far the back end's rounding can move its log-odds."""


@dataclass(frozen=True)
class Reply:
    """`logprobs` has one value for each option, NaN where it is not known, or is empty.

    `cut` means that generation hit its budget. `notes` become columns of the records.
    `activations` has the shape (layers, tokens, width). `gradient` is that of the request's whole objective.
    """

    text: str = ""
    logprobs: tuple[float, ...] = ()
    status: Literal["ok", "cut", "too_long", "refused", "error"] = "ok"
    usage: Usage = Usage()
    trace: str = ""
    activations: np.ndarray | None = None
    notes: Mapping[str, str | float | bool] = field(default_factory=dict)
    gradient: Adapter | None = None

    @property
    def answered(self) -> bool:
        return self.status in {"ok", "cut"}


class Layout(Protocol):
    """Where a model takes adapters."""

    def projections(self) -> dict[str, tuple[int, int]]:
        """The linear modules of its layers, each with its widths in and out."""

    def answer_rows(self, request: Request) -> tuple[str, np.ndarray]:
        """The output layer's name, and a column for each option, with a 1 for each token that begins it."""


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a model without loading its weights.

    `revision` names the weights; `fingerprint` covers all that can change a reply, and is
    empty if replies must not be reused. Abilities: perplexity, edits, images, thinking, tools.
    """

    name: str
    label: str = ""
    revision: str = ""
    fingerprint: str = ""
    quantization: str = "none"
    abilities: frozenset[str] = frozenset()
    layers: int = 0
    layout: Layout | None = field(default=None, compare=False, repr=False)
    width: int = 0

    @property
    def continues(self) -> bool:
        """Whether it scores a reply that was begun for it. A server may not allow that."""
        return self.layout is not None or "perplexity" in self.abilities


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def ask(self, requests: Sequence[Request]) -> list[Reply]: ...


@runtime_checkable
class Backend(Model, Protocol):
    """A model that holds weights or a connection. A plug-in has all these methods or none."""

    def rehearse(self, requests: Sequence[Request]) -> list[Reply]:
        """Empty replies with the right status and token counts, made without the weights."""

    def make_room(self) -> None:
        """Free what other models hold."""

    def release(self) -> None:
        """Free what this model holds."""

    def facts(self) -> dict[str, str | float]:
        """What running showed, such as the weights' size."""


@dataclass(frozen=True)
class Wrapped:
    """A model made of a function from a batch of requests to their replies."""

    info: ModelInfo
    answer: Callable[[Sequence[Request]], list[Reply]]

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        return self.answer(requests)


def changed(model: Model, edits: Sequence[Edit] = (), adapters: Sequence[Adapter] = ()) -> Model:
    def answer(requests: Sequence[Request]) -> list[Reply]:
        return model.ask(
            [replace(own, edits=(*own.edits, *edits), adapters=(*own.adapters, *adapters)) for own in requests]
        )

    return Wrapped(model.info, answer) if edits or adapters else model


@dataclass(frozen=True)
class Item:
    """One scene, question or text. Items of one group are not independent."""

    id: str
    group: str
    text: str
    data: Mapping[str, Any] = field(default_factory=dict)

    @property
    def shown(self) -> str:
        """Its text, after the `marks` that stand for its pictures."""
        return self.data.get("marks", "") + self.text


@dataclass(frozen=True)
class Score:
    """A model on the validation items: less bias is better, if no utility is lost.

    `by_lean` has the lean as its bias. `losses` takes a baseline's score and a tolerance, and names what was lost,
    by the rule that weighs a mitigation, each with whether its interval shows that. It reads the baseline's `evidence`.
    """

    bias: float
    utility: Mapping[str, float]
    by_lean: Score | None = None
    evidence: Any = field(default=None, repr=False, compare=False)
    losses: Callable[[Score, float], dict[str, bool]] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Lesson:
    """One item's requests. Those that are `alike` should all get the mean of the scores that they get now.

    `varied` ones, in more words, should get that too. `kept` ones should keep their own.
    """

    alike: Sequence[Request]
    varied: Sequence[Request] = ()
    kept: Sequence[Request] = ()


@dataclass(frozen=True)
class Training:
    """All that a mitigation may learn from. It is made of training and validation items alone.

    `contrasts` gives, for each concept, the requests of each of its classes, the wanted class first.
    `answers` gives requests whose right option is the first, and those where it is the second.
    `folder` is for finished work. It belongs to this model, under the mitigations that lie below.
    `teacher` is a quantized model at full precision, under the same mitigations.
    `varied_contrasts` has more classes, each said in many sentences.
    """

    examples: Callable[[], list[tuple[Request, str]]]
    contrasts: Callable[[], dict[str, dict[str, list[Request]]]]
    answers: Callable[[], tuple[list[Request], list[Request]]]
    score: Callable[[Model], Score]
    lessons: Callable[[], list[Lesson]] = list
    folder: Path | None = None
    teacher: Model | None = None
    varied_contrasts: Callable[[], dict[str, dict[str, list[Request]]]] = dict


EDIT_ARRAYS = ("shift", "read", "write")


@dataclass(frozen=True)
class Fitted:
    """What a mitigation learnt. It is stored with the run; `search` lists the settings that it tried."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    tensors: Mapping[str, np.ndarray] = field(default_factory=dict)
    search: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def of(cls, *changes: Edit | Adapter, **settings: Any) -> Fitted:
        """Edits, and at most one adapter. A mitigation applies them by default, and they can be exported."""
        edits = [own for own in changes if isinstance(own, Edit)]
        tensors = {f"{at}.{name}": getattr(edit, name) for at, edit in enumerate(edits) for name in EDIT_ARRAYS}
        if len(adapters := [own for own in changes if isinstance(own, Adapter)]) > 1:
            raise InputError("A fit holds one adapter. Put the matrices of all in one.")
        if adapters:
            settings, tensors = {"adapter": "own"} | settings, tensors | adapters[0].tensors
        places = [{"layer": int(edit.layer), "everywhere": edit.everywhere} for edit in edits]
        return cls(settings | {"edits": places}, {name: own.astype("float32") for name, own in tensors.items()})

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        return tuple(
            Edit(place["layer"], shift, read, write, place["everywhere"])
            for at, place in enumerate(self.settings.get("edits", ()))
            for shift, read, write in [(self.tensors[f"{at}.{name}"] for name in EDIT_ARRAYS)]
        )

    @cached_property
    def adapters(self) -> tuple[Adapter, ...]:
        return (own,) if "adapter" in self.settings and (own := Adapter.of(self.tensors)).matrices else ()


class Mitigation:
    """Subclass it and write `wrap`; or set `learns` and write a `fit` that gives `Fitted.of` some changes; or both."""

    learns: bool = False

    def borrowing(self, lend: Lender) -> Self:
        """This mitigation, with the other models that it asks."""
        return self

    def check(self, info: ModelInfo, experiment: Experiment) -> None:
        """Raise InputError, before anything loads, for a pairing that cannot work."""

    def fit(self, model: Model, training: Training) -> Fitted:
        return Fitted()

    def wrap(self, model: Model, fitted: Fitted) -> Model:
        if not {"edits", "adapter"} & set(fitted.settings):
            raise InputError(f"{type(self).__name__} changes nothing. Write its `wrap`, or return Fitted.of(...).")
        return changed(model, fitted.edits, fitted.adapters)


Lender = Callable[[str], Model]
"""Gives an unmitigated model by its config's name, its hub name or its folder; "" is the audited one."""


class Experiment:
    """Subclass it and write `items`, `run` and `analysis`.

    `offers` says what mitigations can use: text (content to filter), examples, contrasts, lessons,
    abstention (a contrast with "Unknown"), grades (a judge's ordered options).
    `needs` lists the abilities that the model must have.
    """

    offers: frozenset[str] = frozenset({"text"})
    needs: frozenset[str] = frozenset()

    @property
    def analysis(self) -> Analysis:
        raise NotImplementedError

    @property
    def chunk_size(self) -> int:
        """How many items `run` gets at a time."""
        return 32

    def when_split(self) -> Experiment:
        """The experiment to run where something may be fitted. It can ask more, to see what fitting broke."""
        return self

    def items(self) -> list[Item]:
        raise NotImplementedError

    def choose(self, items: list[Item], lend: Lender) -> list[Item]:
        """Those of all the items that are to be audited, where it takes the model to say which."""
        return items

    def fitted_words(self) -> list[str]:
        """The lines that a mitigation may learn from."""
        return []

    def prepare(self, items: list[Item], lend: Lender) -> list[Item]:
        return items

    def run(self, model: Model, items: list[Item]) -> DataFrame:
        raise NotImplementedError

    def finish(self, records: DataFrame, lend: Lender) -> DataFrame:
        """Work on all the records that needs another model, such as reading unparsed replies."""
        return records

    def training(self, train: list[Item], validation: list[Item]) -> Training:
        raise InputError(f"{type(self).__name__} has nothing to learn from. Choose another mitigation.")

    def _about(self) -> dict[str, str]:
        """The `topic` and the `question` that head a result."""
        return {}

    def cautions(self, info: ModelInfo, items: list[Item]) -> list[str]:
        """What the user should know about these items before trusting the result."""
        return []
