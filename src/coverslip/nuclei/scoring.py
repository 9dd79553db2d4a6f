"""Agreement between found and annotated nuclei. Counts add up over images."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

MATCH_RADIUS_UM = 3.0


@dataclass(frozen=True)
class Matches:
    """How many nuclei were annotated, found and paired one to one, and the pairs' summed IoU."""

    annotated: int = 0
    found: int = 0
    paired: int = 0
    iou: float = 0.0

    def __add__(self, other: Matches) -> Matches:
        return Matches(
            self.annotated + other.annotated, self.found + other.found, self.paired + other.paired, self.iou + other.iou
        )

    @property
    def f1(self) -> float:
        """NaN where nothing was annotated or found."""
        return 2 * self.paired / (self.annotated + self.found) if self.annotated + self.found else np.nan

    @property
    def panoptic_quality(self) -> float:
        """F1 times the pairs' mean IoU."""
        return 2 * self.iou / (self.annotated + self.found) if self.annotated + self.found else np.nan


def match_outlines(annotated: NDArray, found: NDArray) -> Matches:
    """Pairs the nuclei of two label images whose IoU exceeds 0.5, which no two can do for one partner."""
    areas, found_areas = np.bincount(annotated.ravel()), np.bincount(found.ravel())
    both = (annotated > 0) & (found > 0)
    pairs, shared = np.unique(annotated[both].astype(np.int64) * len(found_areas) + found[both], return_counts=True)
    iou = shared / (areas[pairs // len(found_areas)] + found_areas[pairs % len(found_areas)] - shared)
    iou = iou[iou > 0.5]
    return Matches(int(np.count_nonzero(areas[1:])), int(np.count_nonzero(found_areas[1:])), len(iou), float(iou.sum()))


def match_centres(annotated: NDArray, found: NDArray, radius: float) -> Matches:
    """Pairs as many centres as possible, one to one, within `radius`."""
    near = KDTree(annotated).sparse_distance_matrix(KDTree(found), radius, output_type="ndarray")
    graph = csr_array((np.ones(len(near)), (near["i"], near["j"])), shape=(len(annotated), len(found)))
    return Matches(len(annotated), len(found), int((maximum_bipartite_matching(graph) >= 0).sum()))
