"""Marker ink. Each stroke is found by pixels that can only be ink, then followed out to where it fades."""

import cv2
import numpy as np

from coverslip.tissue.density import Density
from coverslip.tissue.masks import close, dilate, large_pieces, seeded_pieces, thick_parts

MIN_INK_UM2 = 10_000
MIN_BLACK_WIDTH_UM = 100
MAX_INK_DETAIL = 6
FADE_UM = 400


def find_pen(density: Density, tissue: np.ndarray, detail: np.ndarray | None, mpp: float) -> np.ndarray:
    """Coloured ink. `detail` is None for a scan too coarse to show cells, where colour alone decides."""
    red, green, blue = density
    # Blood, melanin and dense nuclei share some inks' colours, but they have the texture of cells.
    smooth = tissue if detail is None else cv2.blur(detail, (3, 3)) < MAX_INK_DETAIL
    inks = [
        # Green and blue absorb more red than haematoxylin does.
        (red > 1.2 * green + 0.1, red - 0.7 * green, 0.05),
        # Red, orange, yellow and brown absorb more blue than eosin does.
        (smooth & _warm(density), blue - 0.4 * green - 0.5 * red, 0.03),
    ]
    if detail is not None:
        inks.append((smooth & (green > 0.9) & (blue < 0.45 * green) & (red > 0.45 * green), red - blue, 0.1))  # violet
    pen = np.zeros_like(tissue)
    for core, tint, floor in inks:
        pen |= _follow(core & tissue, tint, floor, tissue, mpp)
    return pen


def find_black(density: Density, tissue: np.ndarray, mpp: float) -> np.ndarray:
    """Broad black marks. Dense nuclei are as dark in green, but let blue through."""
    least = density.least
    core = thick_parts((least > 1.4) & (density.blue > 0.72 * density.green), MIN_BLACK_WIDTH_UM / 2 / mpp)
    return _follow(core & tissue, least, 0.3, tissue, mpp)


def _warm(density: Density) -> np.ndarray:
    red, green, blue = density
    scarlet = (green > 0.3) & (blue > 0.75 * green) & (red < 0.18 * green)
    return scarlet | ((blue > 1.3 * green + 0.2) & (blue > 1.5 * red))


def _follow(core: np.ndarray, tint: np.ndarray, floor: float, tissue: np.ndarray, mpp: float) -> np.ndarray:
    """Extend `core` through nearby pixels that have more of the ink's `tint` than this slide's tissue has."""
    if core.sum() * mpp**2 < MIN_INK_UM2:
        return np.zeros_like(core)
    core = large_pieces(close(core, 1), MIN_INK_UM2 / mpp**2) & core
    if not core.any():
        return core
    distance = cv2.distanceTransform((~core).view(np.uint8), cv2.DIST_L2, 3) * mpp
    clean = tint[tissue & (distance > FADE_UM)]
    if len(clean):
        median, upper = np.percentile(clean[:: len(clean) // 100_000 + 1], [50, 80])
        floor = max(floor, median + 3 * (upper - median))
    tinted = core | (tint > floor)
    # A streaky stroke is many pieces, so it is followed across small gaps.
    return seeded_pieces(dilate(tinted, 16 / mpp), core, min_share=0.01) & close(tinted, 24 / mpp)
