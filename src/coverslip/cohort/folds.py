"""Folds that keep each group on one side."""

from dataclasses import dataclass

import numpy as np

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to train on and rows to score."""

    name: str
    train: np.ndarray
    scored: np.ndarray


def assign_folds(groups: np.ndarray, strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each sample's fold. The largest groups go first, each to the fold that most lacks its strata."""
    _, group = np.unique(groups, return_inverse=True)
    _, stratum = np.unique(strata, return_inverse=True)
    shares = np.zeros((group.max() + 1, stratum.max() + 1))
    np.add.at(shares, (group, stratum), 1 / np.bincount(stratum)[stratum])
    sizes = np.bincount(group)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    held, filled, fold_of = np.zeros((folds, shares.shape[1])), np.zeros(folds), np.empty(len(sizes), int)
    for index in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold = fold_of[index] = np.lexsort((filled, (held @ shares[index]).round(12)))[0]
        held[fold] += shares[index]
        filled[fold] += sizes[index]
    return fold_of[group]


def inner_folds(groups: np.ndarray, patients: np.ndarray, strata: np.ndarray, seed: int) -> np.ndarray:
    """The folds within a training set, for all learners.

    They hold out patients if hospitals are too few, or if holding some out would leave a stratum unlearned.
    """
    if 3 <= len(set(groups)) < len(set(patients)):
        folds = assign_folds(groups, strata, min(INNER_FOLDS, len(set(groups))), seed)
        if all(len(set(folds[strata == own])) > 1 for own in np.unique(strata)):
            return folds
    units = groups if len(set(groups)) == len(set(patients)) else patients
    return assign_folds(units, strata, min(INNER_FOLDS, len(set(units))), seed)
