"""Nuclei of a whole slide, found block by block and reconciled at the seams."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from coverslip.nuclei.brightness import stretch_table
from coverslip.nuclei.model import NucleiModel
from coverslip.nuclei.outlines import UNKNOWN_TYPE, Nuclei
from coverslip.nuclei.stars import Stars, decode
from coverslip.runtime import load_network, map_threads
from coverslip.slides import Slide, UnreadableRegion
from coverslip.slides.slide import MAX_UNREADABLE
from coverslip.tissue.grid import grid_cover

logger = logging.getLogger(__name__)

SAMPLED_BLOCKS = 32
OUTLINED_AT_ONCE = 16_384
GUEST_PENALTY = 1000
"""Taken off the score of a nucleus seen in a block's margin, so that the block it lies in has the first word."""


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Squares that tile the tissue, each read with a margin. Lengths are in level-0 pixels."""

    slide: Slide
    corners: NDArray[np.int64]
    side: int
    margin: int
    size: int
    """The side of a block with its margins, in the network's pixels."""

    @property
    def scale(self) -> float:
        return (self.side + 2 * self.margin) / self.size

    def read(self, corner: NDArray) -> NDArray[np.uint8]:
        (x, y), span = (corner - self.margin).tolist(), self.side + 2 * self.margin
        return self.slide.read(x, y, span, span, size=(self.size, self.size))

    def depths(self, stars: Stars, corner: NDArray) -> NDArray:
        """How far inside the block each nucleus lies; negative in the margin."""
        return self.side / 2 - np.abs(stars.points - corner - self.side / 2).max(axis=1)


class _Collected:
    """Outlines in buffers that grow in place, since joining pieces at the end would need twice the memory."""

    def __init__(self) -> None:
        self._vertices, self._centres, self._types = bytearray(), bytearray(), bytearray()

    def add(self, stars: Stars) -> None:
        outlines = stars.outlines()
        self._vertices += outlines.vertices.tobytes()
        self._centres += outlines.centres.tobytes()
        self._types += outlines.types.tobytes()

    def nuclei(self, rays: int) -> Nuclei:
        vertices, centres = (np.frombuffer(xy, np.float32).reshape(-1, 2) for xy in (self._vertices, self._centres))
        offsets = np.arange(len(centres) + 1, dtype=np.int64) * rays
        return Nuclei(vertices, offsets, centres, np.frombuffer(self._types, np.int8))


def segment_slide(
    slide: Slide, tissue: MultiPolygon, model: NucleiModel, on_progress: Callable[[float], None] = lambda share: None
) -> Nuclei:
    """Every nucleus whose centre lies in `tissue` (level-0 pixels). `on_progress` gets the share done.

    An unreadable block is logged and skipped. Above 5% of blocks, `UnreadableRegion` is raised.
    """
    if tissue.area == 0:
        return Nuclei.concatenate([])
    blocks = _lay_blocks(slide, tissue, model)
    settled, contested = _Collected(), []
    for corner, stars in _stars_by_block(blocks, tissue, model, on_progress):
        # Two blocks can place one nucleus on either side of their seam, so both report it, and suppression picks one.
        depths = blocks.depths(stars, corner)
        near_seam = depths < blocks.margin + stars.rays.max(axis=1)
        settled.add(stars.take(~near_seam))
        contested.append(replace(stars, scores=stars.scores - GUEST_PENALTY * (depths < 0)).take(near_seam))
    seams = Stars.concatenate(contested)
    contested.clear()
    kept = np.sort(seams.survivors(model.decoding.max_overlap))
    for start in range(0, len(kept), OUTLINED_AT_ONCE):
        settled.add(seams.take(kept[start : start + OUTLINED_AT_ONCE]))
    nuclei = settled.nuclei(model.decoding.rays)
    return nuclei if model.typed else replace(nuclei, types=np.full_like(nuclei.types, UNKNOWN_TYPE))


def _lay_blocks(slide: Slide, tissue: MultiPolygon, model: NucleiModel) -> _Blocks:
    size, scale = model.network.size[0], model.mpp / slide.mpp
    margin = round(model.margin * scale)
    side = round(size * scale) - 2 * margin
    start = np.floor(tissue.bounds[:2]).astype(np.int64)
    cover, first = grid_cover(shapely.transform(tissue, lambda xy: xy - start), side)
    corners = start + (np.argwhere(cover >= cover.max() * 1e-9)[:, ::-1] + first) * side
    return _Blocks(slide, corners[slide.reading_order(corners, side)], side, margin, size)


def _stars_by_block(
    blocks: _Blocks, tissue: MultiPolygon, model: NucleiModel, on_progress: Callable[[float], None]
) -> Iterator[tuple[NDArray, Stars]]:
    run = load_network(model.network)
    stretch = _stretch(blocks, model.percentiles) if model.percentiles else None

    def find(corner: NDArray) -> Stars | UnreadableRegion:
        try:
            pixels = blocks.read(corner)
        except UnreadableRegion as error:
            return error
        stars = decode(run((pixels if stretch is None else cv2.LUT(pixels, stretch))[None])[0], model.decoding)
        stars = stars.placed(corner - blocks.margin, blocks.scale)
        return stars.take(blocks.depths(stars, corner) > -blocks.margin / 2)

    shapely.prepare(tissue)
    lost, total = 0, len(blocks.corners)
    for done, (corner, found) in enumerate(zip(blocks.corners, map_threads(find, blocks.corners), strict=True), 1):
        if isinstance(found, Stars):
            yield corner, found.take(shapely.contains_xy(tissue, found.centres()))
        elif (lost := lost + 1) > MAX_UNREADABLE * total:
            raise UnreadableRegion(
                f"Over {MAX_UNREADABLE:.0%} of the tissue in {blocks.slide.path.name} cannot be read: {found}"
            ) from found
        else:
            logger.warning("No nuclei in the block of %s at (%d, %d): %s", blocks.slide.path.name, *corner, found)
        on_progress(done / total)


def _stretch(blocks: _Blocks, percentiles: tuple[float, float]) -> NDArray[np.uint8]:
    def sample(corner: NDArray) -> NDArray[np.uint8]:
        try:
            return blocks.read(corner)[::4, ::4].reshape(-1, 3)
        except UnreadableRegion:
            return np.empty((0, 3), np.uint8)

    pixels = np.concatenate(list(map_threads(sample, blocks.corners[:: -(-len(blocks.corners) // SAMPLED_BLOCKS)])))
    # Pure white is mostly what lies beyond the scan.
    scanned = pixels[pixels.min(axis=1) < 255]
    return stretch_table(scanned if len(scanned) else np.array([[0] * 3, [255] * 3], np.uint8), percentiles)
