"""Whether predicted chances can be believed, and whether acting on them would help."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import scipy

from coverslip.evaluation.scoring import Estimate
from coverslip.outcomes.arithmetic import Z_95
from coverslip.outcomes.outcome import Outcome

EVERYONE = "act on everyone"
_THRESHOLDS = np.arange(2, 91, 2) / 100
_PATIENTS_PER_BIN, _MAX_BINS = 40, 5

Rate = Callable[[np.ndarray], tuple[float, float, float]]
"""From rows to the share of them in whom the thing happened, and its 95% limits."""


def calibration_bins(chances: np.ndarray, rate: Rate, most: int = _MAX_BINS) -> pd.DataFrame:
    """Predicted and observed rates in equal groups by prediction."""
    order = np.argsort(chances, kind="stable")[: np.isfinite(chances).sum()]
    groups = np.array_split(order, np.clip(len(order) // _PATIENTS_PER_BIN, 2, most))
    rows = [(len(own), chances[own].mean(), *rate(own)) for own in groups if len(own)]
    return pd.DataFrame(rows, columns=["n", "predicted", "observed", "low", "high"], dtype=float)


def net_benefit(by_model: Mapping[str, np.ndarray], rate: Rate) -> pd.DataFrame:
    """Vickers and Elkin's decision curves: true positives per sample, less false ones at the threshold's odds."""
    rows = []
    for model, chances in {**by_model, EVERYONE: np.ones(len(next(iter(by_model.values()))))}.items():
        for threshold in _THRESHOLDS:
            flagged = np.flatnonzero(chances >= threshold)
            gain = (rate(flagged)[0] - threshold) / (1 - threshold) if len(flagged) else 0.0
            rows.append((model, threshold, gain * len(flagged) / len(chances)))
    return pd.DataFrame(rows, columns=["model", "threshold", "net_benefit"])


def observed_over_expected(chances: np.ndarray, rate: Rate) -> Estimate:
    rows = np.flatnonzero(np.isfinite(chances))
    return Estimate(*(np.array(rate(rows)) / chances[rows].mean() if len(rows) else np.full(3, np.nan)).tolist())


def calibration_slope(outcome: Outcome, log_odds: np.ndarray) -> Estimate:
    """What the log-hazards or log-odds should be multiplied by. Below 1, the model is too sure of itself."""
    scale = outcome.target.contrast(log_odds - log_odds.mean(0)).std()
    if not scale > 0:
        return Estimate(np.nan, np.nan, np.nan)
    scores, step = log_odds / scale, 1e-3
    slope = scipy.optimize.minimize_scalar(
        lambda own: outcome.loss(own * scores)[0], bounds=(-20, 20), method="bounded"
    ).x
    above, below = ((outcome.loss((slope + own) * scores)[1] * scores).sum() for own in (step, -step))
    error = max((above - below) / (2 * step), 1e-12) ** -0.5
    return Estimate(*((slope + Z_95 * error * np.array([0, -1, 1])) / scale).tolist())
