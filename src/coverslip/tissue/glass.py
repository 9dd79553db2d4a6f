"""Tell stain from glass, measured against the slide's own glass."""

from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from coverslip.slides import Overview
from coverslip.tissue.masks import border, close, dilate, fill_holes, pieces, seeded_pieces, thick_parts

FAINT_CHROMA, CLEAR_CHROMA = 7, 14
MIN_PIECE_UM2 = 5_000
MAX_HOLE_UM2 = 64_000
MAX_FIELD_UM2 = 100_000
GAP_UM = 32
FAT_WALL_UM, FAT_CELL_UM = 32, 200

_BLACK, _DARK, _OPAQUE = 6, 60, 128
_USUAL_GLASS = (245.0, 245.0, 245.0)
PLAUSIBLE_TINT = 0.65
"""However tinted, glass has a darkest channel of over this share of its brightest."""
_TINT_PINKNESS = -10  # Yellowed or bluish glass passes clearly more green than red or blue, and neither stain does.
_TINTED_SHARE = 0.2  # Strongly tinted glass is believed only where there is more of it than of any flat ink or mucin.
_SAMPLE_PIXELS = 250_000


@dataclass(frozen=True, eq=False)
class Section:
    """An overview whose glass is white, as planes."""

    red: np.ndarray
    green: np.ndarray
    blue: np.ndarray
    scanned: np.ndarray
    mpp: float

    def crop(self, window: tuple[slice, slice]) -> "Section":
        """The part within `window`."""
        return Section(self.red[window], self.green[window], self.blue[window], self.scanned[window], self.mpp)

    @cached_property
    def chroma(self) -> np.ndarray:
        """The brightest channel less the darkest."""
        planes = self.red, self.green, self.blue
        return reduce(np.maximum, planes) - reduce(np.minimum, planes)

    @cached_property
    def clear(self) -> np.ndarray:
        """Pixels that are plainly not glass: coloured, or dark."""
        return (self.chroma >= CLEAR_CHROMA) | (self.green < _OPAQUE)


def why_not_brightfield(overview: Overview) -> str | None:
    """What the image looks like instead, if it cannot be a brightfield stain."""
    pixels = _sample(overview.pixels)[_sample(overview.scanned)]
    brightest, darkest = pixels.max(axis=1), pixels.min(axis=1)
    lit = brightest > _BLACK
    if not brightest.any():
        return None
    # A converter's black fill is dark too, but what it surrounds is bright.
    if (brightest < _DARK).mean() > 0.3 and (not lit.any() or np.percentile(darkest[lit], 75) < _DARK):
        return "its background is dark, as in fluorescence or dark-field images"
    if (brightest - darkest).max() <= 2 and (darkest[lit] < np.percentile(darkest[lit], 99) - 40).mean() > 0.02:
        return "it is greyscale"
    return None


def whiten(overview: Overview) -> Section:
    """Divide by the colour of the glass, and paint unscanned areas white."""
    scanned = overview.scanned & ~_black_fill(overview.pixels)
    glass = _glass_colour(overview.pixels, scanned)
    planes = [
        cv2.convertScaleAbs(plane, alpha=255 / level)
        for plane, level in zip(cv2.split(overview.pixels), glass, strict=True)
    ]
    if not scanned.all():
        for plane in planes:
            plane[~scanned] = 255
    return Section(planes[0], planes[1], planes[2], scanned, overview.mpp)


def stained(section: Section) -> np.ndarray:
    """Coloured or dark pixels as pieces of tissue, with their narrow gaps and small holes."""
    mask = substantial(close(_coloured(section), GAP_UM / 2 / section.mpp), section)
    if mask.any() and mask.size * section.mpp**2 <= MAX_FIELD_UM2:
        return section.scanned  # one field of view: any gap in it is as small as the holes that are filled
    return fill_holes(mask, MAX_HOLE_UM2 / section.mpp**2) & section.scanned


def with_fat_and_holes(mask: np.ndarray, section: Section) -> np.ndarray:
    """The mask and all that it encloses. Faint walls show only in part, so gaps the size of a fat cell are bridged."""
    return fill_holes(close(mask, FAT_CELL_UM / 2 / section.mpp), np.inf) & section.scanned


def without_fat_and_holes(mask: np.ndarray, section: Section) -> np.ndarray:
    """The mask less its glass, but for narrow gaps, and less the thin walls of fat cells."""
    # Walls go first: once gaps are bridged, a mesh of small fat cells is solid too.
    solid = thick_parts(_coloured(section), FAT_WALL_UM / 2 / section.mpp)
    return substantial(mask & close(solid, GAP_UM / 2 / section.mpp), section)


def _coloured(section: Section) -> np.ndarray:
    # Stain absorbs green the most. The halo of mounting medium is yellow, and dirt is grey or bluish.
    faint = (section.chroma >= FAINT_CHROMA) & (section.green < section.blue) & (section.green <= section.red)
    return faint | section.clear


def substantial(mask: np.ndarray, section: Section) -> np.ndarray:
    """The pieces that are larger than a speck and hold some clear colour."""
    min_area = min(MIN_PIECE_UM2 / section.mpp**2, mask.size / 10)
    return seeded_pieces(mask, section.clear & mask, min_share=0.03, min_area=min_area)


def _black_fill(pixels: np.ndarray) -> np.ndarray:
    """Flat black that reaches the border or is a rectangle, as converters leave where nothing was scanned."""
    black = thick_parts(cv2.inRange(pixels, (0, 0, 0), (_BLACK,) * 3) > 0, 1)
    if not black.any():
        return black
    labels, boxes = pieces(black)
    fill = boxes[:, 4] > 0.9 * boxes[:, 2] * boxes[:, 3]
    fill[np.concatenate(border(labels))] = True
    return dilate(fill[labels] & black, 2)


def _glass_colour(pixels: np.ndarray, scanned: np.ndarray) -> tuple[float, ...]:
    """The colour of the brightest flat area that is not pink."""
    roughness = cv2.morphologyEx(cv2.extractChannel(pixels, 1), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    usable = _sample(scanned)
    flat = _sample(pixels)[usable & (_sample(roughness) <= 8)].astype(np.int16)
    darkest, chroma = flat.min(axis=1), np.ptp(flat, axis=1)
    pinkness = np.minimum(flat[:, 0], flat[:, 2]) - flat[:, 1]
    white, enough = darkest >= 254, max(9, 0.01 * usable.sum())
    # Some scanners fill what they skip with pure white, so glass is sought beside it.
    glass = ~white & (darkest >= 150) & (chroma <= 40) & (pinkness <= (6 if white.sum() >= enough else 14))
    is_tinted = (darkest >= 150) & (darkest >= PLAUSIBLE_TINT * flat.max(axis=1)) & (pinkness <= _TINT_PINKNESS)
    if glass.sum() < enough and is_tinted.sum() >= _TINTED_SHARE * usable.sum():
        glass = is_tinted
    if glass.sum() < max(enough, 0.05 * white.sum()):
        return (255.0, 255.0, 255.0) if white.sum() >= enough else _USUAL_GLASS
    return tuple(np.median(flat[glass & (darkest >= np.percentile(darkest[glass], 90) - 12)], axis=0))


def _sample(image: np.ndarray) -> np.ndarray:
    step = int((image.shape[0] * image.shape[1] / _SAMPLE_PIXELS) ** 0.5) + 1
    return image[::step, ::step]
