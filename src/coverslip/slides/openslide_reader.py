"""Every format that OpenSlide opens."""

from pathlib import Path

import numpy as np
import openslide

from coverslip.errors import InputError
from coverslip.slides.reader import Level, Reader, UnreadableRegion, flatten

_CHUNK = 512
_CACHE_BYTES = 96 << 20  # NDPI stores rows of 4,096 × 8 px, which neighbouring chunks share.
_SCANNER_PROPERTIES = ("aperio.ScanScope ID", "tiff.Model", "dicom.ManufacturerModelName", "ventana.ScannerModel")


class OpenSlideReader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._handle = self._open()
        except openslide.OpenSlideError as error:
            raise InputError(f"OpenSlide cannot read it ({error}). Copy or export it again.") from error
        sizes = zip(self._handle.level_dimensions, self._handle.level_downsamples, strict=True)
        self.levels = [Level(width, height, step, _CHUNK, _CHUNK) for (width, height), step in sizes]
        found = self._handle.properties
        if "openslide.mpp-x" in found and "openslide.mpp-y" in found:
            self.mpp = float(found["openslide.mpp-x"]), float(found["openslide.mpp-y"])
        if "openslide.objective-power" in found:
            self.objective = float(found["openslide.objective-power"])
        if "openslide.bounds-width" in found:
            x, y, width, height = (int(found[f"openslide.bounds-{side}"]) for side in ("x", "y", "width", "height"))
            self.bounds = x, y, width, height
        model = next((found[name] for name in _SCANNER_PROPERTIES if name in found), "")
        self.scanner = f"{found['openslide.vendor']} {model}".strip()
        self.has_profile = "openslide.icc-size" in found
        self.series = found.get("dicom.SeriesInstanceUID")
        self._background = tuple(bytes.fromhex(found.get("openslide.background-color", "FFFFFF")))

    def _open(self) -> openslide.OpenSlide:
        handle = openslide.OpenSlide(self._path)
        handle.set_cache(openslide.OpenSlideCache(_CACHE_BYTES))
        return handle

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        shape = self.levels[level]
        x, y = column * _CHUNK, row * _CHUNK
        origin = round(x * shape.downsample), round(y * shape.downsample)
        size = min(_CHUNK, shape.width - x), min(_CHUNK, shape.height - y)
        try:
            region = self._handle.read_region(origin, level, size)
        except openslide.OpenSlideError:
            # A handle refuses every read after one error, perhaps another thread's, so only a new one can tell.
            handle = self._open()
            try:
                region = handle.read_region(origin, level, size)
            except openslide.OpenSlideError as error:
                raise UnreadableRegion(f"its pixels at {origin} are corrupt ({error}).") from error
            self._handle = handle
        return flatten(np.asarray(region), self._background)

    def close(self) -> None:
        self._handle.close()
