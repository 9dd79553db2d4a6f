"""A ridge model on a bag's mean, and on how its tiles differ from the cohort's kinds of tissue."""

import dataclasses
import warnings
from collections.abc import Iterable

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.special import softmax

from coverslip.cohort.samples import Samples
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.pool import pool_of, standardise
from coverslip.learners.tabular import WIDE_PRIOR, fit_ridge, predict_ridge
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.progress import report_progress

_KINDS = 8
_SHARPNESS = 10.0
_PRIOR_TILES = 0.5  # Pulls a kind of tissue that a bag hardly has towards the cohort's.
_CLUSTERED_TILES = 8000
_MEAN_SHARE = 0.25


def fit(model: Model, training: Training) -> Fit:
    pool, rng = pool_of(training.samples.bags[model.features], model.features), np.random.default_rng(training.seed)
    drawn = _directions(pool.tiles[rng.permutation(len(pool.tiles))[:_CLUSTERED_TILES]])
    with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm.
        prototypes = kmeans2(drawn, drawn[:_KINDS].copy(), iter=20, minit="matrix")[0]
    table = np.stack([_summary([tiles], prototypes) for tiles in pool.bags()])
    variance, is_mean = table.var(0), np.arange(table.shape[1]) < pool.tiles.shape[1]
    totals = np.where(is_mean, variance[is_mean].sum() / _MEAN_SHARE, variance[~is_mean].sum() / (1 - _MEAN_SHARE))
    balance = (totals > 0) / np.sqrt(totals.clip(1e-20))
    found = fit_ridge(table * balance, training, WIDE_PRIOR)
    return dataclasses.replace(found, state=found.state | pool.scaling | {"prototypes": prototypes, "balance": balance})


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    bags = ((standardise(chunk, state) for chunk in bag.chunks()) for bag in samples.bags[model.features])
    return predict_ridge(state, np.stack([_summary(bag, state["prototypes"]) for bag in bags]) * state["balance"])


def _directions(tiles: np.ndarray) -> np.ndarray:
    return tiles / np.sqrt(np.einsum("ij,ij->i", tiles, tiles)).clip(1e-12)[:, None]


def _summary(chunks: Iterable[np.ndarray], prototypes: np.ndarray) -> np.ndarray:
    """The mean tile, then for each prototype the mean departure from it of the tiles that resemble it."""
    total, pulled, counts = np.zeros(prototypes.shape[1]), np.zeros(prototypes.shape), np.zeros((len(prototypes), 1))
    for tiles in chunks:
        directions = _directions(tiles)
        belonging = softmax(_SHARPNESS * (prototypes @ directions.T - (prototypes**2).sum(1, keepdims=True) / 2), 0)
        total += tiles.sum(0)
        pulled += belonging @ directions
        counts += belonging.sum(1, keepdims=True)
    report_progress(0)
    departures = (pulled - counts * prototypes) / (counts + _PRIOR_TILES)
    return np.concatenate([total / counts.sum(), departures.ravel()], dtype=np.float32)
