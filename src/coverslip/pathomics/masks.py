"""The pixels of each nucleus and cytoplasm ring, as horizontal runs: a pass over them skips the background."""

from typing import NamedTuple

import numpy as np

from coverslip.pathomics.kernel import Kernel
from coverslip.pathomics.polygons import offsets_of
from coverslip.pathomics.tile import MPP, Tile, once_per_tile

RING_WIDTH = 2.5
"""µm of cytoplasm around a nucleus."""

_REACH = round(RING_WIDTH / MPP)
# A key holds a squared distance above a label, so that the least key names the nearest nucleus.
_LABEL_BITS = 22
_FAR = (_REACH**2 + 1) << _LABEL_BITS


class Masks(NamedTuple):
    """Object i is `runs[offsets[i]:offsets[i + 1]]`: (row, first column, last column + 1), in reading order."""

    runs: np.ndarray
    offsets: np.ndarray


def masks_of(labels: np.ndarray, count: int) -> Masks:
    """The masks of labels 1 to `count`."""
    found = _find_runs(labels, count)
    offsets = offsets_of(np.bincount(found[:, 3], minlength=count))
    return Masks(_group_runs(found, offsets[:-1].copy()), offsets)


@once_per_tile
def nuclear_masks(tile: Tile) -> Masks:
    """The pixels of the tile's own nuclei."""
    return masks_of(tile.labels, len(tile))


def ring_labels(labels: np.ndarray) -> np.ndarray:
    """Each background pixel within `RING_WIDTH` of a nucleus takes the nearest one's label (the lowest, in a tie)."""
    rings = np.empty_like(labels)
    _nearest_label(labels, np.full(labels.shape[1] + 2 * _REACH, _FAR, np.int32), rings)
    return rings


@Kernel
def _find_runs(labels: np.ndarray, count: int) -> np.ndarray:
    height, width = labels.shape
    found = np.empty((labels.size // 16 + width, 4), np.int32)
    edges = np.empty(width + 1, np.int32)
    n = 0
    for y in range(height):
        if n + width > len(found):
            larger = np.empty((2 * len(found), 4), np.int32)
            for k in range(n):
                for column in range(4):
                    larger[k, column] = found[k, column]
            found = larger
        row, changes = labels[y], np.uint64(1)
        edges[0] = 0
        for x in range(width - 1):
            edges[changes] = x + 1
            changes += np.uint64(row[x] != row[x + 1])
        edges[changes] = width
        for k in range(np.int64(changes)):
            label = row[edges[k]]
            found[n, 0], found[n, 1], found[n, 2], found[n, 3] = y, edges[k], edges[k + 1], label - 1
            n += (label > 0) & (label <= count)
    return found[:n]


@Kernel
def _group_runs(found: np.ndarray, places: np.ndarray) -> np.ndarray:
    runs = np.empty((len(found), 3), np.int32)
    for k in range(len(found)):
        place = places[found[k, 3]]
        places[found[k, 3]] += 1
        runs[place, 0], runs[place, 1], runs[place, 2] = found[k, 0], found[k, 1], found[k, 2]
    return runs


@Kernel
def _nearest_label(labels: np.ndarray, padded: np.ndarray, rings: np.ndarray) -> None:
    """An exact distance transform of bounded reach: down the columns, then along the row, in loops that vectorise."""
    height, width = labels.shape
    vertical = padded[_REACH : _REACH + width]
    for y in range(height):
        own, best = labels[y], rings[y]
        for x in range(width):
            vertical[x], best[x] = _FAR, _FAR
        for dy in range(-_REACH, _REACH + 1):
            if 0 <= y + dy < height:
                row, cost = labels[y + dy], np.int32(dy * dy << _LABEL_BITS)
                for x in range(width):
                    key = np.int32(row[x] + cost) if row[x] else np.int32(_FAR)
                    vertical[x] = min(vertical[x], key)
        for dx in range(-_REACH, _REACH + 1):
            row, cost = padded[_REACH + dx : _REACH + dx + width], np.int32(dx * dx << _LABEL_BITS)
            for x in range(width):
                best[x] = min(best[x], np.int32(row[x] + cost))
        for x in range(width):
            best[x] = best[x] & ((1 << _LABEL_BITS) - 1) if (best[x] < _FAR) & (own[x] == 0) else 0
