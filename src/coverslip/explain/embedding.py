"""A UMAP of samples, and its agglomerative clusters."""

import warnings

import numpy as np
from scipy.cluster import hierarchy

LEAST_SAMPLES = 8
_NEIGHBOURS = 15


def embed(features: np.ndarray, seed: int) -> np.ndarray:
    """Samples × 2, for at least `LEAST_SAMPLES` samples."""
    # The first import after installing compiles its kernels, which takes most of a minute.
    from umap import UMAP

    # With every sample a neighbour of every other, a small set would lose its groups.
    neighbours = min(_NEIGHBOURS, len(features) // 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # Of a default to come, in a keyword that older releases lack.
        return UMAP(neighbours, random_state=seed % 2**32, n_jobs=1).fit_transform(features)


def agglomerate(points: np.ndarray, count: int) -> np.ndarray:
    """Each sample's cluster by Ward's method, from 1."""
    return hierarchy.fcluster(hierarchy.ward(points), count, "maxclust")
