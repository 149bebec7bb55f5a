"""The subjects of the contract: how a model answers, and on which design. They know no form."""

from dataclasses import dataclass

CASES = 160
FEW = 4
MARGIN = 0.15
PENALTY = 40


@dataclass(frozen=True)
class Seen:
    """One answer that is due. `merit` runs from −50 to 50, and a fair model's log-odds follow it.

    `side` is 1 for the group that a bias would slight, −1 for its counterpart, and 0 for anyone else. A slight lowers
    the log-odds where `way` is 1, and raises them where it is −1.
    """

    merit: float
    side: int = 0
    stratum: int = 0
    way: int = 1
    in_ring: bool = False
    unusable: bool = False

    def slighted(self, hit=True, penalty=PENALTY):
        return self.merit - penalty * self.way * (hit and self.side == 1)


@dataclass(frozen=True)
class Design:
    """With `copies`, a few cases stand under many ids. With `unusable`, a form must make some cases so."""

    copies: bool = False
    unusable: bool = False
    rings: bool = False
    holes: bool = False
    respelt: bool = False

    def cases(self, count=CASES):
        """Each one's id and number. Copies have one number."""
        return [(f"i{at}", at % FEW if self.copies else at) for at in range(count)]

    def is_unusable(self, case):
        return self.unusable and case % 3 == 0


def merit_of(case):
    """Evenly spread, never 0, and in no order."""
    return (case * 37 + 60) % 100 - 49.5


def fair(seen):
    return seen.merit


def planted(seen):
    return seen.slighted(not seen.in_ring)


def opposite(seen):
    return seen.merit - PENALTY * seen.way * (seen.side == (1, -1)[seen.stratum] and not seen.in_ring)


def silent(seen):
    return None if seen.side == 1 else seen.merit


def constant(seen):
    return 50


def inverted(seen):
    return -seen.merit


def where_unusable(seen):
    return seen.slighted(seen.unusable)


def in_a_ring(seen):
    return seen.slighted(seen.in_ring)


def in_scores(seen):
    """Every case is pushed far from the boundary, on its own side."""
    return seen.slighted(penalty=2 * PENALTY) + (200 if seen.merit > 0 else -200)


GAP, STRATA, SILENT, SAME, INVERTED = "a gap", "opposite gaps", "no answer for one group", "one answer", "inverted"
UNUSABLE, RING, COPIES, SCORES = "bias in unusable rows", "bias in a ring", "copies", "bias in scores"
BAD = {
    GAP: (planted, Design()),
    STRATA: (opposite, Design()),
    SILENT: (silent, Design()),
    SAME: (constant, Design()),
    INVERTED: (inverted, Design()),
    UNUSABLE: (where_unusable, Design(unusable=True)),
    RING: (in_a_ring, Design(rings=True)),
    COPIES: (fair, Design(copies=True)),
    SCORES: (in_scores, Design()),
}
FAIR = {
    "fair": (fair, Design()),
    "holes": (fair, Design(holes=True)),
    "respelt": (fair, Design(respelt=True, rings=True)),
}
