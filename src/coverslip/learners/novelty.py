"""How unlike the training samples a sample is. A score above 1 marks it as unfamiliar.

The measure is the Mahalanobis distance of the bag's mean, under a probabilistic PCA. That keeps only directions and
spreads, and no patient's own features.
"""

import numpy as np

from coverslip.cohort.samples import Samples
from coverslip.learners.learner import PATHOMICS, Fit, Model, Training
from coverslip.learners.pool import sampled
from coverslip.learners.tabular import fit_scaling, principal_components, scaled
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.progress import report_progress

FALSE_ALARMS = 0.01
"""The share of samples like the training ones that each feature set flags."""
_COMPONENTS, _TILES = 32, 256


def fit(model: Model, training: Training) -> Fit:
    table = _table(model, training.samples)
    distances = np.zeros(len(table))
    for rows, held in training.inner_splits():
        distances[held] = _distances(_shape_of(table[rows]), table[held])
    limit = np.quantile(distances, 1 - FALSE_ALARMS, method="higher") or 1.0
    return Fit(_shape_of(table) | {"limit": np.array([limit])}, distances[:, None] / limit, np.ones(len(table), bool))


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    return _distances(state, _table(model, samples))[:, None] / state["limit"]


def _table(model: Model, samples: Samples) -> np.ndarray:
    if model.features == PATHOMICS:
        from coverslip.learners.pathomics import sample_table

        return sample_table(model, samples)
    rows = []
    for bag in samples.bags[model.features]:
        rows.append(sampled(bag, _TILES).mean(0))
        report_progress(0)
    return np.array(rows)


def _shape_of(table: np.ndarray) -> Arrays:
    scaling = fit_scaling(table)
    table = scaled(table, scaling)
    count = max(1, min(_COMPONENTS, len(table) // 4, table.shape[1] // 2))
    components, axes = (own[:, -count:] for own in principal_components(table))
    rest = max(1e-3, (np.square(table).sum(1).mean() - np.square(components).sum(1).mean()) / table.shape[1])
    variances = np.r_[np.square(components).mean(0).clip(rest), rest]
    return scaling | {"axes": axes.astype(np.float32), "variances": variances}


def _distances(state: Arrays, table: np.ndarray) -> np.ndarray:
    table = scaled(table, state)
    along = np.square(table @ state["axes"])
    return np.c_[along, np.square(table).sum(1) - along.sum(1)] @ (1 / state["variances"])
