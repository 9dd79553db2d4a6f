"""Aperio tiles of zero length. Some scanners wrote them by mistake, and OpenSlide redraws them from a finer level."""

import itertools
import math

import numpy as np
import tifffile

# A scanner loses a few tiles. A converter that leaves out this many has skipped the glass, and has lost nothing.
_SPARSE_TILES = 1000


def has_dropped_tiles(levels: list[tifffile.TiffPage]) -> bool:
    """Tell whether tiles are missing by mistake, so that the coarser tiles over them cannot be trusted either."""
    missing = sum(page.databytecounts.count(0) for page in levels if page.is_tiled)
    return len(levels) > 1 and (0 < missing < _SPARSE_TILES or hides_stored_pixels(levels))


def hides_stored_pixels(levels: list[tifffile.TiffPage]) -> bool:
    """Tell whether a tile is missing where the next finer level has pixels."""
    for finer, coarser in itertools.pairwise(levels):
        if not finer.is_tiled or 0 not in coarser.databytecounts:
            continue
        rows, columns = np.nonzero(_stored_tiles(finer))
        step = finer.imagewidth / coarser.imagewidth
        is_stored = _stored_tiles(coarser)
        coarser_rows = ((rows + 0.5) * finer.tilelength / step // coarser.tilelength).astype(int)
        coarser_columns = ((columns + 0.5) * finer.tilewidth / step // coarser.tilewidth).astype(int)
        last_row, last_column = np.subtract(is_stored.shape, 1)
        if not is_stored[coarser_rows.clip(max=last_row), coarser_columns.clip(max=last_column)].all():
            return True
    return False


def _stored_tiles(page: tifffile.TiffPage) -> np.ndarray:
    rows = math.ceil(page.imagelength / page.tilelength)
    columns = math.ceil(page.imagewidth / page.tilewidth)
    return np.array(page.databytecounts[: rows * columns]).reshape(rows, columns) > 0
