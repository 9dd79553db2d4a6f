"""A tile map as pixels. Each square is painted from its own level-0 box, so no error grows across the slide."""

from typing import NamedTuple

import cv2
import numpy as np

from coverslip.slides import Slide
from coverslip.store.maps import TileMap

OPACITY = 0.55
SHADES = 255
"""A shade is 1 to 255, and 0 is unpainted."""

_CLIPPED_PERCENT = 1
# ColorBrewer's RdBu and viridis, both of which colour-blind readers can follow.
_BLUE_TO_RED = np.array([(33, 102, 172), (103, 169, 207), (247, 247, 247), (239, 138, 98), (178, 24, 43)])


class Frame(NamedTuple):
    """Where an image lies: its pixel (0, 0) starts at level-0 (`x`, `y`)."""

    x: float
    y: float
    scale: float
    """Level-0 pixels per pixel."""
    width: int
    height: int

    def box(self, margin: float = 0) -> tuple[float, float, float, float]:
        """Left, top, right and bottom, and their margin, in level-0 pixels."""
        right, bottom = self.x + self.width * self.scale, self.y + self.height * self.scale
        return self.x - margin, self.y - margin, right + margin, bottom + margin

    def place(self, points: np.ndarray) -> np.ndarray:
        """Level-0 points in the image's pixels, whose centres are whole numbers."""
        return (points - np.array([self.x, self.y], float)) / self.scale - 0.5


class ColourScale(NamedTuple):
    low: float
    high: float
    colours: np.ndarray
    """255×3 RGB, from `low` to `high`."""

    def shades(self, values: np.ndarray) -> np.ndarray:
        shares = (values.astype(float) - self.low) / (self.high - self.low)
        return np.nan_to_num(1.5 + shares.clip(0, 1) * (SHADES - 1)).astype(np.uint8)


def colour_scale(tile_map: TileMap) -> ColourScale:
    """Spans the map's own values, less the extreme 1%, so that a few squares do not flatten the rest."""
    values = tile_map.values[np.isfinite(tile_map.values)].astype(float)
    if tile_map.signed:
        sizes = np.abs(values) if len(values) else np.zeros(1)
        high = float(np.percentile(sizes, 100 - _CLIPPED_PERCENT) or sizes.max() or 1)
        steps = np.linspace(0, len(_BLUE_TO_RED) - 1, SHADES)
        colours = np.stack([np.interp(steps, range(len(own)), own) for own in _BLUE_TO_RED.T], axis=1)
        return ColourScale(-high, high, colours.round().astype(np.uint8))
    least, low, high, most = np.percentile(
        values if len(values) else [0], [0, _CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT, 100]
    ).tolist()
    if low == high:
        low, high = least, most if most > least else least + (abs(least) or 1)
    viridis = cv2.applyColorMap(np.arange(1, SHADES + 1, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)
    return ColourScale(low, high, viridis[:, 0, ::-1])


def paint_squares(coords: np.ndarray, side: float, shades: np.ndarray, frame: Frame) -> np.ndarray:
    """Each pixel's shade: the mean of the squares over its centre. A square smaller than a pixel still gets one."""
    left, top, right, bottom = frame.box(side + frame.scale)
    x, y = coords.T
    seen = np.flatnonzero((shades > 0) & (y > top) & (y < bottom) & (x > left) & (x < right))
    first = np.ceil(frame.place(coords[seen]))
    last = np.maximum(np.ceil(frame.place(coords[seen] + side)), first + 1)
    (x0, y0), (x1, y1) = (edge.clip(0, (frame.width, frame.height)).astype(np.intp).T for edge in (first, last))
    # A running sum along both axes turns +1, -1, -1, +1 at a box's corners into the filled box.
    rows, columns = frame.height + 1, frame.width + 1
    corners = np.concatenate([y0 * columns + x0, y0 * columns + x1, y1 * columns + x0, y1 * columns + x1])
    signs = np.repeat([1.0, -1.0, -1.0, 1.0], len(seen))
    count, total = (
        cv2.integral(np.bincount(corners, weights, rows * columns).astype(float).reshape(rows, columns))[1:-1, 1:-1]
        for weights in (signs, signs * np.tile(shades[seen], 4))
    )
    return (total / count.clip(1) + 0.5).astype(np.uint8)


def picture(slide: Slide, tile_map: TileMap, *, longest: int) -> np.ndarray:
    """The map over the slide's overview, as RGB, `longest` pixels on its longer side. `colour_scale` is its legend."""
    overview, scale = slide.overview(slide.mpp * max(slide.bounds[2:]) / longest), colour_scale(tile_map)
    height, width = overview.scanned.shape
    frame = Frame(overview.x, overview.y, overview.scale, width, height)
    shades = paint_squares(tile_map.coords, tile_map.side, scale.shades(tile_map.values), frame)
    pixels, painted = overview.pixels, shades > 0
    pixels[painted] = (1 - OPACITY) * pixels[painted] + OPACITY * scale.colours[shades[painted] - 1] + 0.5
    return pixels
