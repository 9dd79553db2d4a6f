"""Cell run length: how long the chains of nuclei in a cluster are."""

import numpy as np

from coverslip.pathomics.clusters import LINKS, Clusters, clusters
from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.polygons import offsets_of
from coverslip.pathomics.statistics import FEWEST, S6, summarise, summary_terms
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term, terms, within

_MEASURES = terms(
    short_emphasis="the emphasis on short runs of nuclei",
    long_emphasis="the emphasis on long runs of nuclei",
    nonuniformity="the non-uniformity of run lengths",
    runs_per_nucleus="runs per nucleus",
)


def run_measures(found: Clusters) -> np.ndarray:
    """Measures × clusters."""
    members, offsets, pairs = found
    place = np.zeros(members.max(initial=0) + 1, np.uint32)
    place[members] = np.arange(len(members))
    sources, targets = place[pairs].ravel(), place[pairs[:, ::-1]].ravel()
    starts = offsets_of(np.bincount(sources, minlength=len(members))).astype(np.uint64)
    # Slot h of a cluster's stretch of these arrays stands for h hops, which is a run of h + 1 nuclei.
    ordered_pairs, eccentricities = np.zeros((2, len(members)), np.int64)
    _count_hops(offsets, starts, targets[np.argsort(sources)], ordered_pairs, eccentricities)
    sizes = np.diff(offsets)
    first = np.repeat(offsets[:-1], sizes)
    # A nucleus ends a pair at every distance up to its eccentricity, so those of greater eccentricity are marked.
    marked = np.repeat(offsets[1:], sizes) - np.bincount(first + eccentricities, minlength=len(members)).cumsum()
    runs = np.maximum(ordered_pairs // 2 - marked, 0).astype(np.float64)
    squares = (np.arange(len(members)) - first + 1.0) ** 2
    total, *sums = np.add.reduceat([runs, runs / squares, runs * squares, runs * runs], offsets[:-1], axis=1)
    return np.array([*(values / total for values in sums), total / sizes])


@Kernel
def _count_hops(
    offsets: np.ndarray, starts: np.ndarray, targets: np.ndarray, ordered_pairs: np.ndarray, eccentricities: np.ndarray
) -> None:
    """Breadth-first search from 64 nuclei at a time, one bit of a word for each."""
    n, none, one = len(eccentricities), np.uint64(0), np.uint64(1)
    seen, arriving, front_bits = np.empty(n, np.uint64), np.empty(n, np.uint64), np.empty(n, np.uint64)
    front, reached = np.empty(n, np.uint32), np.empty(n + 1, np.uint32)
    for cluster in range(len(offsets) - 1):
        first, stop = offsets[cluster], offsets[cluster + 1]
        for batch in range(first, stop, 64):
            for node in range(first, stop):
                seen[node] = arriving[node] = none
            n_front, hops = min(64, stop - batch), 0
            for k in range(n_front):
                front[k], front_bits[k], seen[batch + k] = batch + k, one << np.uint64(k), one << np.uint64(k)
            while n_front:
                n_reached, hops = none, hops + 1
                for k in range(n_front):
                    bits = front_bits[k]
                    for target in targets[starts[front[k]] : starts[front[k] + one]]:
                        reached[n_reached] = target
                        n_reached += np.uint64(arriving[target] == none)
                        arriving[target] |= bits
                n_front = 0
                for target in reached[:n_reached]:
                    bits, arriving[target] = arriving[target] & ~seen[target], none
                    if bits:
                        seen[target] |= bits
                        front[n_front], front_bits[n_front], n_front = target, bits, n_front + 1
                        eccentricities[target] = max(eccentricities[target], hops)
                        count = 0
                        while bits:
                            bits, count = bits & (bits - one), count + 1
                        ordered_pairs[first + hops] += count


def _terms() -> list[Term]:
    return [term for link in LINKS for term in within(link, summary_terms(_MEASURES, S6, "clusters"))]


def _measure(tile: Tile) -> np.ndarray:
    return np.concatenate([summarise(run_measures(found), S6, fewest=FEWEST) for found in clusters(tile)])


FAMILY = Family("run_length", _terms, _measure)
