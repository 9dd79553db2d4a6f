"""Which image of an OME-TIFF is the slide, and what its planes and channels are."""

import math
import re
import string
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from defusedxml import ElementTree

from coverslip.errors import InputError
from coverslip.slides.reader import MAX_SIDE_PICTURE_PIXELS, SidePicture
from coverslip.slides.side_names import kind_named_by, mention_in
from coverslip.slides.words import words_of

_MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_SCENE_SHARE = 0.3  # An image of this share of the largest is another scene, and no thumbnail.
_COLOUR_NAMES = (("r", "red", "rot", "rouge"), ("g", "green", "grün", "gruen", "vert"), ("b", "blue", "blau", "bleu"))
_COLOUR_WORDS = {word: colour for colour, words in enumerate(_COLOUR_NAMES) for word in words}
_OPACITY_NAMES = ("a", "alpha")
_COLOUR_CODES = {0xFF0000: 0, 0x00FF00: 1, 0x0000FF: 2}
_SIDE_WORD = re.compile("label|macro|overview|thumbnail", re.IGNORECASE)


def main_series(file: tifffile.TiffFile) -> tifffile.TiffPageSeries:
    """Return the slide's image. Raise `InputError` if the file holds several, or only side pictures."""
    images = [series for series in file.series if not _is_side_picture(series)]
    # An image is often named after its file, so a name such as `P1_macro` does not condemn the only image there is.
    images = images or [series for series in file.series if not _has_bare_side_name(series)]
    if not images:
        raise SidePicture(f"it holds only a picture named {file.series[0].name!r}, and no slide.")
    largest = max(images, key=lambda series: series.size)
    scenes = [series for series in images if series.size > _SCENE_SHARE * largest.size]
    if not _SIDE_WORD.search(largest.name):
        scenes = [series for series in scenes if not _SIDE_WORD.search(series.name)]
    if len(scenes) > 1:
        raise InputError("it holds several scenes. Export each as a file of its own.")
    return largest


def _is_side_picture(series: tifffile.TiffPageSeries) -> bool:
    mention = mention_in(series.name)
    is_small = series.keyframe.imagewidth * series.keyframe.imagelength <= MAX_SIDE_PICTURE_PIXELS
    return _has_bare_side_name(series) or bool(mention and mention.is_plain and is_small and not series.is_pyramidal)


def _has_bare_side_name(series: tifffile.TiffPageSeries) -> bool:
    """Tell whether an image is named like `macro image`, `Overview 2` or `P1.vsi - label`."""
    return kind_named_by(series.name.rpartition(" - ")[2].rstrip(string.digits)) is not None


def has_misleading_name(file: tifffile.TiffFile, slide: tifffile.TiffPageSeries) -> bool:
    """Tell whether a word in the slide's name would make another image of the file pass for the slide."""
    return bool(_SIDE_WORD.search(slide.name)) and not all(_SIDE_WORD.search(series.name) for series in file.series)


def focal_planes(level: tifffile.TiffPageSeries) -> list[list[Any]]:
    """Return the pages of one level, as a list of channels for each focal plane."""
    pages = list(level.pages)
    lengths = {axis: length for axis, length in zip(level.axes, level.shape, strict=True) if axis not in "YXS"}
    if lengths.get("T", 1) > 1:
        raise InputError(f"it holds {lengths['T']} time points. Export one of them as a file of its own.")
    if "Z" not in lengths or math.prod(lengths.values()) != len(pages):
        return [pages]
    numbers = np.arange(len(pages)).reshape(list(lengths.values()))
    by_depth = np.moveaxis(numbers, list(lengths).index("Z"), 0).reshape(lengths["Z"], -1)  # (planes, channels)
    return [[pages[number] for number in plane] for plane in by_depth.tolist()]


def pixels_element(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> Element | None:
    """Return the part of the header that describes an image."""
    matches = [
        (image, pixels)
        for image in ElementTree.fromstring(file.ome_metadata).iterfind(".//{*}Image")
        for pixels in image.iterfind("{*}Pixels")
        if pixels.get("SizeX") == str(series.keyframe.imagewidth)
    ]
    named = [pixels for image, pixels in matches if image.get("Name") == series.name]
    return next(iter(named or [pixels for _, pixels in matches]), None)


def physical_size(pixels: Element) -> tuple[float, float] | None:
    """Return the µm/px along x and y, if they are stated."""
    if not pixels.get("PhysicalSizeX"):
        return None
    x, y = (
        float(pixels.get(f"PhysicalSize{axis}", 0)) * _MICRONS.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0.0)
        for axis in "XY"
    )
    return x, y or x


def colour_order(pixels: Element, pages: list[tifffile.TiffPage]) -> list[int] | None:
    """Return where red, green and blue are among a level's channels, if their names or display colours tell."""
    channels = pixels.findall("{*}Channel")
    samples = pages[0].keyframe.samplesperpixel if pages[0] else 1
    has_opacity = any(channel.get("Name", "").lower() in _OPACITY_NAMES for channel in channels)
    if len(channels) != len(pages) * samples or len(channels) != 3 + has_opacity:
        return None
    # A display colour is too weak a sign to set against a page that is tagged as RGB.
    for colour_of in (_colour_by_name, _colour_by_code) if samples == 1 else (_colour_by_name,):
        colours = [colour_of(channel) for channel in channels]
        if all(colours.count(colour) == 1 for colour in range(3)):
            return [colours.index(colour) for colour in range(3)]
    return None


def _colour_by_name(channel: Element) -> int | None:
    words = words_of(channel.get("Name", ""))
    colours = {_COLOUR_WORDS[word] for word in words if word in _COLOUR_WORDS}
    return colours.pop() if len(colours) == 1 else None


def _colour_by_code(channel: Element) -> int | None:
    code = channel.get("Color", "")  # A signed integer whose four bytes are red, green, blue and opacity.
    return _COLOUR_CODES.get(int(code) >> 8 & 0xFFFFFF) if code.removeprefix("-").isdigit() else None
