"""Discrimination and accuracy under censoring.

Each takes `weights`, resamples × patients, and gives one value per resample, so that a bootstrap is a matrix product.
"""

from collections.abc import Callable

import numpy as np

from coverslip.outcomes.arithmetic import ratio
from coverslip.outcomes.survival.risk_sets import RiskSets, Steps

TIED_RISK = 1e-8
_BLOCK = 512


def harrell_c(time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _concordance(event.astype(float), _outlives(time, event), risk, weights)


def harrell_chance_variance(sets: RiskSets) -> float:
    """For risks in random order. Each pair has variance 1/4, and two pairs that share a patient covary by ±1/12."""
    outlived_by = sets.event * (sets.at_risk - sets.events)[sets.step]
    outlives = np.cumsum(sets.events)[sets.step] - sets.event * sets.events[sets.step]
    pairs = outlived_by.sum()
    return float((np.square(outlived_by - outlives).sum() + pairs) / (12 * pairs**2)) if pairs else np.nan


def uno_c(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray, followed: Steps, until: float
) -> np.ndarray:
    """Concordance up to `until`, weighted so that it does not depend on the pattern of censoring."""
    return _concordance(_inverse(event & (time < until), followed(time)) ** 2, _outlives(time, event), risk, weights)


def auc_at(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray, followed: Steps, horizon: float
) -> np.ndarray:
    """How well risk separates those who had the event by `horizon` from those who outlived it."""
    cases = _inverse(event & (time <= horizon), followed(time))
    return _concordance(cases, lambda rows: np.tile(time > horizon, (len(rows), 1)), risk, weights)


def brier_at(
    time: np.ndarray, event: np.ndarray, survival: np.ndarray, weights: np.ndarray, followed: Steps, horizon: float
) -> np.ndarray:
    cases, controls = _inverse(event & (time <= horizon), followed(time)), _inverse(time > horizon, followed(horizon))
    return ratio(weights @ (cases * survival**2 + controls * (1 - survival) ** 2), weights.sum(1))


def _outlives(time: np.ndarray, event: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Who is known to outlive each case. Someone censored at the time of a death does; simultaneous deaths do not."""
    return lambda rows: (time > time[rows, None]) | ((time == time[rows, None]) & ~event)


def _concordance(
    cases: np.ndarray, controls: Callable[[np.ndarray], np.ndarray], risk: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    right, total = np.zeros((2, len(weights)))
    every = np.flatnonzero(cases)
    for start in range(0, len(every), _BLOCK):
        rows = every[start : start + _BLOCK]
        pairs, gap = controls(rows), risk[rows, None] - risk
        credit = np.where(np.abs(gap) <= TIED_RISK, 0.5, gap > 0)
        drawn = weights[:, rows] * cases[rows]
        right += (drawn * (weights @ (pairs * credit).T)).sum(1)
        total += (drawn * (weights @ pairs.T)).sum(1)
    return ratio(right, total)


def _inverse(counted: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return counted / np.where(chance > 0, chance, np.inf)
