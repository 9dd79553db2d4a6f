"""Numbers and conclusions in plain words."""

import math
from collections.abc import Mapping
from typing import Any

_METRICS = {"c_index": "C-index", "uno_c": "Uno’s c-index", "auc": "AUC at", "brier": "Brier score at"}


def metric_name(metric: str) -> str:
    kind, _, horizon = metric.rpartition("_")
    return _METRICS.get(metric) or f"{_METRICS[kind]} {horizon}"


def interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    return "undefined" if math.isnan(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def p_value(p: float) -> str:
    return "undefined" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def reading(low: float, high: float, null: float = 0.0) -> str:
    """An interval that spans the null is inconclusive, which is not the same as no effect."""
    return "better" if low > null else "worse" if high < null else "inconclusive"


def headline(row: Mapping[Any, Any]) -> str:
    opening = {
        "better": "The slides predict survival",
        "worse": "The slides rank patients worse than chance, so the model should not be used",
        "inconclusive": "Whether the slides predict survival is inconclusive",
    }[reading(row["low"], row["high"], 0.5)]
    limits = f"{row['low']:.3f} to {row['high']:.3f}"
    return f"{opening}: c-index {row['value']:.3f} (95% interval {limits}), where 0.5 is chance."


def added_value(row: Mapping[Any, Any] | None) -> str:
    if row is None:
        return "Whether they add to clinical data was not tested, since the study names no covariates."
    opening = {
        "better": "The slides add to the clinical data",
        "worse": "Adding the slides makes the clinical model worse",
        "inconclusive": "Whether the slides add to the clinical data is inconclusive",
    }[reading(row["low"], row["high"])]
    return (
        f"{opening}: with them, the c-index changes by {interval(row['difference'], row['low'], row['high'], '+.3f')}."
    )
