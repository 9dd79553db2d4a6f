"""Box-counting dimension of the nuclear mask."""

import numpy as np

from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Term

BOX_SIDES = (32, 64, 128, 256)
"""µm. Each is compared with boxes of twice the side."""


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
    samples = np.arange(max(round(tile.side), 1)) + 0.5
    columns, rows = (np.floor((start + samples) / tile.mpp).astype(np.int64) for start in tile.corner)
    height, width = tile.labels.shape
    labels = tile.labels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    in_picture = ((rows >= 0) & (rows < height))[:, None] & ((columns >= 0) & (columns < width))
    return box_dimensions(in_picture & (labels > 0) & (labels <= len(tile)))


FAMILY = Family("fractal", _terms, _measure)
