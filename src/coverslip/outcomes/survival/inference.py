"""Tests and effect sizes, stratified by fold because risks from different folds share no scale."""

from dataclasses import dataclass

import numpy as np
import scipy

from coverslip.outcomes.arithmetic import Z_95
from coverslip.outcomes.linear import fit_linear
from coverslip.outcomes.survival.outcome import Survival
from coverslip.outcomes.survival.risk_sets import RiskSets

_STEADYING = 1e-3  # A ridge too weak to move an estimate, which keeps a category without events finite.

Stratum = tuple[np.ndarray, RiskSets]


@dataclass(frozen=True)
class HazardRatio:
    ratio: float
    low: float
    high: float
    p: float
    p_proportional: float
    """Small if the ratio changes with time (Grambsch and Therneau's test, against the rank of time)."""


def _strata(outcome: Survival, folds: np.ndarray) -> list[Stratum]:
    rows = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    return [(inside, outcome.take(inside).risk_sets) for inside in rows]


def log_rank(outcome: Survival, group: np.ndarray, folds: np.ndarray) -> float:
    """The p-value for a difference between the patients in the boolean `group` and the rest."""
    excess = variance = 0.0
    for rows, sets in _strata(outcome, folds):
        share = sets.among_at_risk(group[rows]) / sets.at_risk
        excess += (sets.event & group[rows]).sum() - sets.events @ share
        variance += (sets.events * share * (1 - share)) @ ((sets.at_risk - sets.events) / (sets.at_risk - 1).clip(1))
    return float(scipy.special.chdtrc(1, excess**2 / variance)) if variance else np.nan


def hazard_ratios(outcome: Survival, covariates: np.ndarray, folds: np.ndarray) -> list[HazardRatio]:
    """One Cox model with every column of `covariates`, and the ratio for a unit of each."""
    strata = _strata(outcome, folds)
    scale = np.where(covariates.std(0) > 0, covariates.std(0), 1)
    x = (covariates - covariates.mean(0)) / scale

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 0.0, np.zeros_like(scores)
        for rows, sets in strata:
            part, gradient[rows] = sets.cox_loss(scores[rows])
            value += part
        return value, gradient

    beta = fit_linear(loss, x, 1, _STEADYING)[:, 0]
    information, residuals = _STEADYING * np.eye(len(beta)), np.zeros_like(x)
    for rows, sets in strata:
        part, residuals[rows] = _curvature_and_residuals(sets, x[rows], x[rows] @ beta)
        information += part
    covariance = np.linalg.inv(information)
    drift = _drift(outcome.time[outcome.event], residuals[outcome.event], covariance)
    errors = np.sqrt(np.diag(covariance))
    with np.errstate(over="ignore"):
        limits = np.exp((beta[:, None] + Z_95 * errors[:, None] * np.array([0, -1, 1])) / scale[:, None])
    columns = np.c_[limits, scipy.special.chdtrc(1, (beta / errors) ** 2), scipy.special.chdtrc(1, drift)]
    return [HazardRatio(*row) for row in columns.tolist()]


def _curvature_and_residuals(sets: RiskSets, x: np.ndarray, log_hazard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observed information, and Schoenfeld's residuals."""
    hazard = np.exp(log_hazard - log_hazard.max())
    total = sets.among_at_risk(hazard)
    means = np.stack([sets.among_at_risk(hazard * column) for column in x.T], 1) / total[:, None]
    expected = hazard * np.cumsum(sets.events / total)[sets.step]
    return (x.T * expected) @ x - (means.T * sets.events) @ means, x - means[sets.step]


def _drift(times: np.ndarray, residuals: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    ordered = np.sort(times)
    rank = (np.searchsorted(ordered, times, "left") + np.searchsorted(ordered, times, "right")) / 2
    rank -= rank.mean()
    return len(times) * (rank @ residuals @ covariance) ** 2 / (np.diag(covariance) * (rank @ rank or np.nan))
