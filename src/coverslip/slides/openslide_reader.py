"""Every format that OpenSlide opens."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openslide

from coverslip.errors import InputError
from coverslip.slides.colour_space import ColourSpace, true_space, ycbcr_to_rgb
from coverslip.slides.dicom_header import dicom_fault
from coverslip.slides.reader import Correction, Level, Reader, UnreadableRegion, flatten

_CHUNK = 512
_CACHE_BYTES = 96 << 20  # NDPI stores rows of 4,096 × 8 px, which neighbouring chunks share.
_SCANNER_PROPERTIES = ("aperio.ScanScope ID", "tiff.Model", "dicom.ManufacturerModelName", "ventana.ScannerModel")
_SAMPLE_SIDE = 64
_SAMPLE_PLACES = (0.0, 0.5, 0.25, 0.75)  # As shares of a level's width and height.


class OpenSlideReader(Reader):
    def __init__(self, path: Path, corrections: frozenset[Correction] = frozenset()) -> None:
        self._path = path
        try:
            self._handle = self._open()
        except openslide.OpenSlideError as error:
            unexplained = InputError(f"OpenSlide cannot read it ({error}). Copy or export it again.")
            raise dicom_fault(path) or unexplained from error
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
        # OpenSlide obeys a DICOM file's colour tag, which converters often get wrong, and each level has its own.
        is_dicom = self._handle.properties["openslide.vendor"] == "dicom"
        self._unconverted_levels = {level for level in range(len(self.levels)) if is_dicom and self._is_ycbcr(level)}
        self.corrections = corrections
        if self._unconverted_levels:
            self.corrections |= {Correction.COLOUR_SPACE}

    def _is_ycbcr(self, level: int) -> bool:
        return true_space(ColourSpace.RGB, self._sampled_pieces(level)) is ColourSpace.YCBCR

    def _sampled_pieces(self, level: int) -> Iterator[np.ndarray]:
        shape = self.levels[level]
        size = min(_SAMPLE_SIDE, shape.width), min(_SAMPLE_SIDE, shape.height)
        for across, down in itertools.product(_SAMPLE_PLACES, repeat=2):
            try:
                piece = self._region(level, int(across * shape.width), int(down * shape.height), size)
            except UnreadableRegion:
                continue  # Corrupt tiles are counted, and reported, where the slide is used.
            scanned = piece[piece[..., 3] == 255]
            if len(scanned):
                yield scanned[np.newaxis]

    def _open(self) -> openslide.OpenSlide:
        handle = openslide.OpenSlide(self._path)
        handle.set_cache(openslide.OpenSlideCache(_CACHE_BYTES))
        return handle

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        shape = self.levels[level]
        x, y = column * _CHUNK, row * _CHUNK
        size = min(_CHUNK, shape.width - x), min(_CHUNK, shape.height - y)
        pixels = self._region(level, x, y, size)
        if level in self._unconverted_levels:
            pixels = ycbcr_to_rgb(pixels)
        return flatten(pixels, self._background)

    def _region(self, level: int, x: int, y: int, size: tuple[int, int]) -> np.ndarray:
        """Return RGBA pixels, from a place in the level's own pixels."""
        step = self.levels[level].downsample
        origin = round(x * step), round(y * step)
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
        return np.asarray(region)

    def close(self) -> None:
        self._handle.close()
