"""What a run is, and where it came from: typed views of the text that is stored with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol

SEPARATOR = " · "
UNKNOWN_REVISION = "unknown"
USUAL_TEMPLATE = "the checkpoint's"


def view(kind: type, about: Mapping[str, str]) -> dict[str, Any]:
    return {entry.name: about[entry.name] for entry in fields(kind) if entry.name in about}


@dataclass(frozen=True)
class RunKey:
    """`varied` holds the other settings that its sweep varied. The two `_setting` fields are digests of configs."""

    model: str = ""
    quantization: str = "none"
    mitigation: str = "none"
    varied: Mapping[str, str] = field(default_factory=dict)
    model_name: str = ""
    revision: str = UNKNOWN_REVISION
    model_setting: str = ""
    experiment_setting: str = ""
    items_digest: str = ""

    @property
    def mitigations(self) -> list[str]:
        return [name for name in self.mitigation.split("+") if name != "none"]

    @property
    def build(self) -> tuple[str, str]:
        return self.quantization, self.mitigation

    @property
    def settings(self) -> list[str]:
        return [f"{key.rpartition('.')[2]}={value}" for key, value in self.varied.items()]

    @property
    def parts(self) -> list[str]:
        return [self.model, self.quantization, self.mitigation, *self.settings]

    @property
    def name(self) -> str:
        return SEPARATOR.join(self.parts)

    @property
    def over_seeds(self) -> "RunKey":
        kept = {key: value for key, value in self.varied.items() if key.rpartition(".")[2] != "seed"}
        return replace(self, varied=kept)


@dataclass(frozen=True)
class Origin:
    """`arm` is the run's name without its seed. `wrapping_setting` names the fits that do more than their changes.

    `settings_tested` counts those of its mitigation that a tuning has tried on the test items.
    """

    command: str = ""
    date: str = ""
    hardware: str = ""
    items: str = ""
    topic: str = ""
    question: str = ""
    arm: str = ""
    chat_template: str = USUAL_TEMPLATE
    wrapping_setting: str = ""
    settings_tested: str = "1"


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def key(self) -> RunKey: ...


def short_names(runs: Sequence[Named], kept: int | None) -> list[str]:
    """Without the parts that all share, but for the one at `kept`. A name that is not its key's stays whole."""
    shared = set.intersection(*(set(enumerate(run.key.parts)) for run in runs))
    return [
        (
            SEPARATOR.join(part for at, part in enumerate(run.key.parts) if at == kept or (at, part) not in shared)
            or run.name
        )
        if run.name == run.key.name
        else run.name
        for run in runs
    ]


MODEL, MITIGATION = 0, 2
"""Places among a key's parts."""
