"""A slide, read by level-0 boxes whatever its pyramid."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from coverslip.slides.reader import Reader, UnreadableRegion
from coverslip.slides.resize import Filter, resize
from coverslip.slides.scale import header_scale

MAX_UNREADABLE = 0.05
"""The share of a slide that may be corrupt before the whole slide is refused."""

_LEVEL_TOLERANCE = 1.02  # A downsample of 4.0003, or a scan at 0.2527 µm/px, still serves a request for 4 or 1.0.
_CACHE_BYTES = 128 << 20
_OVERVIEW_BLOCK = 2048
_BAND_TILES = 32

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Overview:
    """The scanned part of a slide at low power. Pixel (0, 0) starts at level-0 (`x`, `y`)."""

    pixels: np.ndarray
    scanned: np.ndarray
    x: int
    y: int
    scale: float
    """Level-0 pixels per overview pixel."""
    mpp: float


class Slide:
    """Made by `open_slide`. Reads may come from several threads."""

    def __init__(self, path: Path, reader: Reader, mpp: float, mpp_source: str) -> None:
        base = reader.levels[0]
        self.path, self.mpp, self.mpp_source, self.series = path, mpp, mpp_source, reader.series
        self.scanner, self.has_profile = reader.scanner, reader.has_profile
        self.header_mpp = header_scale(reader)
        self.corrections = reader.corrections
        self.is_small = reader.is_small
        self.is_tiled = reader.is_tiled
        self.has_pyramid = len(reader.levels) > 1
        self.size = base.width, base.height
        self.bounds: Box = reader.bounds or (0, 0, base.width, base.height)
        self._reader = reader
        chunks = max(2, _CACHE_BYTES // (3 * base.chunk_width * base.chunk_height))
        self._chunk = functools.lru_cache(chunks)(reader.chunk)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._chunk.cache_clear()
        self._reader.close()

    def read(
        self, x: float, y: float, width: float, height: float, *, size: tuple[int, int], filter: Filter = "bilinear"
    ) -> np.ndarray:
        """A level-0 box as RGB of `size`, by one antialiased resize. What was not scanned is white."""
        level, box = self._locate(x, y, width, height, size)
        pixels = np.empty((box[3], box[2], 3), np.uint8)
        pixels.fill(255)
        for target, part in self._parts(level, box):
            pixels[target] = part[..., :3]
        return resize(pixels, size, filter)

    def reading_order(self, coords: np.ndarray, side: int) -> np.ndarray:
        """An order of tiles in which each stored chunk is still cached when its neighbours need it."""
        band = max(_BAND_TILES * side, self._reader.levels[0].chunk_width)
        return np.lexsort((coords[:, 0], coords[:, 1], coords[:, 0] // band))

    def overview(self, mpp: float) -> Overview:
        """The whole slide at `mpp`, built block by block so that it needs no pyramid."""
        x, y, width, height = self.bounds
        scale = mpp / self.mpp
        rows, columns = max(1, round(height / scale)), max(1, round(width / scale))
        pixels, scanned = np.full((rows, columns, 3), 255, np.uint8), np.zeros((rows, columns), bool)
        shape = self._reader.levels[self._level_for(scale)]
        across = max(1, int(max(_OVERVIEW_BLOCK, shape.chunk_width) * shape.downsample / scale))
        down = max(1, int((_OVERVIEW_BLOCK * shape.downsample / scale) ** 2 / across))
        blocks = list(itertools.product(range(0, rows, down), range(0, columns, across)))
        lost = 0
        for top, left in blocks:
            size = min(across, columns - left), min(down, rows - top)
            box = x + left * scale, y + top * scale, size[0] * scale, size[1] * scale
            block = np.s_[top : top + size[1], left : left + size[0]]
            try:
                pixels[block] = self.read(*box, size=size, filter="box")
                scanned[block] = self._scanned(*box, size)
            except UnreadableRegion:
                lost += size[0] * size[1]
                if lost > MAX_UNREADABLE * rows * columns:
                    raise
        return Overview(pixels, scanned, x, y, scale, mpp)

    def _scanned(self, x: float, y: float, width: float, height: float, size: tuple[int, int]) -> np.ndarray:
        level, box = self._locate(x, y, width, height, size)
        opacity = np.zeros((box[3], box[2]), np.uint8)
        for target, part in self._parts(level, box):
            opacity[target] = part[..., 3] if part.shape[2] == 4 else 255
        if opacity.min() == 255:
            return np.ones(size[::-1], bool)
        return cv2.resize(opacity, size, interpolation=cv2.INTER_AREA) > 127

    def _level_for(self, downsample: float) -> int:
        levels = enumerate(self._reader.levels)
        return max((index for index, level in levels if level.downsample <= downsample * _LEVEL_TOLERANCE), default=0)

    def _locate(self, x: float, y: float, width: float, height: float, size: tuple[int, int]) -> tuple[int, Box]:
        """The coarsest level that is fine enough, and the box in its whole pixels: a fraction of one would blur."""
        level = self._level_for(min(width / size[0], height / size[1]))
        step = self._reader.levels[level].downsample
        return level, (round(x / step), round(y / step), max(1, round(width / step)), max(1, round(height / step)))

    def _parts(self, level: int, box: Box) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
        """The scanned pieces of a box, each with its place in the box."""
        shape, (x, y, width, height) = self._reader.levels[level], box
        columns = _spans(x, width, shape.width, shape.chunk_width)
        for row, target_rows, rows in _spans(y, height, shape.height, shape.chunk_height):
            for column, target_columns, chunk_columns in columns:
                chunk = self._chunk(level, column, row)
                if chunk is not None:
                    yield (target_rows, target_columns), chunk[rows, chunk_columns]


def _spans(start: int, length: int, limit: int, chunk: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each chunk that a range touches: its number, its place in the range and the part of it used."""
    first, last = max(start, 0), min(start + length, limit)
    spans = []
    for index in range(first // chunk, math.ceil(last / chunk) if first < last else 0):
        low, high = max(first, index * chunk), min(last, (index + 1) * chunk)
        spans.append((index, slice(low - start, high - start), slice(low - index * chunk, high - index * chunk)))
    return spans
