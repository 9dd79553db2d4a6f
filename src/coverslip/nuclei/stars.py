"""From a star-convex network's output to polygons."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from coverslip.nuclei.outlines import UNKNOWN_TYPE, Nuclei
from coverslip.nuclei.suppression import ray_directions, suppress

MIN_RAY_PX = 1e-3


@dataclass(frozen=True)
class Decoding:
    """How to read an output of rows × columns × (centre logit, rays, type logits if any)."""

    threshold: float
    """The centre probability above which a cell proposes a polygon."""
    max_overlap: float = 0.3
    rays: int = 32
    grid: int = 2
    """Input pixels per cell."""
    cell_centre: float = 1.0
    """Where the first cell's rays start, in input pixels from the image's corner."""
    peaks_only: bool = True
    """Whether a cell must also be the highest of its 3×3 neighbourhood."""

    def __post_init__(self) -> None:
        if not 0 < self.threshold < 1:
            raise ValueError(f"the threshold {self.threshold} is not between 0 and 1")

    @property
    def least_score(self) -> float:
        """The threshold as a logit."""
        return math.log(self.threshold / (1 - self.threshold))


@dataclass(frozen=True, eq=False)
class Stars:
    """Star-convex polygons: N×2 `points` (x, y) from which N×R `rays` start."""

    points: NDArray
    rays: NDArray
    scores: NDArray
    types: NDArray

    def take(self, indices: NDArray) -> Stars:
        """The polygons at these indices, or where this mask is true."""
        return Stars(self.points[indices], self.rays[indices], self.scores[indices], self.types[indices])

    def survivors(self, max_overlap: float) -> NDArray[np.int64]:
        """Indices of the polygons that suppression keeps."""
        return suppress(self.points, self.rays, self.scores, max_overlap)

    def placed(self, origin: ArrayLike, scale: float) -> Stars:
        """The polygons at `origin + scale × position`."""
        return Stars(np.asarray(origin) + scale * self.points, float(scale) * self.rays, self.scores, self.types)

    def centres(self) -> NDArray[np.float32]:
        """N×2 centroids."""
        wedges = self.rays * np.roll(self.rays, -1, axis=1)
        weights = self.rays * (wedges + np.roll(wedges, 1, axis=1)) / (3 * wedges.sum(axis=1, keepdims=True))
        # einsum stays on this thread, where a matrix product would wake a pool of them.
        shifts = np.einsum("nk,dk->nd", weights, ray_directions(self.rays.shape[1]).T.astype(np.float32, order="C"))
        return (self.points + shifts).astype(np.float32)

    def outlines(self) -> Nuclei:
        """The polygons as rings of vertices."""
        count, rays = self.rays.shape
        vertices = np.empty((count, rays, 2), np.float32)
        for axis, direction in enumerate(ray_directions(rays).T):
            vertices[..., axis] = self.points[:, axis, None] + self.rays * direction
        return Nuclei(vertices.reshape(-1, 2), np.arange(count + 1, dtype=np.int64) * rays, self.centres(), self.types)

    @staticmethod
    def concatenate(parts: Sequence[Stars]) -> Stars:
        """All the polygons of one or more parts, in order."""
        return Stars(*map(np.concatenate, zip(*((p.points, p.rays, p.scores, p.types) for p in parts), strict=True)))


def read_cells(output: NDArray, rows: NDArray, columns: NDArray, decoding: Decoding) -> Stars:
    """The polygons that these cells propose, in input pixels."""
    cells = output[rows, columns]
    type_logits = cells[:, 1 + decoding.rays :]
    types = type_logits.argmax(axis=1) if type_logits.shape[1] else np.full(len(cells), UNKNOWN_TYPE)
    points = np.stack([columns, rows], axis=1) * float(decoding.grid) + decoding.cell_centre
    return Stars(points, np.maximum(cells[:, 1 : 1 + decoding.rays], MIN_RAY_PX), cells[:, 0], types.astype(np.int8))


def decode(output: NDArray, decoding: Decoding) -> Stars:
    """The nuclei in one output, after suppression, best first."""
    centres = np.ascontiguousarray(output[..., 0])
    proposing = centres > decoding.least_score
    if decoding.peaks_only:
        proposing &= centres >= cv2.dilate(centres, np.ones((3, 3), np.uint8))
    rows, columns = np.nonzero(proposing)
    stars = read_cells(output, rows, columns, decoding)
    return stars.take(stars.survivors(decoding.max_overlap))
