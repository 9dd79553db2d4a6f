"""Cuts the nuclei of a tile, and a picture that holds them whole, out of a slide."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from coverslip.errors import InputError
from coverslip.pathomics.masks import RING_WIDTH
from coverslip.pathomics.polygons import Polygons
from coverslip.pathomics.tile import MPP

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei
    from coverslip.slides import Slide

SCALE_TOLERANCE = 0.02
"""A scan this near `MPP` keeps its own pixels: resampling would cost time and blur its texture."""
MAX_NUCLEI = 50_000
"""In one tile and its margin: several times what packed lymphocytes give in 512 µm."""
MAX_CROWD, _SQUARE = 200, 16
"""Nuclei in a square of so many µm, where a dozen fit. The graphs grow with the square of the crowd."""
MAX_SIDE = 2_048
"""µm."""
MAX_MARGIN = 64
"""µm. An outline that reaches further than this from its tile is no nucleus, and only its nearer pixels count."""


class View(NamedTuple):
    """Positions are µm from the picture's top left corner, as in `Tile`."""

    own: np.ndarray
    """Indices of the nuclei whose centres the tile holds."""
    outlines: Polygons
    centres: np.ndarray
    labels: np.ndarray
    rgb: np.ndarray
    corner: tuple[float, float]


class Viewer:
    """Views of one slide's nuclei in tiles of `side` level-0 pixels. Several threads may share it."""

    def __init__(self, slide: Slide, nuclei: Nuclei, side: int) -> None:
        if side * slide.mpp > MAX_SIDE + slide.mpp:
            raise InputError(f"Pathomic tiles of {side * slide.mpp:.0f} µm are too large. Use {MAX_SIDE} µm or less.")
        self._slide, self._nuclei, self._side = slide, nuclei, side
        self.mpp = slide.mpp if abs(slide.mpp / MPP - 1) <= SCALE_TOLERANCE else MPP
        """Of the pictures."""
        self._tree = scipy.spatial.cKDTree(nuclei.centres, leafsize=64, balanced_tree=False, compact_nodes=False)

    def view(self, corner: np.ndarray) -> View:
        """The tile whose top left corner is this level-0 (x, y). May raise `UnreadableRegion`."""
        from coverslip.nuclei import paint_labels

        own, others = self._near(corner)
        mpp, near = self._slide.mpp, self._nuclei.take(np.concatenate([own, others]))
        offsets = near.offsets[: len(own) + 1]
        origin, extent = self._box(corner, near.vertices[: offsets[-1]])
        width, height = np.maximum(np.rint(extent * mpp / self.mpp), 1).astype(int).tolist()
        rgb = np.full((height, width, 3), 255, np.uint8) if len(own) == 0 else self._read(origin, extent, width, height)
        vertices, centres, zoom = near.vertices - origin, near.centres - origin, (width, height) / extent
        in_pixels = replace(near, vertices=(vertices * zoom).astype(np.float32), centres=centres * zoom)
        labels = paint_labels(in_pixels, origin=(0, 0), scale=1, shape=(height, width))
        outlines = Polygons(vertices[: offsets[-1]] * mpp, offsets)
        return View(own, outlines, centres[: len(own)] * mpp, labels, rgb, tuple((corner - origin) * mpp))

    def _near(self, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tile's own nuclei, and those around it, which take their share of pixels and cytoplasm."""
        reach = self._side / 2 + MAX_MARGIN / self._slide.mpp
        near = np.sort(np.array(self._tree.query_ball_point(corner + self._side / 2, reach, p=np.inf), np.int64))
        centres = self._nuclei.centres[near]
        squares = (centres * self._slide.mpp // _SQUARE).astype(np.int64) @ (1, 1 << 32)
        if len(near) > MAX_NUCLEI or np.unique(squares, return_counts=True)[1].max(initial=0) > MAX_CROWD:
            raise InputError(
                f"{self._slide.path} has too many nuclei about the tile at {tuple(corner.tolist())}: the limits are "
                f"{MAX_NUCLEI:,} in all and {MAX_CROWD} in a square of {_SQUARE} µm. Check that each nucleus is listed "
                "once, in level-0 pixels, or use smaller tiles."
            )
        inside = ((centres >= corner) & (centres < corner + self._side)).all(axis=1)
        return near[inside], near[~inside]

    def _box(self, corner: np.ndarray, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level-0 origin and extent that hold these vertices, within the scanned part of the slide."""
        if len(vertices) == 0:
            return corner.astype(np.float64), np.full(2, RING_WIDTH / self._slide.mpp)
        # A nucleus two ring widths away still competes for a ring's outermost pixels.
        pad, most = 2 * (RING_WIDTH + MPP) / self._slide.mpp, MAX_MARGIN / self._slide.mpp
        low = np.maximum(np.array([axis.min() for axis in vertices.T]) - pad, corner - most)
        high = np.minimum(np.array([axis.max() for axis in vertices.T]) + pad, corner + self._side + most)
        start, size = np.reshape(self._slide.bounds, (2, 2))
        origin = np.floor(np.maximum(low, start))
        return origin, np.maximum(np.ceil(np.minimum(high, start + size)) - origin, 1)

    def _read(self, origin: np.ndarray, extent: np.ndarray, width: int, height: int) -> np.ndarray:
        # Of the filters, Lanczos's keeps most of the texture of a 20× scan.
        return self._slide.read(*origin.tolist(), *extent.tolist(), size=(width, height), filter="lanczos")


def grey_of(rgb: np.ndarray) -> np.ndarray:
    """0.299 R + 0.587 G + 0.114 B."""
    import cv2

    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
