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
    """Breadth-first search from 64 nuclei at a time, one bit of a word for each.

    A nucleus gathers its neighbours' bits from when the first search comes near it until all of them have arrived.
    """
    n, none, one = len(eccentricities), np.uint64(0), np.uint64(1)
    seen, gathered, listed = np.empty(n, np.uint64), np.empty(n, np.uint64), np.empty(n, np.bool_)
    active, fresh = np.empty(n + 1, np.uint32), np.empty(n + 1, np.uint32)
    for cluster in range(len(offsets) - 1):
        first, stop = offsets[cluster], offsets[cluster + 1]
        for batch in range(first, stop, 64):
            for node in range(first, stop):
                seen[node], listed[node] = none, False
            n_fresh, everyone, hops = none, none, 0
            for node in range(batch, min(batch + 64, stop)):
                active[n_fresh], fresh[n_fresh], seen[node], listed[node] = node, node, one << n_fresh, True
                n_fresh, everyone = n_fresh + one, everyone | seen[node]
            n_active = n_fresh
            while n_active or n_fresh:
                for k in range(n_fresh):
                    for edge in range(starts[fresh[k]], starts[fresh[k] + one]):
                        target = active[n_active] = targets[edge]
                        n_active, listed[target] = n_active + np.uint64(not listed[target]), True
                for k in range(n_active):
                    bits = seen[active[k]]
                    for edge in range(starts[active[k]], starts[active[k] + one]):
                        bits |= seen[targets[edge]]
                    gathered[k] = bits
                n_fresh, n_left, count, hops = none, none, 0, hops + 1
                for k in range(n_active):
                    target, bits = active[k], gathered[k]
                    count += _ones(bits ^ seen[target])
                    eccentricities[target] = max(eccentricities[target], hops * (bits != seen[target]))
                    fresh[n_fresh], n_fresh = target, n_fresh + np.uint64(seen[target] == none)
                    active[n_left], n_left, seen[target] = target, n_left + np.uint64(bits != everyone), bits
                n_active = n_left
                if count:
                    ordered_pairs[first + hops] += count


@Kernel
def _ones(bits: np.uint64) -> np.int64:
    """The number of set bits, in the form that the compiler turns into one instruction."""
    bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56))


def _terms() -> list[Term]:
    return [term for link in LINKS for term in within(link, summary_terms(_MEASURES, S6, "clusters"))]


def _measure(tile: Tile) -> np.ndarray:
    return np.concatenate([summarise(run_measures(found), S6, fewest=FEWEST) for found in clusters(tile)])


FAMILY = Family("run_length", _terms, _measure)
