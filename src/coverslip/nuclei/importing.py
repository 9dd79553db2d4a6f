"""Nuclei found by other tools, as GeoJSON or label images."""

from __future__ import annotations

import logging
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.errors import InputError
from coverslip.nuclei.label_images import read_label_image
from coverslip.nuclei.outlines import CELL_TYPES, UNKNOWN_TYPE, Nuclei
from coverslip.nuclei.parquet import read_nuclei
from coverslip.nuclei.polygons import from_polygons, type_codes
from coverslip.slides import Slide
from coverslip.slides.annotations import read_geojson, valid_area

logger = logging.getLogger(__name__)

NUCLEI_SUFFIXES = (".geojson", ".json", ".png", ".tif", ".tiff", ".parquet")
MAX_NUCLEUS_UM = 200
MAX_GEOJSON_MEGABYTES = 2000
# The class names of QuPath and of the PanNuke, CoNIC and NuCLS data sets.
TYPE_OF_CLASS = (
    {name: name for name in CELL_TYPES}
    | dict.fromkeys(("lymphocytes", "immune", "immune cells", "inflammatory"), "lymphocyte")
    | dict.fromkeys(("epithelium", "tumor", "tumour", "neoplastic"), "epithelial")
    | dict.fromkeys(("stroma", "connective", "fibroblast"), "stromal")
)
_BILINEAR = np.array([1, 2, 1], np.float32)


def import_nuclei(path: Path, slide: Slide) -> Nuclei:
    """The nuclei of `slide` in a GeoJSON file, a label image of the whole slide, or Coverslip's own Parquet."""
    suffix = path.suffix.lower()
    if suffix not in NUCLEI_SUFFIXES:
        raise InputError(f"{path.name} is not a nuclei file. Give one that ends in {', '.join(NUCLEI_SUFFIXES)}.")
    if suffix == ".parquet":
        nuclei = read_nuclei(path)
    else:
        nuclei = _from_geojson(path, slide) if suffix.endswith("json") else _from_label_image(path, slide)
    outside = ((nuclei.centres < 0) | (nuclei.centres > slide.size)).any(axis=1)
    if outside.sum() > 0.05 * len(nuclei):
        raise InputError(
            f"{outside.sum():,} of the {len(nuclei):,} nuclei in {path.name} lie outside {slide.path.name}. "
            "Check that the file belongs to this slide, and export it in full-resolution pixels."
        )
    return nuclei.take(~outside) if outside.any() else nuclei


def _from_geojson(path: Path, slide: Slide) -> Nuclei:
    outlines = read_geojson(path, origin=slide.bounds[:2], nuclei=True, max_megabytes=MAX_GEOJSON_MEGABYTES)
    # QuPath exports the regions that were searched along with the detections in them.
    outlines = [outline for outline in outlines if outline.detection] or outlines
    polygons = np.array([outline.geometry for outline in outlines], object)
    simple = (shapely.get_type_id(polygons) == shapely.GeometryType.POLYGON) & shapely.is_valid(polygons)
    for index in np.flatnonzero(~simple):
        polygons[index] = max(valid_area(polygons[index]).geoms, key=shapely.area, default=shapely.Polygon())
    left, top, right, bottom = shapely.bounds(polygons).T
    usable = (shapely.area(polygons) > 0) & (np.maximum(right - left, bottom - top) * slide.mpp <= MAX_NUCLEUS_UM)
    if not usable.all():
        problem = f"{(~usable).sum():,} objects in {path.name} have no area or are over {MAX_NUCLEUS_UM} µm across"
        if not usable.any():
            raise InputError(f"All {problem}. Export the nuclei themselves, as polygons.")
        logger.warning("%s, and are left out.", problem)
    names = (next(filter(None, (TYPE_OF_CLASS.get(name.lower()) for name in o.names)), None) for o in outlines)
    return from_polygons(polygons[usable], type_codes(names)[usable])


def _from_label_image(path: Path, slide: Slide) -> Nuclei:
    from scipy.ndimage import find_objects  # It takes a third of a second, which no other route should pay.

    labels = read_label_image(path)
    (height, width), scale = labels.shape, np.divide(slide.size, labels.shape[::-1])
    if abs(height * scale[0] - slide.size[1]) > 2 * scale.max():
        raise InputError(
            f"{path.name} is {width}×{height}, which is not the shape of {slide.path.name} ({slide.size[0]}×"
            f"{slide.size[1]}). Save labels for the whole image, at any scale, or export the nuclei as GeoJSON."
        )
    polygons = []
    for label, (rows, columns) in enumerate(find_objects(labels), 1):
        if max(rows.stop - rows.start, columns.stop - columns.start) * scale[0] * slide.mpp > MAX_NUCLEUS_UM:
            raise InputError(
                f"One value in {path.name} spans over {MAX_NUCLEUS_UM} µm, so it is not a nucleus. "
                "Give each nucleus its own value, and the background 0."
            )
        ring = np.add(_trace(labels[rows, columns] == label), (columns.start, rows.start))
        polygons.append(shapely.Polygon(ring * scale))
    return from_polygons(np.array(polygons, object), np.full(len(polygons), UNKNOWN_TYPE, np.int8))


def _trace(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The outline of the largest piece, halfway between its pixels' centres and their neighbours'."""
    halves = np.zeros((2 * mask.shape[0] + 1, 2 * mask.shape[1] + 1), np.uint8)
    halves[1::2, 1::2] = mask
    inside = cv2.sepFilter2D(halves, -1, _BILINEAR, _BILINEAR, borderType=cv2.BORDER_CONSTANT) >= 2
    contours, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea)[:, 0] / 2
