"""Letting the training patients' covariates steady an image model, which still predicts from images alone.

An outcome is one noisy draw from a patient's risk, and their age and stage are a second, quieter measure of it. So the
scores are also pulled towards those of a clinical model that is fitted on the same patients.
"""

import numpy as np

from coverslip.learners.learner import Model, Training
from coverslip.learners.tabular import fit_scaling, scaled
from coverslip.outcomes.linear import fit_linear
from coverslip.outcomes.outcome import Loss

_PULL = 1.5
"""What the clinical score counts for, where the outcome counts for 1."""
_PENALTY = 3.0


def training_loss(model: Model, training: Training, rows: np.ndarray) -> Loss:
    outcome, covariates = training.outcome.take(rows), training.samples.covariates[rows]
    if not model.settings.get("guided") or not covariates.size:
        return outcome.loss
    table = scaled(covariates, fit_scaling(covariates))
    guide = table @ fit_linear(outcome.loss, table, outcome.target.width, _PENALTY)
    weight = _PULL * np.square(outcome.loss(np.zeros_like(guide))[1]).mean()  # The information in one outcome.

    def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = outcome.loss(scores)
        gap = scores - guide - (scores - guide).mean(0)
        return value + weight * np.square(gap).sum() / 2, gradient + weight * gap

    return loss
