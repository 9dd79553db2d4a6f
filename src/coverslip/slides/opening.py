"""Choosing the reader for a file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import openslide

from coverslip.errors import InputError
from coverslip.slides.openslide_reader import OpenSlideReader
from coverslip.slides.picture_reader import PictureReader
from coverslip.slides.reader import Reader, SidePicture
from coverslip.slides.scale import decide_scale
from coverslip.slides.side_pictures import refuse_if_named_so, refuse_if_printed
from coverslip.slides.slide import Slide
from coverslip.slides.tiff_reader import TiffReader

# Other vendors' TIFFs overlap, pad or scatter their tiles, which only OpenSlide puts right.
_PLAIN_TIFF_VENDORS = (None, "aperio", "generic-tiff")


def open_slide(path: Path | str, mpp: float | None = None, *, overrule_mpp: bool = False) -> Slide:
    """Open a slide or an image.

    `mpp` is the scale to use if the file carries no believable one, or with `overrule_mpp` whatever it carries.
    Raise `InputError` if the file cannot be read, has no scale, or is named as a label, macro or thumbnail picture.
    """
    path = Path(path)
    with _opening(path) as reader:
        return Slide(path, reader, *decide_scale(reader, mpp, overrule=overrule_mpp))


def reopen_slide(path: Path, mpp: float | None) -> Slide:
    """Open a slide to analyse or show it, at the scale that was settled when its header was first read.

    That scale may have overruled the header, so all code but the reading of headers opens slides this way.
    Raise `InputError` as `open_slide` does, and also if the image shows a label, whatever its name.
    """
    with _opening(path) as reader:
        slide = Slide(path, reader, *decide_scale(reader, mpp, overrule=mpp is not None))
        refuse_if_printed(slide)
        return slide


@contextlib.contextmanager
def _opening(path: Path) -> Iterator[Reader]:
    """Yield the file's reader, which stays open unless there is an error. An error is given the file's name."""
    try:
        with contextlib.ExitStack() as stack:
            reader = stack.enter_context(contextlib.closing(_reader_for(path)))
            refuse_if_named_so(path, reader)
            yield reader
            stack.pop_all()
    except InputError as error:
        raise type(error)(f"{path.name} cannot be used: {error}") from error
    except OSError as error:
        raise InputError(f"{path.name} cannot be opened: {error.strerror or error}.") from error


def _dicom_reader(files: list[Path]) -> Reader:
    """Open the slide in a folder through the first file that leads to it, which a label of another series does not."""
    for file in files[:-1]:
        with contextlib.suppress(SidePicture):
            return OpenSlideReader(file)
    return OpenSlideReader(files[-1])


def _reader_for(path: Path) -> Reader:
    if path.is_dir():
        files = sorted(path.glob("[!.]*.[dD][cC][mM]"))
        if not files:
            raise InputError("it is a folder, and holds no DICOM slide.")
        return _dicom_reader(files)
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    vendor = openslide.OpenSlide.detect_format(path)
    if is_tiff and vendor in _PLAIN_TIFF_VENDORS:
        reader = TiffReader(path)
        if vendor != "aperio" or not reader.needs_openslide:
            return reader
        reader.close()
        return OpenSlideReader(path, reader.corrections)
    if not vendor and path.suffix.lower() == ".mrxs":  # Alone, it is a JPEG preview, and would be read as one.
        raise InputError(f"its pixels are in a folder named {path.stem}, which is missing. Copy that beside it.")
    return OpenSlideReader(path) if vendor else PictureReader(path)
