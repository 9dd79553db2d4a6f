"""The part of a slide that an annotation file selects."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import shapely
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides.annotations.geojson import read_geojson
from coverslip.slides.annotations.outlines import Outline, valid_area
from coverslip.slides.annotations.viewer_xml import read_xml
from coverslip.text import fold_text, some

logger = logging.getLogger(__name__)

REGION_SUFFIXES = (".geojson", ".json", ".xml")
_CLASSES_LISTED = 20
_NOT_TUMOUR = re.compile(
    r"necro|\bstroma\b|\bnormal|benign|art[ei]fact|background|exclu|no[nt]?.?tumou?r", re.IGNORECASE
)


def read_regions(path: Path, *, classes: Sequence[str] | None, bounds: tuple[int, int, int, int]) -> MultiPolygon:
    """The area of `classes` (of all outlines if there are none), valid, in level-0 pixels.

    A class written with a leading `!` is cut out, as is QuPath's `Ignore*`. Names match whatever their case. `bounds` is
    the slide's scanned (x, y, width, height).
    """
    outlines, wanted = read_areas(path, bounds), [name for name in classes or () if not name.startswith("!")]
    exclude = ["Ignore*", *(name[1:] for name in classes or () if name.startswith("!"))]
    chosen = _named(outlines, wanted) if wanted else outlines
    found = sorted({name for outline in outlines for name in outline.names})
    if not chosen:
        raise InputError(
            f"{path} has no region of class {' or '.join(map(repr, wanted))}. Classes found: "
            f"{some(map(repr, found), _CLASSES_LISTED) or 'none'}. Name one of those, or no class to use every outline."
        )
    if not classes and any(_NOT_TUMOUR.search(name) for name in found):
        raise InputError(
            f"{path} has outlines that seem not to be tumour, among {some(map(repr, found), _CLASSES_LISTED)}. "
            "Name the classes to use, in `region_classes` under [cohort] or with --region-class."
        )
    area = valid_area([outline.geometry for outline in chosen])
    x, y, width, height = bounds
    inside = valid_area(area & shapely.box(x, y, x + width, y + height))
    if inside.is_empty:
        raise InputError(
            f"{path} has no region on the slide, which spans ({x}, {y}) to ({x + width}, {y + height}) px. "
            "Check that the file belongs to this slide and counts full-resolution pixels."
        )
    if inside.area < area.area / 2:
        logger.warning("Most of the area in %s lies off the slide. Check that it belongs to this scan.", path)
    return valid_area(inside - valid_area([outline.geometry for outline in _named(outlines, exclude)]))


def read_areas(path: Path, bounds: tuple[int, int, int, int]) -> list[Outline]:
    """Each drawn outline that encloses an area, valid, in level-0 pixels."""
    if path.suffix.lower() not in REGION_SUFFIXES:
        raise InputError(f"{path} is not an annotation file. Use QuPath .geojson, or ASAP or ImageScope .xml.")
    outlines = read_xml(path) if path.suffix.lower() == ".xml" else read_geojson(path, origin=bounds[:2])
    # An export of all objects holds cells as well, and a cell of class "Tumor" is not a tumour region.
    drawn = [outline for outline in outlines if not outline.detection] or outlines
    repaired = [outline._replace(geometry=valid_area(outline.geometry)) for outline in drawn]
    areas = [outline for outline in repaired if not outline.geometry.is_empty]
    if not areas:
        raise InputError(f"{path} has no outline that encloses an area. Draw regions as polygons, not points or lines.")
    return areas


def _named(outlines: list[Outline], names: Sequence[str]) -> list[Outline]:
    wanted = {fold_text(name) for name in names}
    return [outline for outline in outlines if wanted & {fold_text(name) for name in outline.names}]
