"""The tiles that the browser asks for. At zoom 0 one tile holds the slide, and each further zoom halves the scale."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from coverslip.explain.painting import Frame
from coverslip.slides import Slide, UnreadableRegion
from coverslip.slides.resize import resize
from coverslip.slides.slide import Box
from coverslip.viewer.caching import shared_cache

TILE = 512
FINEST_SCALE = 0.25
"""Outlines stay thin when the slide is magnified past its own pixels."""
_OVERVIEW_ZOOM = 2
_LONGEST_READ = 4096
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
            return self._from_overview(frame) if frame.scale >= self._overview_scale else self._from_slide(frame)
        except UnreadableRegion:
            return np.full((TILE, TILE, 3), _UNREADABLE_GREY, np.uint8)

    def _from_slide(self, frame: Frame) -> np.ndarray:
        """In blocks, since a file with no pyramid is read at full size."""
        size, tile = min(TILE, int(_LONGEST_READ / frame.scale)), np.empty((TILE, TILE, 3), np.uint8)
        for top, left in itertools.product(range(0, TILE, size), repeat=2):
            x, y, side = frame.x + left * frame.scale, frame.y + top * frame.scale, size * frame.scale
            tile[top : top + size, left : left + size] = self._slide.read(x, y, side, side, size=(size, size))
        return tile

    def _from_overview(self, frame: Frame) -> np.ndarray:
        step = round(frame.scale / self._overview_scale)
        left, top = np.round(np.subtract(frame[:2], self._slide.bounds[:2]) / self._overview_scale).astype(int)
        part = self._overview()[top : top + TILE * step, left : left + TILE * step]
        rows, columns = (length // step for length in part.shape[:2])
        tile = np.full((TILE, TILE, 3), 255, np.uint8)
        if rows and columns:
            tile[:rows, :columns] = resize(part[: rows * step, : columns * step], (columns, rows), "box")
        return tile
