"""What a file format provides: levels, a scale, and chunks of pixels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from coverslip.errors import InputError

MAX_SIDE = 1_000_000
MAX_CHUNK_PIXELS = 400_000_000
WHITE = (255, 255, 255)


class UnreadableRegion(InputError):
    """Part of a slide is corrupt. The rest of it can still be read."""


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

    @abstractmethod
    def chunk(self, level: int, column: int, row: int) -> np.ndarray | None:
        """RGB pixels, with a fourth channel of opacity if some were not scanned, or None if none was."""

    @abstractmethod
    def close(self) -> None: ...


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
