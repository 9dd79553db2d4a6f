"""The fast path: Aperio, OME-TIFF and plain TIFF, each stored tile decoded once and directly."""

import contextlib
import itertools
import math
import struct
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from coverslip.errors import InputError
from coverslip.slides.colour_space import (
    ColourSpace,
    decode_jpeg,
    is_subsampled,
    marked_space,
    true_space,
    without_space_markers,
    ycbcr_to_rgb,
)
from coverslip.slides.missing_tiles import has_dropped_tiles, hides_stored_pixels
from coverslip.slides.reader import Correction, Level, Reader, UnreadableRegion, flatten, is_opacity
from coverslip.slides.tiff_layout import Planes, Pyramid, read_layout, scale, scanner

_RAW_ROWS = 64
_DAMAGE = (ValueError, LookupError, TypeError, ZeroDivisionError, SyntaxError, struct.error)
_CORRUPTION = (ValueError, RuntimeError, IndexError)
_SAMPLED_CHUNKS = 24
_SAMPLED_PIXELS = 32_000_000  # Fewer chunks are sampled where they are large, and one always is.
_GOLDEN_RATIO = 0.618034  # Its multiples spread evenly over a grid of any width.
_SHARPER = 1.05  # Focal planes that differ by less than this are equally sharp.


@dataclass(frozen=True)
class _StoredLevel:
    """The pages of one level, and how their samples become RGB."""

    planes: Planes
    shape: Level
    space: ColourSpace
    """That of the samples within JPEG or JPEG 2000 pieces."""
    ignores_markers: bool = False
    """Whether its JPEG pieces name a colour space that is not theirs."""

    @property
    def page(self) -> tifffile.TiffPage:
        return self.planes[0].keyframe

    @property
    def chunks_across(self) -> int:
        return math.ceil(self.shape.width / self.shape.chunk_width)

    @property
    def chunk_count(self) -> int:
        return self.chunks_across * math.ceil(self.shape.height / self.shape.chunk_height)

    def sampled_chunks(self) -> Iterator[int]:
        """Yield the numbers of a few stored chunks, spread over the level."""
        chunk_pixels = self.shape.chunk_width * self.shape.chunk_height
        count = min(_SAMPLED_CHUNKS, 1 + _SAMPLED_PIXELS // chunk_pixels)
        numbers: range | list[int] = range(self.chunk_count)
        byte_counts = self.planes[0].databytecounts
        if 0 in byte_counts:
            numbers = np.flatnonzero(byte_counts[: self.chunk_count]).tolist()
        if len(numbers) <= count:
            yield from numbers
        else:
            yield from (numbers[int(turn * _GOLDEN_RATIO % 1 * len(numbers))] for turn in range(count))

    def fullest_chunks(self, count: int) -> list[int]:
        """Return the numbers of the chunks that compress worst, and so hold tissue."""
        if self.page.compression == COMPRESSION.NONE:
            return list(self.sampled_chunks())
        byte_counts = np.array(self.planes[0].databytecounts[: self.chunk_count], np.int64)
        return np.argsort(-byte_counts, kind="stable")[:count].tolist()


class TiffReader(Reader):
    is_picture_or_tiff = True

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            try:
                self._file = stack.enter_context(tifffile.TiffFile(path))
                self._read_header()
            except _DAMAGE as error:
                raise InputError(f"its header is damaged ({error}). Copy or export it again.") from error
            stack.pop_all()

    def _read_header(self) -> None:
        layout = read_layout(self._file)
        base = layout.focal_planes[0][0][0].keyframe
        self.mpp, self.objective = scale(self._file, base, layout)
        self.scanner = scanner(base)
        self.has_profile = "InterColorProfile" in base.tags
        self.corrections = layout.corrections
        self._stored = self._sharpest([_stored_levels(pyramid) for pyramid in layout.focal_planes])
        self.levels = [level.shape for level in self._stored]
        self.is_tiled = base.is_tiled or len(self.levels) > 1
        self._channels = layout.colour_order
        self._is_aperio = base.description.startswith("Aperio")
        if self._is_aperio and self._has_ycbcr_codec():
            return
        self._stored = [self._with_true_space(level) for level in self._stored]
        if self._channels == [0, 1, 2] and len(self._stored[0].planes) == 3:
            self._channels = None  # Picking channels would copy every chunk for nothing.
        if base.samplesperpixel == 4 and not self._has_opacity():
            self._channels = self._channels or [0, 1, 2]
            self.corrections |= {Correction.FOURTH_SAMPLE}
        if self._is_aperio and hides_stored_pixels([level.page for level in self._stored]):
            self.corrections |= {Correction.MISSING_TILES}

    @property
    def needs_openslide(self) -> bool:
        """Whether it is an Aperio file with subsampled JPEG 2000 or dropped tiles, which only OpenSlide handles."""
        pages = [level.page for level in self._stored]
        return self._is_aperio and (self._has_ycbcr_codec() or has_dropped_tiles(pages))

    def _has_ycbcr_codec(self) -> bool:
        return any(level.page.compression == COMPRESSION.APERIO_JP2000_YCBC for level in self._stored)

    def _sharpest(self, focal_planes: list[list[_StoredLevel]]) -> list[_StoredLevel]:
        """Return the focal plane with the most detail, and among equals the one nearest the middle."""
        if len(focal_planes) == 1:
            return focal_planes[0]
        middle = len(focal_planes) // 2
        numbers = focal_planes[middle][0].fullest_chunks(8)
        details = [sum(map(_detail, self._readable(levels[0], numbers))) for levels in focal_planes]
        sharp = [depth for depth, detail in enumerate(details) if detail * _SHARPER >= max(details)]
        return focal_planes[min(sharp, key=lambda depth: abs(depth - middle))]

    def _with_true_space(self, level: _StoredLevel) -> _StoredLevel:
        """Return a level with the colour space that its pixels show. The levels of one file may differ."""
        unconverted = replace(level, space=ColourSpace.RGB, ignores_markers=True)
        pieces = self._readable(unconverted, level.sampled_chunks())
        if level.page.compression == COMPRESSION.APERIO_JP2000_YCBC:
            return replace(level, space=true_space(level.space, pieces))
        first = next(level.sampled_chunks(), None)
        if not _is_colour_jpeg(level.page) or first is None:
            return level
        stream = self._stream(level.planes[0], first)
        declared = marked_space(stream) or level.space
        if declared is ColourSpace.YCBCR and is_subsampled(stream):
            return level
        space = true_space(declared, pieces)
        if space is declared:
            return level
        self.corrections |= {Correction.COLOUR_SPACE}
        return replace(level, space=space, ignores_markers=True)

    def _has_opacity(self) -> bool:
        level = self._stored[0]
        numbers = itertools.chain(level.fullest_chunks(4), level.sampled_chunks())
        is_declared = any(extra != EXTRASAMPLE.UNSPECIFIED for extra in level.page.extrasamples)
        return is_opacity(self._readable(level, numbers), is_declared)

    def _readable(self, level: _StoredLevel, numbers: Iterator[int] | list[int]) -> Iterator[np.ndarray]:
        """Yield the samples of these chunks, without their padding. Corrupt ones are reported when they are used."""
        for number in numbers:
            try:
                samples = self._samples(level, number)
            except _CORRUPTION:
                continue
            if samples is not None:
                row, column = divmod(number, level.chunks_across)
                shape = level.shape
                yield samples[: shape.height - row * shape.chunk_height, : shape.width - column * shape.chunk_width]

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        stored = self._stored[level]
        try:
            samples = self._samples(stored, row * stored.chunks_across + column)
        except _CORRUPTION as error:
            shape = stored.shape
            at = (
                round(column * shape.chunk_width * shape.downsample),
                round(row * shape.chunk_height * shape.downsample),
            )
            raise UnreadableRegion(f"its pixels at {at} are corrupt ({error}).") from error
        if samples is None:
            return None
        return samples.take(self._channels, axis=2) if self._channels else flatten(samples)

    def _samples(self, level: _StoredLevel, number: int) -> np.ndarray | None:
        """Return every channel of one chunk, in the order in which they are stored."""
        if _is_raw(level.planes):
            return self._rows(level.planes[0], number * _RAW_ROWS)
        numbers = [sample * level.chunk_count + number for sample in range(level.page.shaped[0])]
        parts = [self._segment(level, page, index) for page in level.planes for index in numbers]
        present = [part for part in parts if part is not None]
        if len(present) < len(parts):
            return None
        return present[0] if len(present) == 1 else np.concatenate(present, axis=2)

    def _bytes(self, offset: int, count: int) -> bytes:
        with self._lock:
            self._file.filehandle.seek(offset)
            data = self._file.filehandle.read(count)
        if len(data) < count:
            raise ValueError("the file ends early")
        return data

    def _rows(self, page: Any, top: int) -> np.ndarray:
        height, width, samples = page.keyframe.shape
        data = self._bytes(page.dataoffsets[0] + top * width * samples, min(_RAW_ROWS, height - top) * width * samples)
        return np.frombuffer(data, np.uint8).reshape(-1, width, samples)

    def _stream(self, page: Any, index: int) -> bytes:
        """Return one JPEG piece, joined to the tables that the page's pieces share."""
        data = self._bytes(page.dataoffsets[index], page.databytecounts[index])
        return b"".join((data[:2], page.jpegtables[2:-2], data[2:])) if page.jpegtables else data

    def _segment(self, level: _StoredLevel, page: Any, index: int) -> np.ndarray | None:
        if not page.databytecounts[index]:
            return None
        layout = page.keyframe
        if _is_colour_jpeg(layout):
            stream = self._stream(page, index)
            return decode_jpeg(without_space_markers(stream) if level.ignores_markers else stream, level.space)
        data = self._bytes(page.dataoffsets[index], page.databytecounts[index])
        samples = layout.decode(data, index, jpegtables=page.jpegtables, jpegheader=layout.jpegheader)[0][0]
        if level.space is ColourSpace.YCBCR and layout.compression == COMPRESSION.APERIO_JP2000_YCBC:
            return ycbcr_to_rgb(samples)
        return samples

    def close(self) -> None:
        self._file.close()


def _is_colour_jpeg(page: tifffile.TiffPage) -> bool:
    return page.compression == COMPRESSION.JPEG and page.shaped[-1] == 3


def _is_raw(planes: Planes) -> bool:
    """Uncompressed rows, which are often stored as one strip of gigabytes."""
    page = planes[0].keyframe
    return page.compression == COMPRESSION.NONE and not page.is_tiled and page.shaped[-1] >= 3 and page.is_final


def _detail(samples: np.ndarray) -> float:
    return float(cv2.Laplacian(np.ascontiguousarray(samples[..., 1]), cv2.CV_32F).var())


def _stored_levels(pyramid: Pyramid) -> list[_StoredLevel]:
    base = pyramid[0][0].keyframe
    levels = []
    for planes in pyramid:
        page = planes[0].keyframe
        space = ColourSpace.YCBCR if page.photometric == PHOTOMETRIC.YCBCR else ColourSpace.RGB
        levels.append(_StoredLevel(planes, _level(planes, base), space))
        page.init_decode()
    return levels


def _level(planes: Planes, base: tifffile.TiffPage) -> Level:
    page = planes[0].keyframe
    width, height = page.imagewidth, page.imagelength
    downsample = (base.imagewidth / width + base.imagelength / height) / 2  # OpenSlide's rule, so that readers agree.
    if page.is_tiled:
        return Level(width, height, downsample, page.tilewidth, page.tilelength)
    return Level(width, height, downsample, width, _RAW_ROWS if _is_raw(planes) else page.rowsperstrip)
