"""Box-counting dimension of the nuclear mask."""

import numpy as np

from coverslip.pathomics.tile import MPP, Tile
from coverslip.pathomics.vocabulary import Family, Term

BOX_SIDES = (32, 64, 128, 256)
"""µm. Each is compared with boxes of twice the side."""

_SHRINK = round(1 / MPP)


def box_dimensions(mask: np.ndarray) -> np.ndarray:
    """log₂(N(s) ÷ N(2s)) of a square mask at 1 µm/px; NaN where it is empty or smaller than 2s."""
    counts = []
    occupied, pooling = mask, BOX_SIDES[0]
    for side in (*BOX_SIDES, 2 * BOX_SIDES[-1]):
        starts = np.arange(0, len(occupied), pooling)
        occupied = np.logical_or.reduceat(np.logical_or.reduceat(occupied, starts, axis=1), starts, axis=0)
        counts.append(occupied.sum() if side <= len(mask) and occupied.any() else np.nan)
        pooling = 2
    return -np.diff(np.log2(counts))


def _terms() -> list[Term]:
    meaning = "fractal dimension of the nuclear mask between boxes of {} and {} µm (2 fills the tile)"
    return [Term(f"{side}um", meaning.format(side, 2 * side)) for side in BOX_SIDES]


def _measure(tile: Tile) -> np.ndarray:
    side = max(round(tile.side), 1)
    mask = np.zeros((side, side), bool)
    # The tile's first sample lies at this pixel of the picture, or before the picture starts.
    x, y = (round(start / MPP) + _SHRINK // 2 for start in tile.corner)
    left, top = max(-(x // _SHRINK), 0), max(-(y // _SHRINK), 0)
    target = mask[top:, left:]
    labels = tile.labels[y + _SHRINK * top :: _SHRINK, x + _SHRINK * left :: _SHRINK][: len(target), : target.shape[1]]
    target[: labels.shape[0], : labels.shape[1]] = (labels > 0) & (labels <= len(tile))
    return box_dimensions(mask)


FAMILY = Family("fractal", _terms, _measure)
