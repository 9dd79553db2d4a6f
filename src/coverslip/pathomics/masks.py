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
_STEP = 1 << _LABEL_BITS
_BEYOND, _FAR = (_REACH + 1) * _STEP, (_REACH**2 + 1) * _STEP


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
    # Unsigned indices spare every pixel a test for a negative one.
    runs = np.empty((len(found), 3), np.uint32)
    for k in range(len(found)):
        place = places[found[k, 3]]
        places[found[k, 3]] += 1
        runs[place, 0], runs[place, 1], runs[place, 2] = found[k, 0], found[k, 1], found[k, 2]
    return runs


@Kernel
def _nearest_label(labels: np.ndarray, padded: np.ndarray, rings: np.ndarray) -> None:
    """An exact distance transform of bounded reach: along the columns, then along the rows, in loops that vectorise."""
    height, width = labels.shape
    above, vertical = np.empty(width, np.int32), padded[_REACH:]
    for x in range(width):
        above[x] = _BEYOND
    # First `rings` holds the nearest nucleus straight below each pixel, with its distance not yet squared.
    for y in range(height - 1, -1, -1):
        own, below, previous = labels[y], rings[y], rings[y + 1] if y + 1 < height else above
        for x in range(width):
            label, further = own[x], np.int32(previous[x] + _STEP)
            below[x] = label if label else min(further, np.int32(_BEYOND))
    for y in range(height):
        own, ring = labels[y], rings[y]
        for x in range(width):
            label, further = own[x], np.int32(above[x] + _STEP)
            above[x] = label if label else min(further, np.int32(_BEYOND))
        for x in range(width):
            key = min(above[x], ring[x])
            distance = np.int32(key >> _LABEL_BITS)
            vertical[x] = np.int32(np.int32(distance * distance) << _LABEL_BITS) | np.int32(key & _STEP - 1)
        for x in range(width):
            key = padded[x + _REACH]
            for dx in range(1, _REACH + 1):
                nearer = min(padded[np.uint64(x + _REACH - dx)], padded[np.uint64(x + _REACH + dx)])
                key = min(key, np.int32(nearer + dx * dx * _STEP))
            ring[x] = np.int32(key & _STEP - 1) if (key < np.int32(_FAR)) & (own[x] == 0) else np.int32(0)
