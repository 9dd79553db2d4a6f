"""The part of a slide that an annotation file selects."""

import logging
from collections.abc import Sequence
from pathlib import Path

import shapely
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides.annotations.class_names import NEGATIVE_REGION
from coverslip.slides.annotations.geojson import read_geojson_annotations
from coverslip.slides.annotations.outlines import Annotation, Outline, valid_area
from coverslip.slides.annotations.selection import Purpose, Region, select_area
from coverslip.slides.annotations.viewer_xml import read_xml

logger = logging.getLogger(__name__)

REGION_SUFFIXES = (".geojson", ".json", ".xml")


def read_regions(
    path: Path,
    *,
    classes: Sequence[str] | None,
    bounds: tuple[int, int, int, int],
    purpose: Purpose = Purpose.TUMOUR,
) -> MultiPolygon:
    """Return the area that a file outlines, valid, in level-0 pixels.

    `classes` names the outlines that count, whatever their case, and a name with a leading `!` is cut out. With none,
    the file's own class names must make plain which outlines show the `purpose`. `bounds` is the slide's scanned
    (x, y, width, height). Raises `InputError` if the file is unusable, or the choice is unclear.
    """
    regions = [Region.of(annotation) for annotation in read_annotations(path, bounds[:2])]
    area = select_area(regions, classes, purpose, path.name)
    x, y, width, height = bounds
    inside = valid_area(area & shapely.box(x, y, x + width, y + height))
    if inside.is_empty and not area.is_empty:
        raise InputError(
            f"{path.name} has no region on the slide, which spans ({x}, {y}) to ({x + width}, {y + height}) px. "
            "Check that the file belongs to this slide and counts full-resolution pixels."
        )
    if inside.area < area.area / 2:
        logger.warning("Most of the area in %s lies off the slide. Check that it belongs to this scan.", path)
    return inside


def read_epithelium(path: Path, bounds: tuple[int, int, int, int]) -> MultiPolygon:
    """Return the epithelium that a file outlines, as `read_regions` returns the tumour."""
    return read_regions(path, classes=None, bounds=bounds, purpose=Purpose.EPITHELIUM)


def read_areas(path: Path, bounds: tuple[int, int, int, int]) -> list[Outline]:
    """Return each drawn outline that encloses an area, valid, in level-0 pixels, whatever its class."""
    annotations = read_annotations(path, bounds[:2])
    return [annotation.outline for annotation in annotations if annotation.label != NEGATIVE_REGION]


def read_annotations(path: Path, origin: tuple[int, int]) -> list[Annotation]:
    """Return each drawn annotation that encloses an area, repaired. `origin` is the corner of the scanned bounds."""
    suffix = path.suffix.lower()
    if suffix not in REGION_SUFFIXES:
        raise InputError(f"{path.name} is not an annotation file. Use QuPath .geojson, or ASAP or ImageScope .xml.")
    annotations = read_xml(path) if suffix == ".xml" else read_geojson_annotations(path, origin)
    # An export of all objects holds cells as well, and a cell of class "Tumor" is not a tumour region.
    drawn = [annotation for annotation in annotations if not annotation.outline.detection] or annotations
    areas = []
    for annotation in drawn:
        area = valid_area(annotation.outline.geometry)
        if not area.is_empty:
            areas.append(annotation._replace(outline=annotation.outline._replace(geometry=area)))
    if not areas:
        raise InputError(
            f"{path.name} has no outline that encloses an area. Draw regions as polygons, not points or lines."
        )
    return areas
