"""Which pages of a TIFF make up the slide, and what scale its header states."""

import operator
import re
from dataclasses import dataclass
from typing import Any

import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from coverslip.errors import InputError
from coverslip.slides import ome_layout
from coverslip.slides.print_detection import PREVIEW_SIDE, shows_label
from coverslip.slides.reader import MAX_SIDE_PICTURE_PIXELS, Correction, SidePicture
from coverslip.slides.scale import SCANNED_MPP

Planes = list[Any]
"""The pages of one level: one that holds all three colours, or one for each."""
Pyramid = list[Planes]
"""Levels from finest to coarsest."""

_TAG_MICRONS = {RESUNIT.INCH: 25_400.0, RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
_YCBCR_CODECS = (COMPRESSION.JPEG, COMPRESSION.APERIO_JP2000_YCBC)
# A line, an XML element or a JSON value that names a picture and nothing else: `label 387x463`, `Macro Image`.
_SIDE_PAGE = re.compile(
    r"""(?:^|<ImageType>|"(?:name|type|description)":\s*")\s*"""
    r"""(?:slide[ _]?)?(?:label|macro|overview|thumbnail)(?:[ _]?(?:image|picture))?"""
    r"""\s*(?:$|<|"|\d+\s*x\s*\d+)""",
    re.IGNORECASE | re.MULTILINE,
)
_MPP_NAMES = r"MPP|microns?[ _]?per[ _]?pixel"
_NUMBER = r"(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[+-]?\d+)?"
_APERIO_MACRO = 9  # The NewSubfileType of a macro picture, which newer scanners do not name.


@dataclass(frozen=True)
class Layout:
    """The slide within a TIFF. Labels, macro pictures and thumbnails are left out."""

    focal_planes: list[Pyramid]
    colour_order: list[int] | None = None
    """Where red, green and blue are among a level's channels, if the header tells."""
    ome_mpp: tuple[float, float] | None = None
    corrections: frozenset[Correction] = frozenset()


def read_layout(file: tifffile.TiffFile) -> Layout:
    """Return the pages of the slide. Raise `InputError` unless they hold whole, 8-bit colour images."""
    if not len(file.pages):
        raise InputError("it holds no image: the file is probably cut short. Copy it again.")
    layout = _ome_layout(file) if file.is_ome else _page_layout(file)
    for levels in layout.focal_planes:
        _require_colour(levels[0], is_named=layout.colour_order is not None)
        if any(_end(page) > file.filehandle.size for planes in levels for page in planes):
            raise InputError("the file is cut short. Copy or download it again.")
    return layout


def _require_colour(planes: Planes, is_named: bool) -> None:
    if None in planes:
        raise InputError("some of its planes are in files that are missing. Copy those beside it.")
    page = planes[0].keyframe
    colours = len(planes) * page.samplesperpixel
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in _YCBCR_CODECS
    is_colour = page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb or len(planes) == 3 or is_named
    if page.dtype != "uint8":
        raise InputError(f"its pixels are {page.dtype}, and Coverslip reads 8-bit colour. Export it as 8-bit RGB.")
    if colours not in (3, 4) or not is_colour:
        raise InputError(f"it has {colours} channel(s) or plane(s), not the red, green and blue of a brightfield scan.")


def _end(page: tifffile.TiffPage) -> int:
    if not page.dataoffsets or len(page.dataoffsets) != len(page.databytecounts):
        raise InputError("its list of tiles is damaged: the file is probably cut short. Copy it again.")
    return max(map(operator.add, page.dataoffsets, page.databytecounts))


def _ome_layout(file: tifffile.TiffFile) -> Layout:
    series = ome_layout.main_series(file)
    by_level = [ome_layout.focal_planes(level) for level in series.levels]
    focal_planes = [list(levels) for levels in zip(*by_level, strict=True)]
    pixels = ome_layout.pixels_element(file, series)
    order = None if pixels is None else ome_layout.colour_order(pixels, focal_planes[0][0])
    corrections = set()
    if order not in (None, [0, 1, 2]):
        corrections.add(Correction.CHANNEL_ORDER)
    if ome_layout.has_misleading_name(file, series):
        corrections.add(Correction.SIDE_PAGE)
    mpp = None if pixels is None else ome_layout.physical_size(pixels)
    return Layout(focal_planes, order, mpp, frozenset(corrections))


def _page_layout(file: tifffile.TiffFile) -> Layout:
    pages = [page.aspage() for page in file.pages]
    base = _base_page(pages)
    subordinate = [page.aspage() for page in base.pages or []]
    candidates = subordinate or [page for page in pages if page.is_tiled]
    levels = [base]
    was_misleading = base is not pages[0]
    for page in sorted(candidates, key=lambda page: -page.imagewidth):
        if page.imagewidth >= levels[-1].imagewidth or not _is_reduced_copy(page, base):
            continue
        if _is_named_side_page(page) or _is_unnamed_label(page, base):
            was_misleading = True
        else:
            levels.append(page)
    corrections = frozenset([Correction.SIDE_PAGE] if was_misleading else [])
    return Layout([[[page] for page in levels]], corrections=corrections)


def _base_page(pages: list[tifffile.TiffPage]) -> tifffile.TiffPage:
    """Return the first page that is no side picture, unless it is a small stand-in for a later one."""
    images = [page for page in pages if not _is_named_side_page(page)]
    if not images:
        raise SidePicture("its header says that it holds only a label, macro or thumbnail picture, and no slide.")
    rivals = [page for page in images if page is images[0] or page.is_tiled or images[0].is_reduced]
    return max(rivals, key=lambda page: page.imagewidth * page.imagelength)


def _is_named_side_page(page: tifffile.TiffPage) -> bool:
    if page.imagewidth * page.imagelength > MAX_SIDE_PICTURE_PIXELS:
        return False
    names = page.description, str(page.tags.valueof("PageName", ""))
    return page.subfiletype == _APERIO_MACRO or any(_SIDE_PAGE.search(name) for name in names)


def _is_reduced_copy(page: tifffile.TiffPage, base: tifffile.TiffPage) -> bool:
    step = base.imagewidth / page.imagewidth
    same_shape = abs(base.imagelength / step - page.imagelength) <= 1 + base.imagelength / base.imagewidth
    return same_shape and (page.dtype, page.samplesperpixel) == (base.dtype, base.samplesperpixel)


def _is_unnamed_label(page: tifffile.TiffPage, base: tifffile.TiffPage) -> bool:
    """Tell whether a page that only happens to have the slide's proportions shows a label."""
    whole_step = round(base.imagewidth / page.imagewidth)
    is_regular = abs(base.imagewidth / whole_step - page.imagewidth) <= 1
    if is_regular or page.shape[2:] != (3,) or page.dtype != "uint8" or max(page.shape) > PREVIEW_SIDE:
        return False
    return shows_label(page.asarray())


def scale(
    file: tifffile.TiffFile, page: tifffile.TiffPage, layout: Layout
) -> tuple[tuple[float, float] | None, float | None]:
    """Return the µm/px along x and y, and the objective's power, where the header states them."""
    if layout.ome_mpp:
        return layout.ome_mpp, None
    described = _described_number(page.description, _MPP_NAMES)
    objective = _described_number(page.description, "AppMag")
    if page.description.startswith("Aperio"):
        return ((described, described) if described else None), objective
    tagged = _tagged_scale(file, page)
    # Motic and others describe a slide as Aperio does, and leave placeholders in the resolution tags.
    if described and not (tagged and SCANNED_MPP[0] <= tagged[0] <= SCANNED_MPP[1]):
        return (described, described), objective
    return tagged, None


def _tagged_scale(file: tifffile.TiffFile, page: tifffile.TiffPage) -> tuple[float, float] | None:
    in_microns = (file.imagej_metadata or {}).get("unit") in ("micron", "um", r"\u00B5m")
    microns = 1.0 if in_microns else _TAG_MICRONS.get(RESUNIT(page.resolutionunit))
    if microns and "XResolution" in page.tags and all(page.resolution):
        return microns / page.resolution[0], microns / page.resolution[1]
    return None


def scanner(page: tifffile.TiffPage) -> str:
    """The maker and the instrument, as far as the header names them."""
    if page.description.startswith("Aperio"):
        instrument = re.search(r"\|\s*ScanScope ID\s*=\s*([^|]*)", page.description)
        return f"aperio {instrument[1] if instrument else ''}".strip()
    return " ".join(str(page.tags.valueof(name, "")) for name in ("Make", "Model")).strip()


def _described_number(description: str, names: str) -> float | None:
    """Return the number in a field such as `|MPP = 0.25` or `"mpp": 0.25`. `names` is a pattern for its name."""
    field = rf"""(?:^|[|;,{{\n])\s*"?(?:{names})"?\s*[=:]\s*"?({_NUMBER})"""
    number = re.search(field, description, re.IGNORECASE)
    return float(number[1].replace(",", ".")) if number else None
