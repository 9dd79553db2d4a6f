"""Cell clusters: connected components of the graph that joins nearby nuclei."""

from typing import NamedTuple

import numpy as np

from coverslip.pathomics.graphs import close_pairs, link
from coverslip.pathomics.polygons import offsets_of
from coverslip.pathomics.tile import MPP, Tile, once_per_tile
from coverslip.pathomics.vocabulary import Term

# Nuclei are joined where distance^(−α) > 0.2, with the distance in pixels.
LINK_DISTANCES = tuple(MPP * 5 ** (1 / alpha) for alpha in (0.38, 0.40, 0.42, 0.44, 0.46, 0.48, 0.50))
LINKS = [Term(f"{d:.0f}um", f"clusters join nuclei under {d:.1f} µm apart") for d in LINK_DISTANCES]


class Clusters(NamedTuple):
    """Cluster c is the nuclei `members[offsets[c]:offsets[c + 1]]`, at least two. `pairs` are the graph's edges."""

    members: np.ndarray
    offsets: np.ndarray
    pairs: np.ndarray


def find_clusters(centres: np.ndarray) -> list[Clusters]:
    """The clusters at each of `LINK_DISTANCES`."""
    edges = close_pairs(centres, max(LINK_DISTANCES))
    # Members that follow one another are close together, which the search for run lengths relies on for its speed.
    strips = centres[:, 1] // 64
    order = np.lexsort((centres[:, 0] * (-1) ** strips, strips))
    found = []
    for distance in LINK_DISTANCES:
        pairs = edges.shorter_than(distance)
        components, _ = link(len(centres), pairs)
        sizes = np.bincount(components, minlength=1)
        members = order[sizes[components[order]] > 1]
        members = members[np.argsort(components[members], kind="stable")]
        found.append(Clusters(members, offsets_of(sizes[sizes > 1]), pairs))
    return found


@once_per_tile
def clusters(tile: Tile) -> list[Clusters]:
    """The tile's clusters at each of `LINK_DISTANCES`."""
    return find_clusters(tile.centres)
