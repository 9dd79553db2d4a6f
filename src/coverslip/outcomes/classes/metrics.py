"""One class against the rest. Each metric takes `weights`, resamples × samples, and gives a value per resample."""

import numpy as np

from coverslip.outcomes.arithmetic import ratio


def ranked_counts(own: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many samples of the class, and how many others, have each distinct score, from the highest down."""
    order = np.argsort(-scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.nan) != 0)
    drawn = weights[:, order]
    hits = np.add.reduceat(drawn * own[order], starts, 1)
    return hits, np.add.reduceat(drawn, starts, 1) - hits


def auc(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    return ratio((misses * (hits.cumsum(1) - hits / 2)).sum(1), hits.sum(1) * misses.sum(1))


def average_precision(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    return ratio((hits * hits.cumsum(1) / (hits + misses).cumsum(1).clip(1e-12)).sum(1), hits.sum(1))


def share(values: np.ndarray, among: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return ratio(weights @ (values * among), weights @ among)


def macro(by_class: list[np.ndarray]) -> np.ndarray:
    """The mean over the classes that define the metric."""
    return ratio(np.nansum(by_class, 0), np.isfinite(by_class).sum(0))
