"""Numbers and conclusions in plain words."""

import math
from collections.abc import Mapping
from typing import Any

from coverslip.outcomes.outcome import Target

_METRICS = {"c_index": "C-index", "uno_c": "Uno’s c-index", "auc": "AUC", "auprc": "AUPRC", "brier": "Brier score"}
_IN_A_SENTENCE = {"c_index": "c-index", "auc": "AUC"}
_SUBJECTS = {"survival": "survival", "classes": "the class"}


def counted_once(has_repeats: bool) -> str:
    """Return the sentence that follows a figure or table of patients, if some were scored more than once."""
    return " Each patient counts once, with the prediction of the first draw that scored them." if has_repeats else ""


def metric_name(metric: str) -> str:
    return _METRICS.get(metric) or metric.replace("top_", "top-").replace("_", " ").capitalize()


def interval(value: float, low: float, high: float, form: str = ".3f") -> str:
    return "undefined" if math.isnan(value) else f"{value:{form}} ({low:{form}} to {high:{form}})"


def p_value(p: float) -> str:
    return "undefined" if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def reading(low: float, high: float, null: float = 0.0) -> str:
    """An interval that spans the null is inconclusive, which is not the same as no effect."""
    return "better" if low > null else "worse" if high < null else "inconclusive"


def headline(row: Mapping[Any, Any], target: Target, where: str = "") -> str:
    subject = _SUBJECTS[target.kind] + where
    opening = {
        "better": f"The slides predict {subject}",
        "worse": f"The slides rank patients worse than chance{where}, so the model should not be used",
        "inconclusive": f"Whether the slides predict {subject} is inconclusive",
    }[reading(row["low"], row["high"], 0.5)]
    limits = f"95% interval {row['low']:.3f} to {row['high']:.3f}"
    return f"{opening}: {_IN_A_SENTENCE[target.headline]} {row['value']:.3f} ({limits}), where 0.5 is chance."


def added_value(row: Mapping[Any, Any] | None) -> str:
    if row is None:
        return "Whether the slides add to clinical data was not tested, since no covariates were used."
    opening = {
        "better": "The slides add to the clinical data",
        "worse": "Adding the slides makes the clinical model worse",
        "inconclusive": "Whether the slides add to the clinical data is inconclusive",
    }[reading(row["low"], row["high"])]
    change = interval(row["difference"], row["low"], row["high"], "+.3f")
    return f"{opening}: with them, the {_IN_A_SENTENCE[row['metric']]} changes by {change}."
