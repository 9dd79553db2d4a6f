"""Neighbours, connected components and spanning trees of points in the plane."""

from typing import NamedTuple

import numpy as np
import scipy

from coverslip.pathomics.kernel import Kernel


class Edges(NamedTuple):
    """Pairs of point indices, shortest first."""

    pairs: np.ndarray
    lengths: np.ndarray

    def shorter_than(self, distance: float) -> np.ndarray:
        """The pairs that are less than `distance` apart."""
        return self.pairs[: np.searchsorted(self.lengths, distance)]


def distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The length of each pair."""
    x, y = (points.take(pairs[:, 0], axis=0) - points.take(pairs[:, 1], axis=0)).T
    return np.sqrt(x * x + y * y)


def sorted_edges(points: np.ndarray, pairs: np.ndarray) -> Edges:
    """The pairs with their lengths."""
    lengths = distances(points, pairs)
    order = np.argsort(lengths)
    return Edges(pairs.take(order, axis=0).astype(np.int64), lengths[order])


def close_pairs(points: np.ndarray, reach: float) -> Edges:
    """Every pair of points at most `reach` apart."""
    tree = scipy.spatial.cKDTree(points, balanced_tree=False, compact_nodes=False)
    return sorted_edges(points, tree.query_pairs(reach, output_type="ndarray"))


def nearest(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices of, and distances to, the `count` nearest other points (all of them, if fewer), nearest first."""
    order = np.argsort(points[:, 0], kind="stable")
    shape = (len(points), max(min(count, len(points) - 1), 0))
    indices, squares = np.zeros(shape, np.int64), np.full(shape, np.inf)
    if indices.size:
        _sweep(points[order, 0], points[order, 1], order, indices, squares)
    return indices, np.sqrt(squares)


def link(count: int, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's component, named by its first point, and which pairs joined two components.

    With the pairs shortest first, those that joined are the minimum spanning tree.
    """
    components, joined = np.arange(count), np.zeros(len(pairs), bool)
    _union_find(pairs, components, joined)
    return components, joined


@Kernel
def _sweep(x: np.ndarray, y: np.ndarray, order: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> None:
    """Search outwards along rising `x`, until `x` alone rules out a nearer point."""
    n, last = len(x), indices.shape[1] - 1
    for i in range(n):
        row, bound, left, right = order[i], np.inf, i, i + 1
        while left > 0 or right < n:
            # A stretch on either side in turn, so that the bound tightens early and the inner loop stays simple.
            for start, stop in ((max(left - 16, 0), left), (right, min(right + 16, n))):
                for j in range(np.uint64(start), np.uint64(stop)):
                    square, place = (x[j] - x[i]) * (x[j] - x[i]) + (y[j] - y[i]) * (y[j] - y[i]), np.uint64(last)
                    if square < bound:
                        before = place - np.uint64(1)
                        while place and squares[row, before] > square:
                            squares[row, place], indices[row, place] = squares[row, before], indices[row, before]
                            place, before = before, before - np.uint64(1)
                        squares[row, place], indices[row, place] = square, order[j]
                        bound = squares[row, last]
            left, right = max(left - 16, 0), min(right + 16, n)
            if left > 0 and (x[i] - x[left - 1]) * (x[i] - x[left - 1]) >= bound:
                left = 0
            if right < n and (x[right] - x[i]) * (x[right] - x[i]) >= bound:
                right = n


@Kernel
def _union_find(pairs: np.ndarray, parents: np.ndarray, joined: np.ndarray) -> None:
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        while parents[a] != a:
            parents[a] = parents[parents[a]]
            a = parents[a]
        while parents[b] != b:
            parents[b] = parents[parents[b]]
            b = parents[b]
        parents[max(a, b)], joined[k] = min(a, b), a != b
    for point in range(len(parents)):
        parents[point] = parents[parents[point]]
