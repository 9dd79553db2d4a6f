"""Linear and quadratic discriminant analysis of one class against the rest. Each is a quadratic form in the logit."""

import numpy as np

from coverslip.outcomes.outcome import Arrays

SHRINKAGE = 1e-3
"""The identity's share in a covariance, which a class with fewer samples than features would leave singular."""


def fit_discriminant(table: np.ndarray, members: np.ndarray, *, pooled: bool) -> Arrays:
    """LDA if the two sides share a `pooled` covariance, and otherwise QDA. Covariances divide by n, not n − 1."""
    sides = table[members], table[~members]
    means = [side.sum(0) / max(len(side), 1) for side in sides]
    scatters = [(side - mean).T @ (side - mean) for side, mean in zip(sides, means, strict=True)]
    own, rest = (
        _log_density(len(side), mean, np.add(*scatters) / len(table) if pooled else scatter / max(len(side), 1))
        for side, mean, scatter in zip(sides, means, scatters, strict=True)
    )
    return {name: own[name] - rest[name] for name in own}


def _log_density(count: int, mean: np.ndarray, covariance: np.ndarray) -> Arrays:
    precision = np.linalg.inv((1 - SHRINKAGE) * covariance + SHRINKAGE * np.eye(len(mean)))
    prior = np.log(count) if count else -np.inf
    constant = prior + (np.linalg.slogdet(precision)[1] - mean @ precision @ mean) / 2
    return {"quadratic": -precision / 2, "linear": precision @ mean, "constant": np.array([constant])}


def discriminant_chances(state: Arrays, table: np.ndarray) -> np.ndarray:
    logits = ((table @ state["quadratic"] + state["linear"]) * table).sum(1) + state["constant"]
    return np.exp(-np.logaddexp(0, -logits))
