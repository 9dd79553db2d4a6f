"""A ridge model on each sample's mean pathomic features."""

import dataclasses
from functools import partial

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.cache import cache
from coverslip.learners.guidance import training_loss
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.tabular import WIDE_PRIOR, fit_ridge, fit_scaling, predict_ridge, scaled
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.pathomics import dictionary, representative_tiles, slide_vector
from coverslip.runtime.progress import report_progress


def fit(model: Model, training: Training) -> Fit:
    table = sample_table(model, training.samples)
    scaling = fit_scaling(table)
    # Each family has an equal say, or the 10,920 diversity features would drown the handful of cell densities.
    _, family = np.unique([feature.family for feature in dictionary()], return_inverse=True)
    balance = np.bincount(family, scaling["gain"] > 0).clip(1)[family] ** -0.5
    found = fit_ridge(scaled(table, scaling) * balance, training, WIDE_PRIOR, partial(training_loss, model, training))
    return dataclasses.replace(found, state=found.state | scaling | {"balance": balance})


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    return predict_ridge(state, scaled(sample_table(model, samples), state) * state["balance"])


def explain(model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
    evidence = [predict_ridge(state, scaled(chunk, state) * state["balance"]) for chunk in bag.chunks()]
    counted = np.zeros((bag.tiles, target.width))
    counted[representative_tiles(bag.load()) if model.settings["representative"] else slice(None)] = 1
    return counted / counted.sum(0).clip(1), np.concatenate(evidence)


def sample_table(model: Model, samples: Samples) -> np.ndarray:
    representative = model.settings["representative"]
    cache.hold(("pathomics", representative))
    return np.stack([cache.get(bag.key, partial(_row, bag, representative)) for bag in samples.bags[model.features]])


def _row(bag: Bag, representative: bool) -> np.ndarray:
    report_progress(0)
    return slide_vector(bag.load(), representative=representative)
