"""Which pages of a TIFF make up the slide, and what scale its header states."""

import operator
import re
from typing import Any

import tifffile
from defusedxml import ElementTree
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from coverslip.errors import InputError

Planes = list[Any]
"""The pages of one level: one that holds all three colours, or one for each."""

_OME_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_TAG_MICRONS = {RESUNIT.INCH: 25_400.0, RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
_YCBCR_CODECS = (COMPRESSION.JPEG, COMPRESSION.APERIO_JP2000_YCBC)
_NOT_THE_SLIDE = re.compile("label|macro|overview|thumbnail", re.IGNORECASE)


def pyramid(file: tifffile.TiffFile) -> list[Planes]:
    """Levels from finest to coarsest. Labels, macro images and thumbnails are left out."""
    if not len(file.pages):
        raise InputError("it holds no image: the file is probably cut short. Copy it again.")
    levels: list[Planes] = (
        [list(level.pages) for level in _main_series(file).levels] if file.is_ome else _page_levels(file)
    )
    page = levels[0][0].keyframe
    colours = len(levels[0]) * page.samplesperpixel
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _YCBCR_CODECS
    is_colour = page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb or len(levels[0]) == 3
    if page.dtype != "uint8":
        raise InputError(f"its pixels are {page.dtype}, and Coverslip reads 8-bit colour. Export it as 8-bit RGB.")
    if colours not in (3, 4) or not is_colour or len(levels[0]) == 4 or None in levels[0]:
        raise InputError(f"it has {colours} channel(s) or plane(s), not the red, green and blue of a brightfield scan.")
    if any(_end(page) > file.filehandle.size for planes in levels for page in planes):
        raise InputError("the file is cut short. Copy or download it again.")
    return levels


def _end(page: tifffile.TiffPage) -> int:
    if not page.dataoffsets or len(page.dataoffsets) != len(page.databytecounts):
        raise InputError("its list of tiles is damaged: the file is probably cut short. Copy it again.")
    return max(map(operator.add, page.dataoffsets, page.databytecounts))


def _page_levels(file: tifffile.TiffFile) -> list[Planes]:
    base = file.pages.first
    others = [page.aspage() for page in base.pages or [page for page in file.pages[1:] if page.aspage().is_tiled]]
    levels = [base]
    for page in sorted(others, key=lambda page: -page.imagewidth):
        step = base.imagewidth / page.imagewidth
        same_shape = abs(base.imagelength / step - page.imagelength) <= 1 + base.imagelength / base.imagewidth
        same_pixels = (page.dtype, page.samplesperpixel) == (base.dtype, base.samplesperpixel)
        if same_shape and same_pixels and page.imagewidth < levels[-1].imagewidth:
            levels.append(page)
    return [[page] for page in levels]


def _main_series(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    images = [series for series in file.series if not _NOT_THE_SLIDE.search(series.name)] or file.series
    largest = max(images, key=lambda series: series.size)
    if sum(series.size > 0.3 * largest.size for series in images) > 1:
        raise InputError("it holds several scenes. Export each as a file of its own.")
    return largest


def scale(file: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[tuple[float, float] | None, float | None]:
    """The µm/px along x and y, and the objective's power, where the header states them."""
    if page.description.startswith("Aperio"):
        mpp, objective = (_aperio_number(page.description, name) for name in ("MPP", "AppMag"))
        return ((mpp, mpp) if mpp else None), objective
    if file.is_ome:
        for pixels in ElementTree.fromstring(file.ome_metadata).iterfind(".//{*}Pixels"):
            if pixels.get("SizeX") == str(page.imagewidth) and pixels.get("PhysicalSizeX"):
                x, y = (_ome_microns(pixels, axis) for axis in "XY")
                return (x, y or x), None
    in_microns = (file.imagej_metadata or {}).get("unit") in ("micron", "um", r"\u00B5m")
    microns = 1.0 if in_microns else _TAG_MICRONS.get(RESUNIT(page.resolutionunit))
    if microns and "XResolution" in page.tags and all(page.resolution):
        return (microns / page.resolution[0], microns / page.resolution[1]), None
    return None, None


def scanner(page: tifffile.TiffPage) -> str:
    """The maker and the instrument, as far as the header names them."""
    if page.description.startswith("Aperio"):
        found = re.search(r"\|\s*ScanScope ID\s*=\s*([^|]*)", page.description)
        return f"aperio {found[1] if found else ''}".strip()
    return " ".join(str(page.tags.valueof(name, "")) for name in ("Make", "Model")).strip()


def _aperio_number(description: str, name: str) -> float | None:
    found = re.search(rf"\|\s*{name}\s*=\s*(\d+(?:[.,]\d+)?)", description)
    return float(found[1].replace(",", ".")) if found else None


def _ome_microns(pixels: Any, axis: str) -> float:
    unit = pixels.get(f"PhysicalSize{axis}Unit", "µm")
    return float(pixels.get(f"PhysicalSize{axis}", 0)) * _OME_MICRONS.get(unit, 0.0)
