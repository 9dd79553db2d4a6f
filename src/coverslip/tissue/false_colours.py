"""Noticing that a slide's colours are wrong, from bare glass that has a colour no glass has."""

import cv2
import numpy as np

from coverslip.errors import InputError
from coverslip.slides import Overview, Slide, UnreadableRegion
from coverslip.tissue.glass import PLAUSIBLE_TINT

_PALE_TINT = 0.8
_PALE = 150
_LIT = 100  # A darker area is a converter's fill, or the background of another kind of image.
_WHITE = 254
_FLAT = 6
_ALIKE = 12
_LEAST_FALSE_GLASS = 0.03
_LEAST_TRUE_GLASS = 0.02
_STAIN_PINKNESS = 0.15  # Both stains absorb green the most, by at least this share of their chroma.
_CLIPPED = 250

_SAMPLE_PIXELS = 250_000
_PROBES = 9
_PROBE_PIXELS = 16
_PROBE_MPP = 2.0  # At this scale tissue of any kind has texture, and a sensor's noise has averaged out.
_BARE = 3.0


class FalseColours(InputError):
    """A slide's pixels are not the colours that were scanned."""


def require_true_colours(slide: Slide, overview: Overview) -> None:
    """Raise `FalseColours` if a slide has no glass of a plausible tint, and a featureless area that no stain gives."""
    step = int((overview.scanned.size / _SAMPLE_PIXELS) ** 0.5) + 1
    pixels = np.ascontiguousarray(overview.pixels[::step, ::step])
    scanned = overview.scanned[::step, ::step]
    brightest = pixels.max(axis=2)
    darkest = pixels.min(axis=2)
    is_white = scanned & (darkest >= _WHITE)  # It may be glass, or what a converter put where nothing was scanned.
    is_pale = scanned & ~is_white & (darkest >= _PALE) & (darkest >= _PALE_TINT * brightest)
    if is_pale.sum() >= _LEAST_TRUE_GLASS * scanned.sum():
        return
    is_flat = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2) <= _FLAT
    is_suspect = scanned & is_flat & (brightest >= _LIT) & (darkest < PLAUSIBLE_TINT * brightest)
    if not is_suspect.any():
        return
    red, green, blue = np.median(pixels[is_suspect], axis=0).astype(int).tolist()
    is_suspect &= np.abs(pixels - np.array([red, green, blue], np.int16)).max(axis=2) <= _ALIKE
    is_large = is_suspect.sum() >= max(_LEAST_FALSE_GLASS * scanned.sum(), is_white.sum() / 4)
    if is_large and not _could_be_stain(red, green, blue) and _is_bare(slide, overview, np.argwhere(is_suspect) * step):
        raise FalseColours(
            f"{slide.path.name} is in false colours: its bare glass reads as RGB ({red}, {green}, {blue}), far from "
            "white. Its colour space was probably mistaken when it was converted. Use the scanner's own file, or "
            "convert it again."
        )


def _could_be_stain(red: int, green: int, blue: int) -> bool:
    """Tell whether a colour is a pink or a purple, as of colloid, and not the magenta of RGB decoded as YCbCr."""
    chroma = max(red, green, blue) - min(red, green, blue)
    return min(red, blue) - green >= _STAIN_PINKNESS * chroma and min(red, blue) < _CLIPPED


def _is_bare(slide: Slide, overview: Overview, places: np.ndarray) -> bool:
    """Tell whether these (row, column) places of the overview are featureless at high power too."""
    side = _PROBE_PIXELS * max(1.0, _PROBE_MPP / slide.mpp)
    spreads = []
    for row, column in places[np.linspace(0, len(places) - 1, _PROBES + 2).astype(int)[1:-1]].tolist():
        x = np.clip(overview.x + (column + 0.5) * overview.scale - side / 2, 0, max(0, slide.size[0] - side))
        y = np.clip(overview.y + (row + 0.5) * overview.scale - side / 2, 0, max(0, slide.size[1] - side))
        try:
            probe = slide.read(float(x), float(y), side, side, size=(_PROBE_PIXELS, _PROBE_PIXELS), filter="box")
        except UnreadableRegion:
            continue
        spreads.append(probe.std(axis=(0, 1)).max())
    return bool(spreads and np.median(spreads) < _BARE)
