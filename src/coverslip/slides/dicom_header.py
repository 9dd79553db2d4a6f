"""Why OpenSlide cannot read a DICOM file, where its header shows a cause that another copy would not mend."""

from pathlib import Path

from coverslip.errors import InputError
from coverslip.slides.reader import SidePicture

_HEADER_BYTES = 1 << 16
# Each is a tag and its value representation, as slide files store them: explicit, and little-endian.
_IMAGE_TYPE = b"\x08\x00\x08\x00CS"
_PHOTOMETRIC_INTERPRETATION = b"\x28\x00\x04\x00CS"
_JPEG_BASELINE = b"1.2.840.10008.1.2.4.50"
_SIDE_TYPES = ("LABEL", "OVERVIEW", "THUMBNAIL")


def dicom_fault(path: Path) -> InputError | None:
    """Return the error that explains a file which OpenSlide refused, if its header holds one."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    for image_type in _code_strings(header, _IMAGE_TYPE):
        if image_type in _SIDE_TYPES:
            return SidePicture(f"its header says that it is the {image_type.lower()} picture of a slide.")
    if _code_strings(header, _PHOTOMETRIC_INTERPRETATION) == ["YBR_FULL"] and _JPEG_BASELINE in header:
        return InputError(
            "its colour tag, PhotometricInterpretation, is YBR_FULL, which OpenSlide does not decode. "
            "Set the tag to YBR_FULL_422 in each of its files, for example with DCMTK's dcmodify."
        )
    return None


def _code_strings(header: bytes, element: bytes) -> list[str]:
    rest = header.partition(element)[2]
    length = int.from_bytes(rest[:2], "little")
    return rest[2 : 2 + length].decode("ascii", "replace").strip().split("\\")
