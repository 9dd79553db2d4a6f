"""CLAM's rule for tissue, with its `tcga` preset, and its grid: for reproducing studies that used them."""

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from coverslip.slides import Overview
from coverslip.slides.annotations import valid_area
from coverslip.tissue.grid import Tiles, grid_cover, side_pixels
from coverslip.tissue.masks import outer_contours, to_level_0

DOWNSAMPLE = 64
MEDIAN_WINDOW, MIN_SATURATION, CLOSING = 7, 8, 4
AREA_UNIT, MIN_PIECE_UNITS, MIN_HOLE_UNITS, MAX_HOLES = 512**2, 16, 4, 8


def clam_tissue(overview: Overview) -> MultiPolygon:
    """The large saturated pieces of an overview at 64× downsampling, less their largest holes."""
    saturation = cv2.cvtColor(overview.pixels, cv2.COLOR_RGB2HSV)[..., 1]
    saturated = (cv2.medianBlur(saturation, MEDIAN_WINDOW) > MIN_SATURATION) & overview.scanned
    mask = cv2.morphologyEx(saturated.view(np.uint8), cv2.MORPH_CLOSE, np.ones((CLOSING, CLOSING), np.uint8))
    unit = AREA_UNIT // overview.scale**2
    polygons = []
    for outer, holes in outer_contours(mask):
        if cv2.contourArea(outer) - sum(map(cv2.contourArea, holes)) > MIN_PIECE_UNITS * unit:
            largest = sorted(holes, key=cv2.contourArea, reverse=True)[:MAX_HOLES]
            polygons.append(Polygon(outer, [hole for hole in largest if cv2.contourArea(hole) > MIN_HOLE_UNITS * unit]))
    return to_level_0(valid_area(polygons), overview)


def clam_grid(tissue: MultiPolygon, *, side: float, mpp: float) -> Tiles:
    """Tiles of `side` µm, gridded piece by piece from each one's own corner, column by column.

    A tile stays if any of four points around its centre is in the piece's outline, and the centre is in no hole.
    """
    pixels = side_pixels(tissue, side, mpp)
    grids = [_piece_grid(piece, pixels) for piece in shapely.get_parts(tissue)]
    coords = np.concatenate([np.empty((0, 2), np.int64), *(grid.coords for grid in grids)])
    return Tiles(coords, pixels, np.concatenate([np.empty(0, np.float32), *(grid.cover for grid in grids)]))


def _piece_grid(piece: Polygon, side: int) -> Tiles:
    corner = np.floor(piece.bounds[:2]).astype(np.int64)
    cover = grid_cover(shapely.transform(piece, lambda xy: xy - corner), side)[0].T
    coords = corner + side * np.indices(cover.shape).reshape(2, -1).T
    outline, holes = Polygon(piece.exterior), MultiPolygon([Polygon(ring) for ring in piece.interiors])
    shapely.prepare([outline, holes])
    centres, keep = coords + side // 2, np.zeros(len(coords), bool)
    for direction in np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]):
        keep[~keep] = shapely.intersects_xy(outline, centres[~keep] + direction * (side // 4))
    keep[keep] = ~shapely.contains_xy(holes, centres[keep])
    return Tiles(coords[keep], side, cover.ravel()[keep].astype(np.float32))
