"""Square tiles over tissue."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from coverslip.errors import InputError

MIN_FRAGMENT_UM2 = 100.0**2
MAX_GRID_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Tiles:
    """Square tiles in level-0 pixels."""

    coords: np.ndarray  # N×2 int64: x, y of the top-left corner
    side: int
    cover: np.ndarray  # N float32: the share of each tile that is tissue

    def __len__(self) -> int:
        return len(self.coords)

    def take(self, indices: np.ndarray | slice) -> "Tiles":
        """The tiles at `indices`."""
        return Tiles(self.coords[indices], self.side, self.cover[indices])


def tile_grid(tissue: MultiPolygon, *, side: float, mpp: float, min_cover: float = 0.25) -> Tiles:
    """Tiles of `side` µm that are at least `min_cover` tissue, in reading order, on multiples of the side.

    The largest piece, and any other of 0.01 mm² or more, also keeps its best tile, so that small biopsies count.
    """
    pixels = side_pixels(tissue, side, mpp)
    if tissue.is_empty:
        return Tiles(np.empty((0, 2), np.int64), pixels, np.empty(0, np.float32))
    cover, corner = grid_cover(tissue, pixels)
    keep = cover >= max(min_cover - 1e-9, 1e-9)
    pieces = shapely.get_parts(tissue)
    areas = shapely.area(pieces)
    for piece in pieces[areas >= min(MIN_FRAGMENT_UM2 / mpp**2, areas.max())]:
        own, own_corner = grid_cover(piece, pixels)
        row, column = np.unravel_index(own.round(6).argmax(), own.shape) + (own_corner - corner)[::-1]
        keep[row, column] = True
    return Tiles((np.argwhere(keep)[:, ::-1] + corner) * pixels, pixels, cover[keep].astype(np.float32))


def side_pixels(tissue: MultiPolygon, side: float, mpp: float) -> int:
    """A tile's side in level-0 pixels, if a grid of such tiles is within the limit."""
    pixels = round(side / mpp)
    if pixels < 1 or tissue.envelope.area / pixels**2 > MAX_GRID_CELLS:
        raise InputError(
            f"Tiles of {side:g} µm are too small for this slide: a tile needs at least one pixel, and a grid has at "
            f"most {MAX_GRID_CELLS:,} places. Choose larger tiles."
        )
    return pixels


def grid_cover(area: Polygon | MultiPolygon, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The exact share of each grid cell that `area` covers, and the (column, row) of the first cell.

    By Green's theorem, an edge inside one cell adds a trapezoid to that cell and its whole height to every cell on its
    right. So the work is one pass over the edges and one running sum over the cells.
    """
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area, exterior_cw=True)))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    points = points / side
    corner = np.floor(points.min(axis=0)).astype(np.int64)
    points -= corner
    columns, rows = points.max(axis=0).astype(int) + 1
    joined = ring[1:] == ring[:-1]
    middle, rise = _cut_at_grid_lines(points[:-1][joined], points[1:][joined])
    column, row = np.clip(middle.astype(np.int64), 0, (columns - 1, rows - 1)).T
    cell, spill = row * (columns + 1) + column, rise * (middle[:, 0] - column)
    steps = np.bincount(np.r_[cell, cell + 1], np.r_[rise - spill, spill], rows * (columns + 1))
    return steps.reshape(rows, columns + 1)[:, :-1].cumsum(axis=1).clip(0, 1), corner


def _cut_at_grid_lines(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut edges wherever x or y is whole. Gives each part's midpoint and its change in y."""
    every = np.arange(len(starts))
    edges, positions = [every, every], [np.zeros(len(starts)), np.ones(len(starts))]
    for start, end in zip(starts.T, ends.T, strict=True):
        below = np.floor(np.minimum(start, end))
        counts = (np.floor(np.maximum(start, end)) - below).astype(np.int64)
        crossing = np.repeat(every, counts)
        line = below[crossing] + 1 + np.arange(len(crossing)) - (counts.cumsum() - counts)[crossing]
        edges.append(crossing)
        positions.append((line - start[crossing]) / (end - start)[crossing])
    edge, position = np.concatenate(edges), np.concatenate(positions)
    order = np.lexsort((position, edge))
    edge, position = edge[order], position[order, None]
    cuts = starts[edge] + position * (ends - starts)[edge]
    joined = edge[1:] == edge[:-1]
    return ((cuts[1:] + cuts[:-1]) / 2)[joined], np.diff(cuts[:, 1])[joined]
