"""The fast path: Aperio, OME-TIFF and plain TIFF, each stored tile decoded once and directly."""

import contextlib
import math
import struct
import threading
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from coverslip.errors import InputError
from coverslip.slides.reader import Level, Reader, UnreadableRegion, flatten
from coverslip.slides.tiff_layout import Planes, pyramid, scale, scanner

_RAW_ROWS = 64
_DAMAGE = (ValueError, LookupError, TypeError, ZeroDivisionError, SyntaxError, struct.error)
# An Adobe marker, less its last byte, which names the colour space. Aperio's RGB tiles do not say that they are RGB.
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"


class TiffReader(Reader):
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        with contextlib.ExitStack() as stack:
            try:
                self._file = stack.enter_context(tifffile.TiffFile(path))
                self._planes = pyramid(self._file)
                base = self._planes[0][0].keyframe
                self.mpp, self.objective = scale(self._file, base)
                self.scanner, self.has_profile = scanner(base), "InterColorProfile" in base.tags
                self.levels = [_level(planes, base) for planes in self._planes]
                for planes in self._planes:
                    planes[0].keyframe.init_decode()
            except _DAMAGE as error:
                raise InputError(f"its header is damaged ({error}). Copy or export it again.") from error
            stack.pop_all()

    @property
    def is_aperio_ycbcr(self) -> bool:
        """This kind of JPEG 2000 holds subsampled YCbCr whatever its tags say, which only OpenSlide handles."""
        return any(planes[0].keyframe.compression == COMPRESSION.APERIO_JP2000_YCBC for planes in self._planes)

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        shape, planes = self.levels[level], self._planes[level]
        across = math.ceil(shape.width / shape.chunk_width)
        index, per_plane = row * across + column, across * math.ceil(shape.height / shape.chunk_height)
        try:
            if _is_raw(planes):
                return flatten(self._rows(planes[0], row * _RAW_ROWS))
            samples = range(planes[0].keyframe.shaped[0])
            parts = [self._segment(page, sample * per_plane + index) for page in planes for sample in samples]
        except (ValueError, RuntimeError, IndexError) as error:
            at = (
                round(column * shape.chunk_width * shape.downsample),
                round(row * shape.chunk_height * shape.downsample),
            )
            raise UnreadableRegion(f"its pixels at {at} are corrupt ({error}).") from error
        found = [part for part in parts if part is not None]
        if len(found) < len(parts):
            return None
        return flatten(found[0] if len(found) == 1 else np.concatenate(found, axis=2))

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

    def _segment(self, page: Any, index: int) -> np.ndarray | None:
        if not page.databytecounts[index]:
            return None
        data, layout = self._bytes(page.dataoffsets[index], page.databytecounts[index]), page.keyframe
        if layout.compression != COMPRESSION.JPEG or layout.shaped[-1] != 3:
            return layout.decode(data, index, jpegtables=page.jpegtables, jpegheader=layout.jpegheader)[0][0]
        # Strict, as OpenSlide is: tifffile's decoder paints a damaged JPEG grey without a word.
        tables = page.jpegtables[2:-2] if page.jpegtables else b""
        space = b"\x00" if layout.photometric == PHOTOMETRIC.RGB else b"\x01"
        return simplejpeg.decode_jpeg(b"".join((data[:2], _ADOBE, space, tables, data[2:])), strict=True)

    def close(self) -> None:
        self._file.close()


def _is_raw(planes: Planes) -> bool:
    """Uncompressed rows, which are often stored as one strip of gigabytes."""
    page = planes[0].keyframe
    return page.compression == COMPRESSION.NONE and not page.is_tiled and page.shaped[-1] >= 3 and page.is_final


def _level(planes: Planes, base: tifffile.TiffPage) -> Level:
    page = planes[0].keyframe
    width, height = page.imagewidth, page.imagelength
    downsample = (base.imagewidth / width + base.imagelength / height) / 2  # OpenSlide's rule, so that readers agree.
    if page.is_tiled:
        return Level(width, height, downsample, page.tilewidth, page.tilelength)
    return Level(width, height, downsample, width, _RAW_ROWS if _is_raw(planes) else page.rowsperstrip)
