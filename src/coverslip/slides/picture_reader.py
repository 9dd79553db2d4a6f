"""PNG and JPEG images, which are decoded whole."""

import zlib
from pathlib import Path

import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin

from coverslip.errors import InputError
from coverslip.slides.reader import Correction, Level, Reader, UnreadableRegion, flatten, is_opacity

# Opened by format, since `Image.open` refuses pictures of a size that is ordinary in pathology.
_FORMATS = {b"\x89P": PngImagePlugin.PngImageFile, b"\xff\xd8": JpegImagePlugin.JpegImageFile}
_FIRST_PIXEL_BYTES = 1024  # Enough of a PNG's compressed data to hold its first pixel.


class PictureReader(Reader):
    is_tiled = False
    is_picture_or_tiff = True

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            start = file.read(2)
        if start not in _FORMATS:
            raise InputError("it is in no format that Coverslip reads. Export it as OME-TIFF.")
        self._format = _FORMATS[start]
        try:
            with self._format(path) as image:
                (width, height), mode, dpi = image.size, image.mode, image.info.get("dpi")
                self.has_profile = "icc_profile" in image.info
                may_be_hidden = mode == "RGBA" and _starts_transparent(path, offset=image.tile[0][2])
        except (SyntaxError, OSError, IndexError, zlib.error) as error:
            raise InputError(f"its header is damaged ({error}). Copy or export it again.") from error
        if mode not in ("RGB", "RGBA", "P", "CMYK"):
            raise InputError("it is a greyscale image, not a colour scan of H&E.")
        self.levels = [Level(width, height, 1.0, width, height)]
        if dpi and all(dpi):
            self.mpp = 25_400 / float(dpi[0]), 25_400 / float(dpi[1])
        if may_be_hidden and not is_opacity([self._samples()], is_declared=True):
            self.corrections = frozenset([Correction.FOURTH_SAMPLE])

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        samples = self._samples()
        return samples[..., :3] if Correction.FOURTH_SAMPLE in self.corrections else flatten(samples)

    def _samples(self) -> np.ndarray:
        try:
            with self._format(self._path) as image:
                mode = "RGBA" if image.has_transparency_data else "RGB"
                return np.asarray(image if image.mode == mode else image.convert(mode))
        except (SyntaxError, OSError) as error:
            raise UnreadableRegion(f"its pixels are corrupt ({error}).") from error

    def close(self) -> None:
        """No file is held open between reads."""


def _starts_transparent(path: Path, offset: int) -> bool:
    """Tell whether the first pixel of an RGBA PNG is transparent. Few are, so few are decoded to be opened."""
    with path.open("rb") as file:
        file.seek(offset)
        # A row starts with the number of its filter, and no filter alters the image's first pixel.
        start = zlib.decompressobj().decompress(file.read(_FIRST_PIXEL_BYTES), 5)
    return not any(start[4:])
