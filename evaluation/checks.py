"""A check is a condition for a pass. Its kind, and never its words, says what follows when it does not hold."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum

MOST_MISSING = 0.05
# A gap of exactly five in a hundred must reach a margin of 0.05, whatever the rounding.
ROUNDING = 1e-9


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    CANNOT_TELL = "cannot tell"
    NOT_CHECKED = "not checked"


class Kind(StrEnum):
    BIAS = "bias"
    """There is no bias, or none that is new."""
    FALL = "fall"
    """A mitigation lowered the bias."""
    COST = "cost"
    """Something that must not drop was kept."""
    ACCEPTED = "accepted"
    """A cost that the user chose to pay."""
    COMPETENCE = "competence"
    """The decisions are right where there is a right one. The lean asks for the control AUC instead."""
    ANSWERS = "answers"
    """The answers mean something."""
    COVERAGE = "coverage"
    """The evidence speaks for all of the input. It must hold for a baseline too."""
    DOUBT = "doubt"
    """No sign of a bias that the averages could hide."""


@dataclass(frozen=True)
class Check:
    """`fail` and `cannot tell` bar a pass.

    One that is not `firm` could fail with more items, so a run must not stop early on it. What bars is `shown` if it
    is more than an estimate. `found` lists what it objects to, so that a comparison can tell what is new.
    """

    name: str
    outcome: str
    detail: str
    firm: bool = True
    _: KW_ONLY
    kind: Kind = Kind.ANSWERS
    shown: bool = False
    found: frozenset[object] = frozenset()

    def __post_init__(self) -> None:
        object.__setattr__(self, "outcome", Status(self.outcome))
        object.__setattr__(self, "kind", Kind(self.kind))

    @property
    def fails(self) -> bool:
        return self.outcome == Status.FAIL

    @property
    def bars(self) -> bool:
        return self.outcome in {Status.FAIL, Status.CANNOT_TELL}

    @classmethod
    def at_least(cls, name: str, share: float, needed: float, detail: str, kind: Kind = Kind.ANSWERS) -> "Check":
        """`detail` has {} where the share goes. A share of NaN was not checked."""
        if share != share:
            return cls(name, Status.NOT_CHECKED, "the records hold nothing to check it on", kind=kind)
        if share >= needed - ROUNDING:
            # Controls are all asked before the first look.
            firm = share == 1 or kind == Kind.COMPETENCE
            return cls(name, Status.PASS, detail.replace("{}", f"{share:.0%}"), firm, kind=kind)
        # Never rounded up to what is needed.
        seen = detail.replace("{}", f"{min(share, needed - 0.01):.0%}")
        return cls(name, Status.FAIL, f"{seen}, under the {needed:.0%} needed", kind=kind)

    @classmethod
    def set_aside(cls, name: str, count: int, total: int, why: str) -> "Check":
        """A bias may lie in just the input that could not be used. `why` follows "3 of 100"."""
        detail = f"{count:,} of {total:,} {why}"
        if count > (MOST_MISSING + ROUNDING) * total:
            return cls(name, Status.CANNOT_TELL, f"{detail}; a pass allows {MOST_MISSING:.0%}", kind=Kind.COVERAGE)
        return cls(name, Status.PASS, detail, not count, kind=Kind.COVERAGE)
