"""What can be said of an annotation file without its slide: whether it is usable, and what identifies its area."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides.annotations.class_names import NEGATIVE_REGION
from coverslip.slides.annotations.outlines import valid_area
from coverslip.slides.annotations.regions import read_annotations
from coverslip.slides.annotations.selection import Purpose, Region, named, select_area, split_classes
from coverslip.store import versions
from coverslip.store.keys import checksum, digest

# Two areas that differ by less than a pixel, through rounding, give the same tissue.
_SAME_AREA_PIXELS = 1.0


@dataclass(frozen=True)
class OutlineReview:
    """The result of reading one annotation file for one purpose."""

    key: str
    """Identifies the selected area among the inputs of a slide's stored results."""
    refusal: str | None = None


def review_outlines(path: Path, classes: Sequence[str] | None, purpose: Purpose) -> OutlineReview:
    """Return the key of the area that `read_regions` gives for these arguments, and its refusal if there is one.

    Stores take a file's bare checksum to stand for the literal area of `_literal_area`. A file whose class names
    call for another area, or for a refusal, therefore has another key, and only its slide is made again.
    """
    file_checksum = checksum(path)
    interpreted_key = digest(file_checksum, versions.OUTLINES)
    try:
        regions = [Region.of(annotation) for annotation in read_annotations(path, (0, 0))]
        area = select_area(regions, classes, purpose, f"its file of {purpose.value} outlines")
    except InputError as error:
        return OutlineReview(interpreted_key, str(error))
    is_literal = (area ^ _literal_area(regions, classes)).area < _SAME_AREA_PIXELS
    return OutlineReview(file_checksum if is_literal else interpreted_key)


def _literal_area(regions: Sequence[Region], classes: Sequence[str] | None) -> MultiPolygon:
    """Return the named classes, or else every outline, less `Ignore*` and the classes with a leading `!`."""
    wanted, unwanted = split_classes(classes)
    positive = [region for region in regions if region.label != NEGATIVE_REGION]
    chosen = named(positive, wanted) if wanted else positive
    cut = named(positive, ["Ignore*", *unwanted])
    return valid_area(valid_area([region.area for region in chosen]) - valid_area([region.area for region in cut]))
