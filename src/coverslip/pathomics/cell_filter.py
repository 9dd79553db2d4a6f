"""The site-of-origin paper's cell filter, and types for nuclei that come without them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from coverslip.errors import InputError
from coverslip.pathomics.attributes import fitted_ellipses
from coverslip.pathomics.classifier import SEVEN_FEATURES, CellClassifier, built_in_classifier
from coverslip.pathomics.intensity import histograms, mean_sd_quantiles
from coverslip.pathomics.masks import masks_of
from coverslip.pathomics.polygons import Polygons, moments
from coverslip.pathomics.reading import Viewer, grey_of
from coverslip.pathomics.tile import TILE_SIDE

if TYPE_CHECKING:
    from shapely import MultiPolygon

    from coverslip.nuclei import Nuclei
    from coverslip.slides import Slide
    from coverslip.tissue.stain import Stains

_MASK_MPP, _MASK_BLOCK = 2.5, 2048
_ENTROPY_BINS = np.ceil(np.arange(10) * 25.5).astype(np.int64)


def filter_cells(nuclei: Nuclei, *, mpp: float, epithelium: MultiPolygon | None = None) -> Nuclei:
    """The nuclei whose centres lie in epithelium, without the lymphocytes.

    `epithelium` is in level-0 pixels of `mpp` µm. Without one, the types of nearby nuclei say where it is.
    """
    import shapely

    from coverslip.nuclei import CELL_TYPES

    if len(nuclei) and (nuclei.types < 0).all():
        raise InputError("These nuclei have no types, so lymphocytes cannot be removed. Call `classify_cells` first.")
    if epithelium is None:
        inside = _among_epithelial_cells(nuclei, mpp)
    else:
        shapely.prepare(epithelium)
        inside = shapely.intersects_xy(epithelium, *nuclei.centres.T)
    return nuclei.take(inside & (nuclei.types != CELL_TYPES.index("lymphocyte")))


def _among_epithelial_cells(nuclei: Nuclei, mpp: float) -> np.ndarray:
    """The mask at each centre. It is made block by block, since a whole slide's would take gigabytes."""
    from coverslip.nuclei import epithelium_mask

    scale, inside = _MASK_MPP / mpp, np.zeros(len(nuclei), bool)
    pixels = (nuclei.centres // scale).astype(np.int64)
    for members in _blocks(pixels, _MASK_BLOCK):
        first = pixels[members].min(axis=0)
        x, y = (pixels[members] - first).T
        origin, shape = tuple(first * scale), (y.max() + 1, x.max() + 1)
        inside[members] = epithelium_mask(nuclei, mpp=mpp, origin=origin, scale=scale, shape=shape)[y, x]
    return inside


def _blocks(points: np.ndarray, side: int) -> list[np.ndarray]:
    """The indices of the points in each occupied square of a grid."""
    columns, rows = (points // side).T
    order = np.lexsort((columns, rows))
    starts = np.flatnonzero((np.diff(columns[order]) != 0) | (np.diff(rows[order]) != 0)) + 1
    return np.split(order, starts) if len(points) else []


def classify_cells(
    slide: Slide, nuclei: Nuclei, *, stains: Stains, retype: bool = False, classifier: CellClassifier | None = None
) -> Nuclei:
    """The same nuclei, with the seven-feature classifier's type where they have none, or everywhere with `retype`.

    A nucleus that cannot be measured keeps the type that it had.
    """
    wanted = np.ones(len(nuclei), bool) if retype else nuclei.types < 0
    if not wanted.any():
        return nuclei
    types = (classifier or built_in_classifier()).predict(measure_cells(slide, nuclei, stains=stains))
    return replace(nuclei, types=np.where(wanted & (types >= 0), types, nuclei.types))


def measure_cells(slide: Slide, nuclei: Nuclei, *, stains: Stains) -> np.ndarray:
    """Nuclei × `SEVEN_FEATURES`; NaN where a nucleus has no pixels or cannot be read."""
    from coverslip.runtime import map_threads
    from coverslip.slides import UnreadableRegion

    side = round(TILE_SIDE / slide.mpp)
    viewer, features = Viewer(slide, nuclei, side), np.full((len(nuclei), len(SEVEN_FEATURES)), np.nan, np.float32)
    firsts = [members[0] for members in _blocks(nuclei.centres, side)]
    corners = (nuclei.centres[firsts] // side).astype(np.int64) * side

    def measure(corner: np.ndarray) -> None:
        try:
            view = viewer.view(corner)
        except UnreadableRegion:
            return  # `describe_slide` reports the same tile.
        features[view.own] = seven_features(view.outlines, view.labels, stains.normalise(view.rgb))

    list(map_threads(measure, corners[slide.reading_order(corners, side)]))
    return features


def seven_features(outlines: Polygons, labels: np.ndarray, normalised: np.ndarray) -> np.ndarray:
    """Nuclei × `SEVEN_FEATURES`, from outlines in µm, their labels, and stain-normalised RGB."""
    masks = masks_of(labels, len(outlines.offsets) - 1)
    red = histograms(masks, np.ascontiguousarray(normalised[..., 0]))
    with np.errstate(all="ignore"):
        area, major, minor, eccentricity, _ = fitted_ellipses(moments(outlines))
        shares = np.add.reduceat(red, _ENTROPY_BINS, axis=1) / red.sum(axis=1, keepdims=True)
    entropy = scipy.special.entr(shares).sum(axis=1) / np.log(2)
    darkest, brightest = mean_sd_quantiles(histograms(masks, grey_of(normalised)), (0, 1))[2:]
    median = mean_sd_quantiles(red, (0.5,))[2]
    return np.column_stack([area, eccentricity, major / minor, median, entropy, darkest, brightest])
