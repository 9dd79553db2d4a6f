"""DICOM slide files, whose header may say what a test likes about their pixels."""

import io
import itertools
import struct

from PIL import Image

SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"
JPEG_BASELINE = "1.2.840.10008.1.2.4.50"
FRAME = 128


def jpeg(pixels, space):
    """The pixels as a JPEG whose samples are in `space`, which is RGB or YCbCr."""
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "JPEG", quality=95, subsampling=0, keep_rgb=space == "RGB")
    return data.getvalue()


def _even(data, filler=b"\0"):
    return data + filler * (len(data) % 2)


def _item(data):
    return b"\xfe\xff\x00\xe0" + struct.pack("<I", len(_even(data))) + _even(data)


def _encoded(elements):
    data = b""
    for tag, (representation, value) in sorted(elements.items()):
        data += struct.pack("<2H2s", tag >> 16, tag & 0xFFFF, representation.encode())
        if representation == "SQ":
            nested = _item(_encoded(value))
            data += struct.pack("<2xI", len(nested)) + nested
            continue
        if isinstance(value, int):
            packed = value.to_bytes(2 if representation == "US" else 4, "little")
        else:
            packed = _even(value.encode(), b"\0" if representation == "UI" else b" ")
        data += struct.pack("<H", len(packed)) + packed
    return data


def write_dicom(path, pixels, *, tag="YBR_FULL_422", space="YCbCr", series=1, kind="VOLUME", mpp=0.5):
    """One level, in frames of 128 px. `tag` is what the header says of their colours, and `space` is the truth."""
    height, width = pixels.shape[:2]
    corners = list(itertools.product(range(0, height, FRAME), range(0, width, FRAME)))
    instance = f"2.25.{series}.{width}"
    file_meta = _encoded(
        {0x0002_0002: ("UI", SLIDE_CLASS), 0x0002_0003: ("UI", instance), 0x0002_0010: ("UI", JPEG_BASELINE)}
    )
    measures = {0x0028_0030: ("DS", f"{mpp / 1000}\\{mpp / 1000}")}
    dataset = {
        0x0008_0008: ("CS", f"ORIGINAL\\PRIMARY\\{kind}\\NONE"),
        0x0008_0016: ("UI", SLIDE_CLASS),
        0x0008_0018: ("UI", instance),
        0x0020_000E: ("UI", f"2.25.{series}"),
        0x0020_9311: ("CS", "TILED_FULL"),
        0x0028_0002: ("US", 3),
        0x0028_0004: ("CS", tag),
        0x0028_0006: ("US", 0),
        0x0028_0008: ("IS", str(len(corners))),
        0x0028_0010: ("US", FRAME),
        0x0028_0011: ("US", FRAME),
        0x0028_0100: ("US", 8),
        0x0028_0101: ("US", 8),
        0x0028_0102: ("US", 7),
        0x0028_0103: ("US", 0),
        0x0048_0006: ("UL", width),
        0x0048_0007: ("UL", height),
        0x5200_9229: ("SQ", {0x0028_9110: ("SQ", measures)}),
    }
    frames = [jpeg(pixels[y : y + FRAME, x : x + FRAME], space) for y, x in corners]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(bytes(128) + b"DICM" + _encoded({0x0002_0000: ("UL", len(file_meta))}) + file_meta)
        file.write(_encoded(dataset) + b"\xe0\x7f\x10\x00OB\0\0\xff\xff\xff\xff")
        file.writelines(map(_item, [b"", *frames]))
        file.write(b"\xfe\xff\xdd\xe0" + bytes(4))
    return path
