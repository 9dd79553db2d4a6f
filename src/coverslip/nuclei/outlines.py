"""Outlines of nuclei as flat arrays, and their painting into label images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

CELL_TYPES = ("lymphocyte", "epithelial", "stromal")
UNKNOWN_TYPE = -1


@dataclass(frozen=True, eq=False)
class Nuclei:
    """One ring per nucleus, in level-0 pixels. Pixel (0, 0) spans from (0, 0) to (1, 1)."""

    vertices: NDArray[np.float32]
    """V×2 (x, y). Rings are not closed."""
    offsets: NDArray[np.int64]
    """N+1. Nucleus i owns `vertices[offsets[i]:offsets[i + 1]]`."""
    centres: NDArray[np.floating]
    """N×2 (x, y)."""
    types: NDArray[np.int8]
    """N indices into `CELL_TYPES`; -1 is unknown."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, indices: ArrayLike) -> Nuclei:
        """The nuclei at these indices, in that order, or where this boolean mask is true."""
        chosen = np.asarray(indices)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        starts = self.offsets[:-1][chosen]
        offsets = np.zeros(len(chosen) + 1, np.int64)
        np.cumsum(self.offsets[1:][chosen] - starts, out=offsets[1:])
        return Nuclei(_gather(self.vertices, starts, offsets), offsets, self.centres[chosen], self.types[chosen])

    @staticmethod
    def concatenate(parts: Sequence[Nuclei]) -> Nuclei:
        """All the nuclei of `parts`, in order. No parts give no nuclei."""
        no_points = np.empty((0, 2), np.float32)
        return Nuclei(
            np.concatenate([no_points, *(part.vertices for part in parts)]),
            np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum(dtype=np.int64),
            np.concatenate([no_points, *(part.centres for part in parts)]),
            np.concatenate([np.empty(0, np.int8), *(part.types for part in parts)]),
        )


def paint_labels(
    nuclei: Nuclei, *, origin: tuple[float, float], scale: float, shape: tuple[int, int]
) -> NDArray[np.int32]:
    """A label image: i + 1 where a pixel's centre lies in nucleus i, and 0 elsewhere.

    `origin` is the level-0 (x, y) of the image's top left corner, `scale` is level-0 pixels per pixel, and `shape` is
    (rows, columns). Where outlines overlap, the pixel goes to the nucleus with the nearer centre.
    """
    labels = np.zeros(shape, np.int32)
    centres = (nuclei.centres.astype(np.float64) - origin) / scale
    _paint(labels, nuclei.vertices, nuclei.offsets, centres, float(origin[0]), float(origin[1]), float(scale))
    return labels


@njit(cache=True, nogil=True)
def _gather(vertices: NDArray, starts: NDArray, offsets: NDArray) -> NDArray:
    gathered = np.empty((offsets[-1], 2), vertices.dtype)
    for i in range(len(starts)):
        for k in range(offsets[i + 1] - offsets[i]):
            gathered[offsets[i] + k, 0] = vertices[starts[i] + k, 0]
            gathered[offsets[i] + k, 1] = vertices[starts[i] + k, 1]
    return gathered


@njit(cache=True, nogil=True)
def _paint(
    labels: NDArray, vertices: NDArray, offsets: NDArray, centres: NDArray, x0: float, y0: float, scale: float
) -> None:
    height, width = labels.shape
    # Each edge flips the pixel at which it crosses a row; a running parity along the row then fills the ring.
    flips = np.zeros((height, width + 1), np.uint8)
    for i in range(len(offsets) - 1):
        top, bottom, left, right = height, 0, width, 0
        for k in range(offsets[i], offsets[i + 1]):
            before = k - 1 if k > offsets[i] else offsets[i + 1] - 1
            xa, ya = (vertices[before, 0] - x0) / scale - 0.5, (vertices[before, 1] - y0) / scale - 0.5
            xb, yb = (vertices[k, 0] - x0) / scale - 0.5, (vertices[k, 1] - y0) / scale - 0.5
            for row in range(max(int(np.ceil(min(ya, yb))), 0), min(int(np.ceil(max(ya, yb))), height)):
                column = min(max(int(np.ceil(xa + (row - ya) * (xb - xa) / (yb - ya))), 0), width)
                flips[row, column] ^= 1
                top, bottom, left, right = min(top, row), max(bottom, row + 1), min(left, column), max(right, column)
        for row in range(top, bottom):
            inside = 0
            for column in range(left, right + 1):
                inside ^= flips[row, column]
                flips[row, column] = 0
                if inside and (labels[row, column] == 0 or _nearer(centres, i, labels[row, column] - 1, row, column)):
                    labels[row, column] = i + 1


@njit(cache=True, nogil=True, inline="always")
def _nearer(centres: NDArray, i: int, j: int, row: int, column: int) -> bool:
    x, y = column + 0.5, row + 0.5
    return (centres[i, 0] - x) ** 2 + (centres[i, 1] - y) ** 2 < (centres[j, 0] - x) ** 2 + (centres[j, 1] - y) ** 2
