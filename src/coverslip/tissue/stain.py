"""Macenko's stain normalisation, estimated once per slide."""

import logging
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from coverslip.slides import Slide, UnreadableRegion
from coverslip.tissue.grid import Tiles

log = logging.getLogger(__name__)

BACKGROUND = 240
DENSITY_FLOOR = 0.15
TARGET_HAEMATOXYLIN = (0.5626, 0.7201, 0.4062)
TARGET_EOSIN = (0.2159, 0.8012, 0.5581)
TARGET_MAXIMA = (1.9705, 1.0308)

_DENSITY = -np.log(np.arange(1, 257, dtype=np.float32) / BACKGROUND)
_SAMPLE_TILES, _SAMPLE_SIDE_UM, _SAMPLE_MPP, _SAMPLE_PIXELS = 32, 128, 0.5, 200_000
_MIN_STAINED_PIXELS, _MIN_ANGLE_DEGREES, _MAX_GAIN = 500, 5, 10
_STRIP_PIXELS = 16_384  # its floats stay in the processor's cache between passes


@dataclass(frozen=True)
class Stains:
    """A slide's two stains as unit RGB optical densities, and the 99th percentile of each one's concentration."""

    haematoxylin: tuple[float, ...] = TARGET_HAEMATOXYLIN
    eosin: tuple[float, ...] = TARGET_EOSIN
    maxima: tuple[float, ...] = TARGET_MAXIMA
    fallback: str | None = None  # why the slide gave no estimate; its colours are then left as they are

    def normalise(self, rgb: np.ndarray) -> np.ndarray:
        """A uint8 array whose last axis is RGB, as if stained like the target."""
        return rgb if self.fallback else _recolour(rgb, self._transform).reshape(rgb.shape)

    def red(self, rgb: np.ndarray) -> np.ndarray:
        """The red channel of `normalise(rgb)`, for less work."""
        if self.fallback:
            return np.ascontiguousarray(rgb[..., 0])
        return _recolour(rgb, self._transform[:1]).reshape(rgb.shape[:-1])

    @cached_property
    def _transform(self) -> np.ndarray:
        """The 3×4 affine map from optical density to the logarithm of the new colour."""
        target = np.array([TARGET_HAEMATOXYLIN, TARGET_EOSIN]).T * TARGET_MAXIMA / self.maxima
        densities = target @ np.linalg.pinv(np.array([self.haematoxylin, self.eosin]).T)
        return np.c_[-densities, np.full(3, np.log(BACKGROUND))].astype(np.float32)


def estimate_stains(slide: Slide, tiles: Tiles) -> Stains:
    """The slide's stains, from up to 32 squares of 128 µm spread evenly through its fuller tiles."""
    return stains_of(np.concatenate([np.empty((0, 3), np.uint8), *_sample(slide, tiles)]))


def stains_of(rgb: np.ndarray) -> Stains:
    """Macenko's estimate from uint8 RGB pixels, or a logged fallback where they do not show two stains."""
    pixels = rgb.reshape(-1, 3)
    density = _DENSITY[pixels[:: len(pixels) // _SAMPLE_PIXELS + 1]].astype(np.float64)
    stained = density[(density >= DENSITY_FLOOR).all(axis=1)]
    if len(stained) < _MIN_STAINED_PIXELS:
        return _fallback("too few stained pixels")
    plane = np.linalg.eigh(np.cov(stained.T))[1][:, [2, 1]]
    plane *= np.sign(stained.mean(axis=0) @ plane[:, 0])  # so that the angles do not wrap around
    along, across = (stained @ plane).T
    angles = np.percentile(np.arctan2(across, along), [1, 99])
    vectors = np.c_[np.cos(angles), np.sin(angles)] @ plane.T
    if np.degrees(np.ptp(angles)) < _MIN_ANGLE_DEGREES or np.ptp(stained, axis=0).max() < DENSITY_FLOOR:
        return _fallback("only one stain is visible")
    vectors = vectors[np.argsort(-vectors[:, 0])]  # haematoxylin absorbs more red
    maxima = np.percentile(density @ np.linalg.pinv(vectors), 99, axis=0)
    if (maxima * _MAX_GAIN < TARGET_MAXIMA).any():
        return _fallback("one stain is nearly absent")
    return Stains(tuple(vectors[0].tolist()), tuple(vectors[1].tolist()), tuple(maxima.tolist()))


def _fallback(reason: str) -> Stains:
    log.warning("Stains cannot be estimated (%s), so this slide's colours are left as they are.", reason)
    return Stains(fallback=reason)


def _sample(slide: Slide, tiles: Tiles) -> list[np.ndarray]:
    if not len(tiles):
        return []
    fuller = tiles.coords[tiles.cover >= np.median(tiles.cover) - 0.01]
    width, height = slide.size
    side = min(tiles.side, round(_SAMPLE_SIDE_UM / slide.mpp), width, height)
    size = max(1, min(side, round(side * slide.mpp / _SAMPLE_MPP)))
    # With few tiles, each gives several squares; a tile may overhang the image.
    steps = np.arange(0, tiles.side - side + 1, side)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    corners = (_spread(fuller)[:, None] + offsets).reshape(-1, 2)
    corners = corners[(corners < (width, height)).all(axis=1)].clip(0, (width - side, height - side))
    samples = []
    for x, y in np.random.default_rng(0).permutation(corners)[:_SAMPLE_TILES].tolist():
        try:
            samples.append(slide.read(x, y, side, side, size=(size, size)).reshape(-1, 3))
        except UnreadableRegion:
            continue  # extraction counts unreadable tiles; the estimate does without them
    return samples


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_TILES)).round().astype(int)]


def _recolour(rgb: np.ndarray, transform: np.ndarray) -> np.ndarray:
    pixels = np.ascontiguousarray(rgb).reshape(1, -1, 3)
    result = np.empty((pixels.shape[1], len(transform)), np.uint8)
    for start in range(0, len(result), _STRIP_PIXELS):
        logarithm = cv2.transform(cv2.LUT(pixels[:, start : start + _STRIP_PIXELS], _DENSITY), transform)
        colour = cv2.convertScaleAbs(cv2.exp(np.minimum(logarithm, np.float32(6))))  # e⁶ is already past 255
        result[start : start + _STRIP_PIXELS] = colour.reshape(-1, len(transform))
    return result
