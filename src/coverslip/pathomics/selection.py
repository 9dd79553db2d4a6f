"""From tiles to one vector per slide."""

import numpy as np
import scipy

# The share of tiles that is kept, by the least number of tiles to which it applies.
_PERCENT_KEPT = {50: 20, 20: 30, 10: 40, 0: 100}
_BLOCK = 256


def representative_tiles(features: np.ndarray) -> np.ndarray:
    """Rising indices of the tiles that lie densest in the first two principal components.

    A tile that defines under half as many features as the median tile takes no part: a few empty tiles would otherwise
    leave no feature that every tile has.
    """
    defined = np.count_nonzero(np.isfinite(features), axis=1)
    if not defined.any():
        return np.empty(0, np.int64)
    candidates = np.flatnonzero(2 * defined >= np.median(defined[defined > 0]))
    percent = next(percent for fewest, percent in _PERCENT_KEPT.items() if len(candidates) >= fewest)
    if percent == 100:
        return candidates
    standard = _standardised(features, candidates)
    if not standard.size:
        return candidates
    ranking = np.argsort(-_kernel_density(_principal_components(standard)), kind="stable")
    return np.sort(candidates[ranking[: -(-len(candidates) * percent // 100)]])


def slide_vector(features: np.ndarray, *, representative: bool) -> np.ndarray:
    """Each feature's mean over the tiles that define it (over the representative tiles, if asked); else NaN."""
    rows = representative_tiles(features) if representative else np.arange(len(features))
    totals, counts = np.zeros((2, features.shape[1]))
    for start in range(0, len(rows), _BLOCK):
        block = features[rows[start : start + _BLOCK]]
        defined = np.isfinite(block)
        totals += np.where(defined, block, 0).sum(axis=0, dtype=np.float64)
        counts += np.count_nonzero(defined, axis=0)
    return (totals / np.where(counts > 0, counts, np.nan)).astype(np.float32)


def _standardised(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Z-scores of the features that are finite in all these rows and vary among them."""
    values = features[rows]
    low, high = values.min(axis=0), values.max(axis=0)
    useful = np.isfinite(low) & np.isfinite(high) & (high > low)
    values = values.compress(useful, axis=1).astype(np.float32, copy=False)
    # Dividing by the range first keeps the squares of very large and very small features within float32.
    values -= low[useful]
    values /= high[useful] - low[useful]
    values -= values.mean(axis=0)
    values /= np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    return values


def _principal_components(centred: np.ndarray) -> np.ndarray:
    """Scores on the first two components, or on fewer where the features span no more."""
    if min(centred.shape) <= 32:
        scores, strengths, _ = np.linalg.svd(centred, full_matrices=False)
        scores, strengths = scores[:, :2], strengths[:2]
    else:
        start = np.random.default_rng(0).standard_normal(min(centred.shape)).astype(centred.dtype)
        scores, strengths, _ = scipy.sparse.linalg.svds(centred, k=2, v0=start, tol=1e-2)
    return scores[:, strengths > 1e-3 * strengths.max()].astype(np.float64)


def _kernel_density(points: np.ndarray) -> np.ndarray:
    """Gaussian, up to a factor, with bandwidth σ·n^(−1/6) on each axis."""
    scaled = points / (points.std(axis=0, ddof=1) * len(points) ** (-1 / 6))
    blocks = (scaled[start : start + _BLOCK] for start in range(0, len(scaled), _BLOCK))
    squares = (scipy.spatial.distance.cdist(block, scaled, "sqeuclidean") for block in blocks)
    return np.concatenate([np.exp(-square / 2).sum(axis=1) for square in squares])
