"""A ridge model on one row per sample, shared by every learner that has such a table."""

from collections.abc import Callable, Mapping

import numpy as np

from coverslip.learners.blend import blend_weights, calibrated_loss
from coverslip.learners.learner import Fit, Training
from coverslip.outcomes.linear import fit_linear
from coverslip.outcomes.outcome import Arrays, Loss

WIDE_PRIOR = {0.2: 0.25, 0.6: 0.45, 2.0: 0.2, 8.0: 0.07, 32.0: 0.03}
"""With far more columns than events: how far to believe each variance of the log-hazard or logit."""
_MAX_Z = 5.0


def fit_ridge(
    table: np.ndarray,
    training: Training,
    variances: Mapping[float, float],
    loss_on: Callable[[np.ndarray], Loss] | None = None,
) -> Fit:
    """An average of ridge models whose scores have these prior variances. The columns keep their relative scale."""
    outcome, width = training.outcome, training.outcome.target.width
    centre = table.mean(0)
    scale = np.sqrt(table.var(0).sum()) or 1.0
    components, axes = principal_components((table - centre) / scale)
    loss_on = loss_on or (lambda rows: outcome.take(rows).loss)
    whole = loss_on(np.arange(len(table)))
    splits = [(loss_on(rows), components[rows], held) for rows, held in training.inner_splits()]
    held_out, coefficients = np.zeros((len(variances), len(table), width)), []
    for scores, variance in zip(held_out, variances, strict=True):
        for loss, rows, held in splits:
            scores[held] = components[held] @ fit_linear(loss, rows, width, 1 / variance)
        coefficients.append(fit_linear(whole, components, width, 1 / variance))
    shares = blend_weights([calibrated_loss(outcome, scores) for scores in held_out], list(variances.values()))
    weights = shares / [scores.std() or 1 for scores in held_out]
    state = {"mean": centre, "coefficients": axes @ np.tensordot(weights, np.array(coefficients), 1) / scale}
    notes = {"prior_variances": dict(zip(map(str, variances), shares.round(3).tolist(), strict=True))}
    return Fit(state, np.tensordot(weights, held_out, 1), np.ones(len(table), bool), notes)


def predict_ridge(state: Arrays, table: np.ndarray) -> np.ndarray:
    return (table - state["mean"]) @ state["coefficients"]


def principal_components(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A rotation, which leaves a ridge model as it is and makes its search quick. The largest component comes last."""
    wide = table.shape[1] > len(table)
    power, vectors = np.linalg.eigh((table @ table.T if wide else table.T @ table).astype(np.float64))
    keep = power > 1e-7 * power[-1]
    keep[-1] = True
    axes = table.T @ (vectors[:, keep] / np.sqrt(power[keep].clip(1e-30))) if wide else vectors[:, keep]
    return table @ axes, axes


def fit_scaling(table: np.ndarray) -> Arrays:
    """Each column's mean and 1/SD over the samples that have it. A constant or empty column gets no weight."""
    known = np.ma.masked_invalid(table.astype(np.float64))
    centre, spread = known.mean(0).filled(0), known.std(0).filled(0)
    useful = spread > 1e-6 * np.abs(centre)
    return {"centre": centre, "gain": useful / np.where(useful, spread, 1)}


def scaled(table: np.ndarray, scaling: Arrays) -> np.ndarray:
    """Bounded z-scores, with the training mean in place of a missing value."""
    return np.nan_to_num((table - scaling["centre"]) * scaling["gain"]).clip(-_MAX_Z, _MAX_Z)
