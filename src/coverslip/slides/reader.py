"""What a file format provides: levels, a scale, and chunks of pixels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from coverslip.errors import InputError

MAX_SIDE = 1_000_000
MAX_CHUNK_PIXELS = 400_000_000
MAX_SIDE_PICTURE_PIXELS = 25_000_000
"""Labels and macro pictures come from a small camera, so a larger image is not one."""
WHITE = (255, 255, 255)


class UnreadableRegion(InputError):
    """Part of a slide is corrupt. The rest of it can still be read."""


class SidePicture(InputError):
    """A file is a slide's label, macro picture or thumbnail, and not the slide."""


class Correction(StrEnum):
    """A way in which a reader departs from what a file literally stores, to give its true pixels.

    The values enter the keys of a slide's stored results. Results that were made without a correction are therefore
    made again, while other slides keep theirs. A value must never be reworded.
    """

    CHANNEL_ORDER = "channel order"
    COLOUR_SPACE = "colour space"
    FOURTH_SAMPLE = "fourth sample"
    MISSING_TILES = "missing tiles"
    SIDE_PAGE = "side page"


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: float
    chunk_width: int
    chunk_height: int

    def __post_init__(self) -> None:
        if max(self.width, self.height) > MAX_SIDE:
            raise InputError(f"it is {self.width:,} × {self.height:,} px, and the limit is {MAX_SIDE:,} px a side.")
        if self.chunk_width * self.chunk_height > MAX_CHUNK_PIXELS:
            raise InputError(
                f"it holds over {MAX_CHUNK_PIXELS:,} pixels in one compressed piece. Save it as a tiled TIFF."
            )


class Reader(ABC):
    """One open file. `chunk` may be called from several threads."""

    levels: list[Level]
    mpp: tuple[float, float] | None = None
    objective: float | None = None
    bounds: tuple[int, int, int, int] | None = None
    scanner: str = ""
    has_profile: bool = False
    """Whether it embeds an ICC profile. No reader applies one."""
    series: str | None = None
    """Set where several files make up one slide: it is the same in all of them."""
    is_tiled: bool = True
    """Whether it is stored as scanners store slides: in tiles, or with a pyramid."""
    is_picture_or_tiff: bool = False
    """Whether its format is one in which any picture may be saved."""
    corrections: frozenset[Correction] = frozenset()

    @property
    def is_small(self) -> bool:
        """Whether it is no larger than a label or a macro picture can be."""
        return self.levels[0].width * self.levels[0].height <= MAX_SIDE_PICTURE_PIXELS

    @abstractmethod
    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        """RGB pixels, with a fourth channel of opacity if some were not scanned, or None if none was."""

    @abstractmethod
    def close(self) -> None: ...


def is_opacity(pieces: Iterable[np.ndarray], is_declared: bool) -> bool:
    """Tell from pieces of an image whether its fourth sample is opacity, or is only padding that would hide it.

    `is_declared` is whether the header calls it opacity. Pieces are taken only until one settles the matter.
    """
    hides_detail = False
    for piece in pieces:
        if piece[..., 3].max() >= (1 if is_declared else 255):
            return True
        hides_detail = hides_detail or bool((piece[..., :3] != piece[0, 0, :3]).any())
    return not hides_detail


def flatten(pixels: np.ndarray, background: tuple[int, ...] = WHITE) -> np.ndarray:
    """Straight RGBA laid over the background, in the form that `Reader.chunk` returns."""
    if pixels.shape[2] == 3:
        return pixels
    if pixels[..., 3].min() == 255:
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    opacity = pixels[..., 3:].astype(np.uint16)
    flat = pixels.copy()
    flat[..., :3] = (pixels[..., :3] * opacity + np.array(background, np.uint16) * (255 - opacity) + 127) // 255
    return flat
