"""Fine detail, and the blur that its absence shows."""

from contextlib import suppress

import cv2
import numpy as np

from coverslip.runtime import map_threads
from coverslip.slides import Overview, Slide, UnreadableRegion
from coverslip.tissue.glass import Section
from coverslip.tissue.masks import dilate, local_mean, seeded_pieces

DETAIL_MPP = 2.0
WINDOW_UM = 120
MIN_BLUR_UM2 = 40_000
BLURRED_RATIO, SOFT_RATIO, MAX_BLURRED_DETAIL, MIN_STRUCTURE = 0.15, 0.22, 9, 2.5
CRISP_DETAIL = 30
NOISE = 1.0  # the detail that rounding and JPEG leave in a featureless area

_BLOCK = 96  # overview pixels


def shows_cells(slide: Slide) -> bool:
    """Whether the scan is fine enough to have detail at the size of cells."""
    return slide.mpp <= DETAIL_MPP * 1.05


def fine_detail(slide: Slide, overview: Overview, tissue: np.ndarray) -> np.ndarray:
    """For each overview pixel of tissue, the mean absolute Laplacian of green at 2 µm/px. 255 where it is not read."""
    zoom = overview.mpp / max(DETAIL_MPP, slide.mpp)
    detail = np.full(tissue.shape, 255, np.uint8)

    def measure(corner: tuple[int, int]) -> None:
        top, left = corner
        x, y, width, height = cv2.boundingRect(tissue[top : top + _BLOCK, left : left + _BLOCK].astype(np.uint8))
        if not width:
            return
        x, y = x + left, y + top
        origin = round(overview.x + x * overview.scale), round(overview.y + y * overview.scale)
        extent = max(1, round(width * overview.scale)), max(1, round(height * overview.scale))
        with suppress(UnreadableRegion):  # extraction counts unreadable tiles
            rgb = slide.read(*origin, *extent, size=(max(1, round(width * zoom)), max(1, round(height * zoom))))
            edges = _laplacian(cv2.extractChannel(rgb, 1))
            detail[y : y + height, x : x + width] = cv2.resize(edges, (width, height), interpolation=cv2.INTER_AREA)

    rows, columns = (range(0, length, _BLOCK) for length in tissue.shape)
    list(map_threads(measure, [(top, left) for top in rows for left in columns]))
    return detail


def find_blur(section: Section, tissue: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Tissue that has structure at the overview's scale but little at the scale of cells.

    The ratio does not depend on how strong the stain is, and tissue with no structure at either scale (colloid, mucin)
    is left alone. The rim is left out of the measure, since an edge against glass is structure without detail.
    """
    inner = cv2.erode(tissue.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & (detail < 255)
    window = max(9, WINDOW_UM / section.mpp)
    fine, coarse = local_mean(detail, inner, window), local_mean(_laplacian(section.green), inner, window)
    fine -= NOISE
    soft = tissue & (fine < MAX_BLURRED_DETAIL) & (fine < SOFT_RATIO * coarse)
    blurred = soft & (fine < BLURRED_RATIO * coarse) & (coarse > MIN_STRUCTURE)
    if blurred.any():  # one crisp nucleus shows that sparse tissue around it is in focus
        blurred &= ~dilate(inner & (detail > CRISP_DETAIL), window)
    blur = seeded_pieces(soft, blurred, min_share=0.15, min_area=MIN_BLUR_UM2 / section.mpp**2)
    return dilate(blur, window / 2) & tissue  # a window that reaches sharp tissue reads as sharp


def _laplacian(plane: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.Laplacian(plane, cv2.CV_16S))
