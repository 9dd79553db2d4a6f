"""The baseline: a lightly penalised linear model of the covariates."""

import dataclasses

import numpy as np

from coverslip.cohort.samples import Samples
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.tabular import fit_ridge, fit_scaling, predict_ridge, scaled
from coverslip.outcomes.outcome import Arrays, Target

_PRIOR = {0.25: 0.3, 1.0: 0.4, 8.0: 0.3}


def fit(model: Model, training: Training) -> Fit:
    scaling = fit_scaling(training.samples.covariates)
    found = fit_ridge(scaled(training.samples.covariates, scaling), training, _PRIOR)
    return dataclasses.replace(found, state=found.state | scaling)


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    return predict_ridge(state, scaled(samples.covariates, state))
