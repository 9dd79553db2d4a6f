"""The tiles that the browser asks for. At zoom 0 one tile holds the slide, and each further zoom halves the scale."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from coverslip.explain.painting import Frame
from coverslip.slides import Slide, UnreadableRegion
from coverslip.slides.slide import Box
from coverslip.viewer.caching import shared_cache

TILE = 512
FINEST_SCALE = 0.25
"""Outlines stay thin when the slide is magnified past its own pixels."""
_OVERVIEW_ZOOM = 3
_UNREADABLE_GREY = 200


@dataclass(frozen=True)
class Pyramid:
    bounds: Box

    @property
    def native_zoom(self) -> int:
        """The zoom at which a tile has the slide's own pixels."""
        return max(0, math.ceil(math.log2(max(self.bounds[2:]) / TILE)))

    @property
    def last_zoom(self) -> int:
        return self.native_zoom - round(math.log2(FINEST_SCALE))

    def scale(self, zoom: int) -> float:
        return 2.0 ** (self.native_zoom - zoom)

    def frame(self, zoom: int, column: int, row: int) -> Frame:
        if zoom > self.last_zoom or max(column, row) >= 2**zoom:
            raise LookupError
        scale = self.scale(zoom)
        return Frame(self.bounds[0] + column * TILE * scale, self.bounds[1] + row * TILE * scale, scale, TILE, TILE)


class Pixels:
    """The slide itself. Low power comes from one overview, since the file may have no small levels."""

    def __init__(self, slide: Slide, pyramid: Pyramid) -> None:
        self._slide = slide
        self._overview_scale = scale = max(2, pyramid.scale(_OVERVIEW_ZOOM))
        self._overview = shared_cache(lambda: slide.overview(slide.mpp * scale).pixels)

    def read(self, frame: Frame) -> np.ndarray:
        try:
            if frame.scale >= self._overview_scale:
                return self._from_overview(frame)
            return self._slide.read(frame.x, frame.y, TILE * frame.scale, TILE * frame.scale, size=(TILE, TILE))
        except UnreadableRegion:
            return np.full((TILE, TILE, 3), _UNREADABLE_GREY, np.uint8)

    def _from_overview(self, frame: Frame) -> np.ndarray:
        step = round(frame.scale / self._overview_scale)
        left, top = np.round(np.subtract(frame[:2], self._slide.bounds[:2]) / self._overview_scale).astype(int)
        part = self._overview()[top : top + TILE * step, left : left + TILE * step]
        square = np.full((TILE * step, TILE * step, 3), 255, np.uint8)
        square[: part.shape[0], : part.shape[1]] = part
        return cv2.resize(square, (TILE, TILE), interpolation=cv2.INTER_AREA)
