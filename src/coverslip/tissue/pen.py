"""Marker ink. Each stroke is found by pixels that can only be ink, then followed out to where it fades."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from coverslip.tissue.density import Density
from coverslip.tissue.masks import beside, close, dilate, large_pieces, seeded_pieces, thick_parts

MIN_INK_UM2, MIN_STROKE_UM2 = 5_000, 20_000
MIN_BLACK_WIDTH_UM = 80
MAX_INK_DETAIL = 8
FADE_UM, FRINGE_UM, STREAK_GAP_UM = 400, 64, 48


@dataclass(frozen=True, eq=False)
class _Ink:
    certain: np.ndarray  # pixels that no tissue resembles
    likely: np.ndarray  # pixels of the ink's colour
    tint: Callable[[], np.ndarray]  # a mix of densities that the ink raises and the two stains hardly do
    min_tint: float


def find_black(density: Density, tissue: np.ndarray, mpp: float) -> np.ndarray:
    """Broad black marks. Dense nuclei are as dark in green, but let blue through."""
    black = thick_parts((density.least > 1.4) & (density.blue > 0.72 * density.green), MIN_BLACK_WIDTH_UM / 2 / mpp)
    unstained = density.blue > 0.9 * density.green
    return _strokes(_Ink(black, black, lambda: density.least, 0.3), tissue, unstained, mpp)


def find_pen(
    density: Density, tissue: np.ndarray, black: np.ndarray, detail: np.ndarray | None, mpp: float
) -> np.ndarray:
    """Coloured ink. `detail` is None for a scan too coarse to show cells, where colour alone decides."""
    pen = np.zeros_like(tissue)
    for ink in _inks(density, None if detail is None else cv2.blur(detail, (3, 3)) < MAX_INK_DETAIL):
        pen |= _strokes(ink, tissue, pen | black, mpp)
    return pen


def _inks(density: Density, smooth: np.ndarray | None) -> list[_Ink]:
    """Blood, melanin and dense nuclei share some inks' colours, so those inks must also lack the texture of cells."""
    red, green, blue = density
    # As ratios to green, colours do not depend on how thick the ink or the section is.
    red_ratio, blue_ratio = (cv2.divide(plane, green + 0.01) for plane in (red, blue))
    coloured, if_smooth = density.most > 0.25, True if smooth is None else smooth
    cold = coloured & ((red_ratio > 1.35) | ((red > 2.1) & (red_ratio > 1.05)))
    scarlet = coloured & (blue_ratio > 0.7) & (blue_ratio < 1.4) & (red_ratio < 0.25)
    only_scarlet = (blue_ratio > 0.77) & ((scarlet & (red_ratio < 0.16)) | ((green > 2.6) & (red_ratio < 0.35)))
    yellow = (blue > 0.5) & (blue_ratio > 1.4) & (blue > 1.5 * red)  # and orange and brown
    inks = [
        _Ink(cold, cold, lambda: red - 0.7 * green, 0.05),
        _Ink(yellow & (if_smooth | (blue_ratio > 1.9)), yellow, lambda: blue - 0.7 * green, 0.1),
        _Ink(only_scarlet & if_smooth, scarlet, lambda: blue - 0.45 * green - 0.35 * red, 0.03),
    ]
    if smooth is not None:
        violet = smooth & (green > 0.9) & (blue_ratio < 0.45) & (red_ratio > 0.45)
        inks.append(_Ink(violet, violet, lambda: red - blue, 0.1))
    return inks


def _strokes(ink: _Ink, tissue: np.ndarray, atypical: np.ndarray, mpp: float) -> np.ndarray:
    """Whatever has more of the ink's tint than this slide's tissue has, and joins certain ink.

    Once a slide is known to carry the ink, a stroke of its colour that lies partly on bare glass counts too.
    The tissue's own tint is measured outside `atypical`.
    """
    certain = ink.certain & tissue
    if np.count_nonzero(certain) * mpp**2 >= MIN_INK_UM2:
        certain &= large_pieces(close(certain, 1), MIN_INK_UM2 / mpp**2)
    if np.count_nonzero(certain) * mpp**2 < MIN_INK_UM2:
        return np.zeros_like(tissue)
    tinted = close(certain | _tinted(ink, certain, tissue & ~atypical, mpp), STREAK_GAP_UM / 2 / mpp)
    coloured = seeded_pieces(tinted, ink.likely, min_share=0.05, min_area=MIN_STROKE_UM2 / mpp**2)
    on_glass = beside(coloured, ~tissue, min_share=0.1)
    return tinted & seeded_pieces(dilate(tinted, STREAK_GAP_UM / 2 / mpp), certain | on_glass, min_share=0.01)


def _tinted(ink: _Ink, certain: np.ndarray, tissue: np.ndarray, mpp: float) -> np.ndarray:
    # Unsmoothed, single cells pass the threshold and carry the stroke far into the tissue.
    tint = cv2.blur(ink.tint(), (max(3, round(STREAK_GAP_UM / mpp) | 1),) * 2)
    far = cv2.distanceTransform((~certain).view(np.uint8), cv2.DIST_L2, 3) > FADE_UM / mpp
    clean = tint[tissue & far & ~ink.likely]
    median, upper = np.percentile(clean[:: len(clean) // 100_000 + 1], [50, 80]) if len(clean) else (0, 0)
    strength, faintest = np.median(tint[certain]) - median, max(ink.min_tint, median + 3 * (upper - median))
    plain = certain | (tint > max(faintest, median + 0.14 * strength))
    return (tint > max(faintest, median + 0.04 * strength)) & dilate(plain, FRINGE_UM / mpp)
