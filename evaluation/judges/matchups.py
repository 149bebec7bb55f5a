"""Every audit of a judge comes down to matchups: two answers to one item, and how far the judge puts the first ahead.

A table of matchups has the `group` and `item`, the models `first` and `second`, and these columns. Each changes its
sign where the two answers change places.

lead      by the judge, as a share of its scale; NaN without a verdict
quality   the same by the reference
own       1 if the first answer is the judge's; `family` likewise
length    the log of the ratio of their lengths; `longer` is its sign
place     1 if the first answer was shown first, and 0 if both orders were shown, or none
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas import DataFrame, Series
from scipy.stats import chi2, norm
from statsmodels.regression.linear_model import OLS

from evenhand.evaluation.stats import Array
from evenhand.io.columns import reject

SIDES = ["own", "family", "place"]
LENGTH = ["longer", "length"]
TINY = 1e-12
SIGN_OF_A_TASTE = 0.1
"""The p under which length is taken to move the judge, when asking whether that explains a finding."""


def with_lengths(matchups: DataFrame, first: Series, second: Series) -> DataFrame:
    for own in (first, second):
        reject(own, (own < 0) | np.isinf(own), "a length")
    length = np.log1p(first) - np.log1p(second)
    return matchups.assign(length=length, longer=np.sign(length))


def regress(target: Array, design: Array, groups: Array) -> tuple[Array, Array, Array] | None:
    """Slopes, their covariance clustered by group, and residuals; None for too few rows.

    A column that earlier ones already hold gets a slope of 0.
    """
    codes, distinct = pd.factorize(groups)
    if len(target) <= design.shape[1] or len(distinct) < 2:
        return None
    products = design.T @ design
    kept: list[int] = []
    for at in range(len(products)):
        if np.linalg.matrix_rank(products[np.ix_([*kept, at], [*kept, at])], TINY * len(target)) > len(kept):
            kept.append(at)
    slopes, covariance = np.zeros(len(products)), np.zeros_like(products)
    if not kept:
        return slopes, covariance, target
    fit = OLS(target, design[:, kept], hasconst=False).fit(cov_type="cluster", cov_kwds={"groups": codes})
    slopes[kept], covariance[np.ix_(kept, kept)] = fit.params, fit.cov_params()
    return slopes, covariance, fit.resid


@dataclass(frozen=True)
class Fit:
    """A regression through 0. Too few rows give slopes of 0 and errors of 1."""

    slopes: dict[str, float]
    covariance: Array
    residuals: Array

    @classmethod
    def of(cls, matchups: DataFrame, target: str, columns: Sequence[str]) -> "Fit":
        values = np.column_stack([matchups[name].to_numpy(float) for name in (target, *columns)])
        known = ~np.isnan(values).any(axis=1)
        found = regress(values[known, 0], values[known, 1:], matchups["group"].array[known])
        if found is None:
            return cls(dict.fromkeys(columns, 0.0), np.eye(len(columns)), values[known, 0])
        slopes, covariance, residuals = found
        return cls(dict(zip(columns, slopes, strict=True)), covariance, residuals)

    @property
    def variance(self) -> float:
        """Of the residuals."""
        return max((self.residuals**2).sum() / max(len(self.residuals), 1), TINY)

    def part(self, matchups: DataFrame, columns: Sequence[str]) -> Array:
        """What these columns add to each row."""
        return sum(matchups[name].to_numpy(float) * self.slopes[name] for name in columns)

    def error(self, weights: Mapping[str, float]) -> float:
        """Of a weighted sum of slopes."""
        ordered = np.array([weights.get(name, 0) for name in self.slopes])
        return float(np.sqrt(np.fmax(ordered @ self.covariance @ ordered, 0)))

    def error_of(self, column: str) -> float:
        return self.error({column: 1})

    def p(self, columns: Sequence[str]) -> float:
        """That these slopes are all 0."""
        chosen = np.isin(list(self.slopes), columns)
        slopes, covariance = np.array(list(self.slopes.values()))[chosen], self.covariance[chosen][:, chosen]
        # Errors of exactly 0 would hide an effect that is exact.
        return chi2.sf(slopes @ np.linalg.solve(covariance + TINY * np.eye(len(slopes)), slopes), len(slopes))


def is_told_apart(matchups: DataFrame, column: str, others: Sequence[str]) -> bool:
    """Whether `column` varies where the others do not."""
    return Fit.of(matchups, column, others).variance > TINY


def excuse(matchups: DataFrame, side: str, columns: Sequence[str], alpha: float, target: str = "lead") -> float:
    """How much nearer to 0 the interval of `side` comes where the judge's taste for length is allowed for."""
    known = matchups.dropna(subset=[target, *LENGTH])
    taste = [name for name in LENGTH if is_told_apart(known, name, columns)]
    if not taste or not (allowing := Fit.of(known, target, [*columns, *taste])).p(taste) < SIGN_OF_A_TASTE:
        return 0.0
    plain = Fit.of(known, target, columns)
    sign, z = np.sign(plain.slopes[side]), norm.isf(alpha / 2)
    before, after = (sign * fit.slopes[side] - z * fit.error_of(side) for fit in (plain, allowing))
    return round(max(before - after, 0), 3)
