"""Penalised linear models, for any outcome's loss."""

import numpy as np
import scipy

from coverslip.outcomes.outcome import Loss

_TYPICAL_CURVATURE = 0.3  # Of a loss, per sample. It only speeds the search.


def fit_linear(loss: Loss, features: np.ndarray, width: int, penalty: float | np.ndarray) -> np.ndarray:
    """The features × `width` coefficients that minimise `loss` plus `penalty` × ½ their squares."""
    penalty = np.broadcast_to(penalty, features.shape[1])[:, None]
    step = 1 / np.sqrt(_TYPICAL_CURVATURE * (features**2).sum(0)[:, None] + penalty + 1e-12)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(-1, width) * step
        value, gradient = loss(features @ coefficients)
        pull = penalty * coefficients
        return value + (pull * coefficients).sum() / 2, ((features.T @ gradient + pull) * step).ravel()

    found = scipy.optimize.minimize(objective, np.zeros(features.shape[1] * width), jac=True, method="L-BFGS-B")
    return found.x.reshape(-1, width) * step


def fit_weights(
    loss: Loss, scores: np.ndarray, prior: float | np.ndarray = 0.0, spread: float | np.ndarray = 1.0
) -> tuple[np.ndarray, float]:
    """Weights for models × samples × width scores, with a normal prior, and the penalised loss that they reach.

    No weight is negative: a model that scores worse than chance is ignored, never turned upside down.
    """

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(np.tensordot(weights, scores, 1))
        away = (weights - prior) / spread
        return value + away @ away / 2, np.tensordot(scores, gradient, 2) + away / spread

    start = np.zeros(len(scores)) + prior
    found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(scores))
    return found.x, float(found.fun)
