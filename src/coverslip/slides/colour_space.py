"""Telling RGB from YCbCr by the pixels themselves, since converters often write the wrong one in a header."""

import itertools
from collections.abc import Iterable, Iterator
from enum import Enum

import cv2
import numpy as np
import simplejpeg

_NEUTRAL_CHROMA = 128
_BRIGHT = 170  # Bare glass is brighter than this, even in a dim scan.
_GLASS_TINT = 15  # The chroma of glass lies this close to neutral.
_STAIN_TINT = 45  # The typical chroma of stained tissue lies this close to neutral.
_TEXTURE = 8  # Below this standard deviation, a piece holds little but noise.
_SAMPLED_SIDE = 32

_MARKER = 0xFF
_START_OF_SCAN = 0xDA
_JFIF = 0xE0
_ADOBE = 0xEE
_FRAME_HEADERS = (0xC0, 0xC1, 0xC2)
_ADOBE_PREFIX = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"  # One more byte names the colour space.


class ColourSpace(Enum):
    """Each value is the byte by which a JPEG's Adobe marker names the space."""

    RGB = b"\x00"
    YCBCR = b"\x01"


def true_space(declared: ColourSpace, pieces: Iterable[np.ndarray]) -> ColourSpace:
    """Return the declared space, unless some pieces of unconverted samples contradict it and none bears it out.

    Pieces are taken only until one bears it out, so a sound file usually costs one.
    """
    space = declared
    for piece in pieces:
        apparent = _apparent_space(piece)
        if apparent is declared:
            return declared
        space = apparent or space
    return space


def _apparent_space(piece: np.ndarray) -> ColourSpace | None:
    """Return the only space in which these samples can be glass or stained tissue, if there is one."""
    step = max(1, min(piece.shape[:2]) // _SAMPLED_SIDE)
    samples = piece[::step, ::step, :3].reshape(-1, 3).astype(np.float32)  # (pixels, channels)
    means = samples.mean(axis=0)
    if means.min() > _BRIGHT:
        return ColourSpace.RGB
    tint = np.abs(means[1:] - _NEUTRAL_CHROMA).max()
    spreads = samples.std(axis=0)
    if spreads[0] < _TEXTURE:
        is_glass = means[0] > _BRIGHT and tint < _GLASS_TINT
        return ColourSpace.YCBCR if is_glass else None
    # Stain darkens green with red, whereas chroma varies little and does not follow brightness.
    centred = samples - means
    slope = float((centred[:, 0] * centred[:, 1]).mean() / spreads[0] ** 2)
    if slope > 0.5:
        return ColourSpace.RGB
    if slope < 0.1 and spreads[1:].max() < 0.7 * spreads[0] and tint < _STAIN_TINT:
        return ColourSpace.YCBCR
    return None


def ycbcr_to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Convert the first three channels, and keep a fourth as it is."""
    rgb = cv2.cvtColor(np.ascontiguousarray(pixels[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    return np.dstack([rgb, pixels[..., 3:]])


def decode_jpeg(stream: bytes, space: ColourSpace) -> np.ndarray:
    """Decode to RGB. `space` is that of the stored samples, where the stream has no marker of its own to name it."""
    # Strict, as OpenSlide is: tifffile's decoder paints a damaged JPEG grey without a word.
    return simplejpeg.decode_jpeg(b"".join((stream[:2], _ADOBE_PREFIX, space.value, stream[2:])), strict=True)


def marked_space(stream: bytes) -> ColourSpace | None:
    """Return the space that a JPEG's own markers name, which a decoder prefers to any other."""
    segments = {segment[1]: segment for segment in _header_segments(stream)}
    if _JFIF in segments:
        return ColourSpace.YCBCR
    if _ADOBE in segments:
        return ColourSpace.RGB if segments[_ADOBE].endswith(ColourSpace.RGB.value) else ColourSpace.YCBCR
    return None


def is_subsampled(stream: bytes) -> bool:
    """Tell whether a JPEG stores its channels at different resolutions, which is done only to YCbCr."""
    frames = (segment for segment in _header_segments(stream) if segment[1] in _FRAME_HEADERS)
    return any(len(set(frame[11::3])) > 1 for frame in frames)


def without_space_markers(stream: bytes) -> bytes:
    """Return a JPEG that no longer names its colour space."""
    segments = list(_header_segments(stream))
    scan = stream[2 + sum(map(len, segments)) :]
    kept = (segment for segment in segments if segment[1] not in (_JFIF, _ADOBE))
    return b"".join(itertools.chain([stream[:2]], kept, [scan]))


def _header_segments(stream: bytes) -> Iterator[bytes]:
    start = 2
    while start + 4 <= len(stream) and stream[start] == _MARKER and stream[start + 1] != _START_OF_SCAN:
        end = start + 2 + int.from_bytes(stream[start + 2 : start + 4])
        yield stream[start:end]
        start = end
