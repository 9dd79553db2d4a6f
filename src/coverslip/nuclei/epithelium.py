"""An epithelium mask from typed nuclei."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.nuclei.outlines import CELL_TYPES, Nuclei

NEIGHBOURHOOD_UM = 10.0
"""The SD of the Gaussian over which a nucleus votes."""
LEAST_VOTE = 0.3
"""The lead that epithelium needs, where 1 is a nucleus's vote at its own centre."""
_VOTING_UM = 2.5


def epithelium_mask(
    nuclei: Nuclei, *, mpp: float, origin: tuple[float, float], scale: float, shape: tuple[int, int]
) -> NDArray[np.bool_]:
    """True where nearby epithelial nuclei outweigh stromal ones. Lymphocytes occur in both, so they have no vote.

    `mpp` is the scale of level 0. `origin`, `scale` and `shape` place the mask, as for `paint_labels`.
    """
    step = max(_VOTING_UM / mpp, scale)
    sigma = NEIGHBOURHOOD_UM / mpp / step
    margin = int(np.ceil(3 * sigma)) + 1
    rows, columns = (int(np.ceil(side * scale / step)) + 2 * margin for side in shape)
    signs = (nuclei.types == CELL_TYPES.index("epithelial")) * 1.0 - (nuclei.types == CELL_TYPES.index("stromal"))
    x, y = np.floor((nuclei.centres - np.asarray(origin)) / step).astype(np.int64).T + margin
    near = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    votes = np.bincount(y[near] * columns + x[near], signs[near], rows * columns).astype(np.float32)
    lead = cv2.GaussianBlur(votes.reshape(rows, columns), (0, 0), sigma) * (2 * np.pi * sigma**2)
    down, across = (((np.arange(side) + 0.5) * scale / step).astype(np.int64) + margin for side in shape)
    return (lead > LEAST_VOTE)[down][:, across]
