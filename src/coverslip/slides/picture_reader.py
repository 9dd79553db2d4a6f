"""PNG and JPEG images, which are decoded whole."""

from pathlib import Path

import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin

from coverslip.errors import InputError
from coverslip.slides.reader import Level, Reader, UnreadableRegion, flatten

# Opened by format, since `Image.open` refuses pictures of a size that is ordinary in pathology.
_FORMATS = {b"\x89P": PngImagePlugin.PngImageFile, b"\xff\xd8": JpegImagePlugin.JpegImageFile}


class PictureReader(Reader):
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
        except (SyntaxError, OSError) as error:
            raise InputError(f"its header is damaged ({error}). Copy or export it again.") from error
        if mode not in ("RGB", "RGBA", "P", "CMYK"):
            raise InputError("it is a greyscale image, not a colour scan of H&E.")
        self.levels = [Level(width, height, 1.0, width, height)]
        if dpi and all(dpi):
            self.mpp = 25_400 / float(dpi[0]), 25_400 / float(dpi[1])

    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        try:
            with self._format(self._path) as image:
                mode = "RGBA" if image.has_transparency_data else "RGB"
                return flatten(np.asarray(image if image.mode == mode else image.convert(mode)))
        except (SyntaxError, OSError) as error:
            raise UnreadableRegion(f"its pixels are corrupt ({error}).") from error

    def close(self) -> None:
        """No file is held open between reads."""
