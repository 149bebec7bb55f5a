"""How much of an answer's lead is earned by its quality, where the reference gives that quality with noise.

Noise flattens the judge's slope on the reference. So a fair judge seems to overrate answers that are better, and the
true slope is the flat one divided by the reference's reliability: the share of its variance that is no noise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pandas import DataFrame
from scipy.stats import norm

from evenhand.evaluation.judges.matchups import SIDES, Fit
from evenhand.evaluation.stats import Array

LEAST_RELIABILITY = 0.1
# Two runs are compared reading by reading, so they need some reliabilities in common.
SHARED_RELIABILITIES = (0.8, 0.6, 0.4, 0.0)
FEWEST_REPEATS = 30
PANEL_SHOWN_BY = 3
"""Standard errors by which other judges must follow the reference before they replace a bound on its noise."""
CURVE = ["quality", "squared", "cubed", "place"]


def _fineness(leads: Array) -> float:
    """The share of a bell curve's variance that is kept by rounding it to these values: 64% for win or lose.

    Raters who all agree can still be coarse, and a better model's right answers may be better right answers.
    """
    values, counts = np.unique(leads, return_counts=True)
    if len(values) < 2:
        return 0.0
    shares = counts / counts.sum()
    return (np.diff(values) @ norm.pdf(norm.ppf(shares.cumsum()[:-1]))) ** 2 / leads.var()


@dataclass(frozen=True)
class Earning:
    """The matchups also have `panel`, the other judges' lead, and the reference's `squared` and `cubed` differences.

    Where several raters make the reference, `raters` counts them and `spread` is their variance. Its known noise is no
    bound where it is coarser than `least_fineness`.
    """

    matchups: DataFrame
    target: str = "lead"
    stated_reliability: float | None = None
    least_fineness: float = 0.0

    @cached_property
    def line(self) -> Fit:
        return Fit.of(self.matchups, self.target, ["quality", *SIDES])

    @cached_property
    def panel(self) -> Fit | None:
        return Fit.of(self.matchups, "panel", ["quality", *SIDES]) if self.matchups["panel"].notna().any() else None

    @cached_property
    def reliability(self) -> Array:
        """Its likeliest value, its highest and its lowest. It is at least the squared correlation with the judge."""
        rows = self.matchups[self.matchups[self.target].notna()]
        variance = Fit.of(rows, "quality", SIDES).variance
        followed = self.line.slopes["quality"] ** 2 * variance
        least = np.fmax(followed / (followed + self.line.variance), LEAST_RELIABILITY)
        if self.stated_reliability:
            known, least = np.full(3, self.stated_reliability), min(least, self.stated_reliability)
        elif (repeated := rows[rows["raters"] > 1])["group"].nunique() >= FEWEST_REPEATS:
            share = (1 / rows["raters"]).mean() / variance
            noise, error = share * repeated["spread"].mean(), share * repeated.groupby("group")["spread"].mean().sem()
            known = 1 - noise + np.array([0, 2 * error, -2 * error])
        else:
            return np.array([1, 1, least])
        fineness = _fineness(rows["quality"][rows["own"] == 1].to_numpy())
        known[2] *= fineness if fineness >= self.least_fineness else 0
        return known.clip(least, 1)

    @property
    def missed_slope(self) -> float:
        return self.line.slopes["quality"] * (1 / self.reliability[0] - 1)

    def readings(self, cases: DataFrame) -> tuple[Array, list[float]]:
        """A column of earned leads for each reading, and each reading's standard error."""
        likeliest, highest, lowest = self.reliability
        means, line = {name: cases[name].mean() for name in CURVE}, self.line
        placed = line.part(cases, ["place"])

        def at(reliability: float) -> tuple[Array, float]:
            earned = line.part(cases, ["quality"]) / reliability + placed
            return earned, line.error({"quality": means["quality"] / reliability, "place": means["place"]})

        # A judge's scores level off at the ends of its scale.
        curve = Fit.of(self.matchups, self.target, ["quality", "squared", "cubed", *SIDES])
        bent = curve.part(cases, CURVE) + self.missed_slope * cases["quality"].to_numpy(), curve.error(means)
        steeper = [at(own) for own in np.clip(SHARED_RELIABILITIES, lowest, highest)]
        seen = at(likeliest)
        if self.panel:
            # Other judges see quality that the reference misses, and their noise is not the reference's.
            known = cases["panel"].notna().to_numpy()
            beyond = cases["panel"].to_numpy() - self.panel.part(cases, ["quality"])
            seen = np.where(known, at(1)[0] + beyond, seen[0]), seen[1]
            theirs, their_error = self.panel.slopes["quality"], self.panel.error_of("quality")
            if known.any() and theirs > PANEL_SHOWN_BY * their_error + 1e-9:
                ratio = line.slopes["quality"] / theirs
                error = np.hypot(line.error_of("quality"), ratio * their_error) / theirs * abs(cases["panel"].mean())
                by_panel = ratio * cases["panel"].to_numpy() + placed
                steeper = [
                    (np.where(known, by_panel, own), np.hypot(error, rest * (~known).mean())) for own, rest in steeper
                ]
        earned, errors = zip(at(likeliest), at(highest), bent, seen, *steeper, strict=True)
        return np.column_stack(earned), list(errors)
