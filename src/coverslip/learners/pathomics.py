"""A ridge model on each sample's mean pathomic features."""

import dataclasses
from functools import partial

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.cache import cache
from coverslip.learners.guidance import training_loss
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.tabular import fit_ridge, fit_scaling, predict_ridge, scaled
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.pathomics import dictionary, slide_vector
from coverslip.runtime.progress import report_progress

_PRIOR = {0.2: 0.25, 0.6: 0.45, 2.0: 0.2, 8.0: 0.07, 32.0: 0.03}
"""With far more columns than events: how far to believe each variance of the log-hazard or logit."""


def fit(model: Model, training: Training) -> Fit:
    table = sample_table(model, training.samples)
    scaling = fit_scaling(table)
    # Each family has an equal say, or the 10,920 diversity features would drown the handful of cell densities.
    _, family = np.unique([feature.family for feature in dictionary()], return_inverse=True)
    balance = np.bincount(family, scaling["gain"] > 0).clip(1)[family] ** -0.5
    found = fit_ridge(scaled(table, scaling) * balance, training, _PRIOR, partial(training_loss, model, training))
    return dataclasses.replace(found, state=found.state | scaling | {"balance": balance})


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    return predict_ridge(state, scaled(sample_table(model, samples), state) * state["balance"])


def sample_table(model: Model, samples: Samples) -> np.ndarray:
    representative = model.settings["representative"]
    cache.hold(("pathomics", representative))
    return np.stack([cache.get(bag.key, partial(_row, bag, representative)) for bag in samples.bags[model.features]])


def _row(bag: Bag, representative: bool) -> np.ndarray:
    report_progress(0)
    return slide_vector(bag.load(), representative=representative)
