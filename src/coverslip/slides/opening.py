"""Choosing the reader for a file."""

from pathlib import Path

import openslide

from coverslip.errors import InputError
from coverslip.slides.openslide_reader import OpenSlideReader
from coverslip.slides.picture_reader import PictureReader
from coverslip.slides.reader import Reader
from coverslip.slides.scale import decide_scale
from coverslip.slides.slide import Slide
from coverslip.slides.tiff_reader import TiffReader

# Other vendors' TIFFs overlap, pad or scatter their tiles, which only OpenSlide puts right.
_PLAIN_TIFF_VENDORS = (None, "aperio", "generic-tiff")


def open_slide(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide or an image. `mpp` is the scale to use if the file carries no believable one."""
    path = Path(path)
    try:
        reader = _reader_for(path)
        try:
            return Slide(path, reader, *decide_scale(reader, mpp))
        except InputError:
            reader.close()
            raise
    except InputError as error:
        raise type(error)(f"{path.name} cannot be used: {error}") from error
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {error.strerror or error}.") from error


def _reader_for(path: Path) -> Reader:
    if path.is_dir():
        files = sorted(path.glob("[!.]*.[dD][cC][mM]"))
        if not files:
            raise InputError("it is a folder, and holds no DICOM slide.")
        return OpenSlideReader(files[0])
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    vendor = openslide.OpenSlide.detect_format(path)
    if is_tiff and vendor in _PLAIN_TIFF_VENDORS:
        reader = TiffReader(path)
        if not reader.is_aperio_ycbcr:
            return reader
        reader.close()
        return OpenSlideReader(path)
    if not vendor and path.suffix.lower() == ".mrxs":  # Alone, it is a JPEG preview, and would be read as one.
        raise InputError(f"its pixels are in a folder named {path.stem}, which is missing. Copy that beside it.")
    return OpenSlideReader(path) if vendor else PictureReader(path)
