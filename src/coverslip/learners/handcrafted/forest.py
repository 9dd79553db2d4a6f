"""A random forest of one class against the rest: bagged Gini trees, grown until pure, with every feature at each split.

The search grows thousands of small forests, on which scikit-learn spends nearly all its time outside the trees.
"""

import numpy as np

from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics.kernel import Kernel

TREES = 50
BOOTSTRAP = 2 / 3


def fit_forest(table: np.ndarray, members: np.ndarray, rng: np.random.Generator) -> Arrays:
    return grow_trees(table, members, rng.integers(len(table), size=(TREES, round(BOOTSTRAP * len(table)))))


def grow_trees(table: np.ndarray, members: np.ndarray, draws: np.ndarray) -> Arrays:
    """A tree on each row of `draws`. A node's right child follows its left, and a leaf is its own left child."""
    features = np.ascontiguousarray(table.T)
    grown = _grow(features, features.argsort(1), members.astype(np.int64), draws)
    return dict(zip(("roots", "feature", "left", "threshold", "chance"), grown, strict=True))


def forest_chances(state: Arrays, table: np.ndarray) -> np.ndarray:
    nodes, rows = np.tile(state["roots"], (len(table), 1)), np.arange(len(table))[:, None]
    while ((left := state["left"][nodes]) != nodes).any():
        nodes = left + (table[rows, state["feature"][nodes]] > state["threshold"][nodes])
    return state["chance"][nodes].mean(1)


@Kernel
def _grow(features: np.ndarray, order: np.ndarray, members: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, ...]:
    room, used = 2 * draws.size, 0
    roots, feature, left = np.zeros(len(draws), np.int32), np.zeros(room, np.int32), np.zeros(room, np.int32)
    threshold, chance, spans = np.empty(room), np.empty(room), np.empty((room, 4), np.int64)
    for tree in range(len(draws)):
        weights = np.zeros(len(members), np.int64)
        for sample in draws[tree]:
            weights[sample] += 1
        # A node's samples fill the same span of every feature's row, in that feature's order.
        ranked, hits = order.copy(), weights * members
        roots[tree] = node = used
        spans[node] = 0, _partition(ranked, 0, len(members), weights > 0), draws.shape[1], hits.sum()
        used += 1
        while node < used:
            start, end, size, inside = spans[node]
            left[node], threshold[node], chance[node] = node, np.inf, inside / size
            best, cut, left_size, left_inside = _best_split(features, ranked[:, start:end], weights, hits, size, inside)
            if cut:
                last, first = features[best, ranked[best, start + cut - 1]], features[best, ranked[best, start + cut]]
                feature[node], left[node], threshold[node] = best, used, (last + first) / 2
                _partition(ranked, start, end, features[best] <= last)
                spans[used] = start, start + cut, left_size, left_inside
                spans[used + 1] = start + cut, end, size - left_size, inside - left_inside
                used += 2
            node += 1
    return roots, feature[:used], left[:used], threshold[:used], chance[:used]


@Kernel
def _best_split(
    features: np.ndarray, ranked: np.ndarray, weights: np.ndarray, hits: np.ndarray, size: int, inside: int
) -> tuple[int, int, int, int]:
    """The feature, and the left side's distinct samples, draws and members. There is no left side at a leaf."""
    found, purest = (0, 0, 0, 0), 0.0
    for feature in range(len(features) if 0 < inside < size else 0):
        values, own, left_size, left_inside = features[feature], ranked[feature], 0, 0
        for cut in range(1, len(own)):
            left_size += weights[own[cut - 1]]
            left_inside += hits[own[cut - 1]]
            purity = left_inside**2 / left_size + (inside - left_inside) ** 2 / (size - left_size)
            if purity > purest and values[own[cut]] > values[own[cut - 1]]:
                found, purest = (feature, cut, left_size, left_inside), purity
    return found


@Kernel
def _partition(ranked: np.ndarray, start: int, end: int, first: np.ndarray) -> int:
    """Moves the `first` samples to the front of each row's span, in their order, and gives the place where they end."""
    behind, front = np.empty(end - start, np.int64), start
    for own in ranked:
        front, back = start, 0
        for place in range(start, end):
            own[front] = behind[back] = sample = own[place]
            front += first[sample]
            back += not first[sample]
        for place in range(back):
            own[front + place] = behind[place]
    return front
