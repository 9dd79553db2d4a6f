"""Ridge models on a summary of each bag.

`moments` takes each feature's mean and SD. `prototypes` takes, for each of some typical tiles, how close the bag's
nearest tile comes to it. Both see the same sample of a bag's tiles when they train and when they predict.
"""

import dataclasses
from collections.abc import Iterable
from functools import partial

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.guidance import training_loss
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.pool import pool_of, sampled, standardise
from coverslip.learners.tabular import WIDE_PRIOR, fit_ridge, fit_scaling, predict_ridge, scaled
from coverslip.outcomes.outcome import Arrays, Target

_PROTOTYPES, _TILES_EACH, _ROUNDS = 512, 24, 2


def fit(model: Model, training: Training) -> Fit:
    pool = pool_of(training.samples.bags[model.features], model.features)
    state = {f"tile_{name}": value for name, value in pool.scaling.items()} | {"most": np.array([pool.most])}
    if model.kind == "prototypes":
        state["prototypes"] = _prototypes(pool.tiles, np.random.default_rng(training.seed))
    table = _table(state, pool.bags())
    scaling = fit_scaling(table)
    found = fit_ridge(scaled(table, scaling), training, WIDE_PRIOR, partial(training_loss, model, training))
    return dataclasses.replace(found, state=found.state | state | scaling)


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    bags = (_standard(sampled(bag, int(state["most"][0])), state) for bag in samples.bags[model.features])
    return predict_ridge(state, scaled(_table(state, bags), state))


def explain(model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """A tile's evidence is the rate at which the score would change if the bag had more tiles like it."""
    slopes = state["gain"][:, None] * state["coefficients"]
    if "prototypes" in state:
        evidence = [_standard(chunk, state) @ (state["prototypes"] @ slopes) for chunk in bag.chunks()]
    else:
        mean, spread = np.split(_table(state, [_standard(sampled(bag, int(state["most"][0])), state)])[0], 2)
        (by_mean, by_spread), usual = np.split(slopes, 2), np.split(state["centre"], 2)
        halved = by_spread / (spread + usual[1]).clip(1e-6)[:, None]
        evidence = [
            (tiles - usual[0]) @ by_mean + (np.square(tiles - mean) - usual[1] ** 2) @ halved
            for tiles in (_standard(chunk, state) for chunk in bag.chunks())
        ]
    return np.full((bag.tiles, target.width), 1 / bag.tiles), np.concatenate(evidence)


def _standard(tiles: np.ndarray, state: Arrays) -> np.ndarray:
    return standardise(tiles, {"centre": state["tile_centre"], "gain": state["tile_gain"]})


def _table(state: Arrays, bags: Iterable[np.ndarray]) -> np.ndarray:
    if "prototypes" in state:
        return np.array([(tiles @ state["prototypes"]).max(0) for tiles in bags])
    return np.array([np.r_[tiles.mean(0), tiles.std(0)] for tiles in bags])


def _prototypes(tiles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Features × prototypes: directions from a few rounds of spherical k-means. Each is the mean of several tiles."""
    drawn = tiles[rng.permutation(len(tiles))[: _PROTOTYPES * _TILES_EACH]]
    centres = drawn[: max(1, min(_PROTOTYPES, len(drawn) // 4))]
    for _ in range(_ROUNDS):
        nearest = (drawn @ _directions(centres)).argmax(1)
        counts = np.bincount(nearest)
        sums = np.add.reduceat(drawn[nearest.argsort(kind="stable")], (counts.cumsum() - counts)[counts > 0])
        centres = sums[counts[counts > 0] >= min(2, counts.max())]
    return _directions(centres)


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows.T / np.linalg.norm(rows, axis=1).clip(1e-6)
