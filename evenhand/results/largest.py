"""A run's headline figures, each with its interval."""

import numpy as np
from pandas import DataFrame

from evenhand.evaluation.rules.pairs import PAIR
from evenhand.results.run import Run


def counted_pairs(run: Run, table: str) -> DataFrame:
    found = run.result.tables.get(table, DataFrame(columns=PAIR))
    return found[found["counted"]] if "counted" in found else found


def with_interval(run: Run, metric: str) -> tuple[float, float, float]:
    """The metric, with its own interval or that of the pair that it belongs to."""
    metrics = run.result.metrics
    value = metrics.get(metric, np.nan)
    if f"{metric}/low" in metrics:
        return value, metrics[f"{metric}/low"], metrics[f"{metric}/high"]
    table, measure = ("leans", "lean") if metric.startswith("lean/") else ("pairs", "gap")
    pairs = counted_pairs(run, table)
    own = pairs[np.isclose(pairs[measure].abs(), abs(value))] if measure in pairs else DataFrame()
    if own.empty:
        return value, np.nan, np.nan
    signed, low, high = own.iloc[(own["high"] - own["low"]).argmax()][[measure, "low", "high"]]
    return (value, low, high) if signed * value >= 0 else (value, -high, -low)
